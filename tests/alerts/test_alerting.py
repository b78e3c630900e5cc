import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alerts.attribution import Grounds
from alerts.contract import AlertEvent, Closure, EventType
from alerts.delivery import AlertLog, follow_log
from alerts.revisions import next_revision
from alerts.terms import ANY_DAY
from alerts.vocabulary import Activity, Driver, Status
from tests.support.plots import assess, loss, on, plot, zone
from tests.support.running import NOW

INCIDENT = loss()


def events_of(*incidents, zones=None):
    events = []
    for incident, own in zip(incidents, zones or [zone()] * len(incidents), strict=True):
        if event := next_revision(incident, assess(incident, own), events[-1] if events else None, NOW):
            events.append(event)
    return events


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "forest loss"),
        ({"driver": Driver.MECHANICAL_CLEARING, "activity": Activity.CLEARING}, "clearing"),
        ({"driver": Driver.ROAD, "activity": Activity.INFRASTRUCTURE}, "road building"),
        ({"driver": "oil_palm", "activity": Activity.PLANTATION}, "oil palm"),
        ({"driver": Driver.MINING, "activity": Activity.CLEARING}, "clearing (possibly mining)"),
        (
            {"driver": "pasture", "activity": Activity.CLEARING, "driver_grounds": Grounds(checked=True)},
            "pasture",
        ),
    ],
)
def test_a_summary_names_the_driver_as_suspected(changes, words):
    (event,) = events_of(loss(**changes))
    assert event.data.summary.startswith(f"Suspected {words}: 2.00 ha in the protected zone Reserve")


def test_a_change_of_activity_raises_and_retracts_in_a_permit():
    permit = zone("permit", name="Sale 7", allows=(Activity.LOGGING,))
    history = [loss(activity=Activity(each)) for each in ("clearing", "mining", "plantation", "logging")]
    raised, updated, retracted = events_of(*history, zones=[permit] * 4)
    assert (raised.data.activity, updated.data.activity) == (Activity.MINING, Activity.PLANTATION)
    assert (retracted.data.closure, retracted.data.severity) == (Closure.RULE_CLEARED, updated.data.severity)
    assert "Sale 7: The title was in force" in retracted.data.summary


def test_a_retraction_for_an_inconclusive_finding_does_not_clear_the_loss():
    permits = [zone("permit", end=end) for end in (on("2020-01-01"), ANY_DAY)]
    _, retracted = events_of(INCIDENT, INCIDENT, zones=permits)
    assert retracted.data.closure == Closure.INCONCLUSIVE
    assert "not clear whether it breaks" in retracted.data.summary


def test_a_summary_names_both_a_fire_and_what_followed_it():
    (event,) = events_of(loss(activity=Activity.FIRE, driver=Driver.PLANTATION))
    assert event.data.summary.startswith("Suspected fire")
    assert event.data.summary.endswith("Later imagery suggests plantation (unverified).")


def test_redrawing_a_far_edge_of_the_zone_is_no_news():
    assert len(events_of(INCIDENT, INCIDENT, zones=[zone(), zone(east_m=4_000)])) == 1


def test_a_large_clearing_that_advances_into_a_zone_is_news():
    history = [loss(plot(-9_000, east_m)) for east_m in (100, 105, 130)]
    events = events_of(*history, zones=[zone(west_m=0)] * 3)
    assert [event.data.findings[0].overlap_ha for event in events] == [1, 1.3]


def test_small_growth_is_told_once_it_adds_up():
    events = events_of(*(replace(INCIDENT, area_ha=ha) for ha in (1, 1.04, 1.08, 1.12)))
    assert [event.data.area_ha for event in events] == [1, 1.12]


versions = st.builds(
    lambda **changes: replace(INCIDENT, **changes),
    status=st.sampled_from(Status),
    driver=st.sampled_from(Driver),
    area_ha=st.floats(0.2, 9),
)


@given(st.lists(versions, min_size=1, max_size=10))
def test_subscribers_always_end_up_knowing_the_truth(history):
    events = events_of(*history)
    assert events == events_of(*(incident for incident in history for _ in range(2)))
    assert [event.data.revision for event in events] == list(range(1, len(events) + 1))
    stood = False
    for event in events:
        assert (event.type is EventType.RAISED) != stood
        assert AlertEvent.model_validate_json(event.model_dump_json()).id == event.id
        stood = event.standing
    assert stood == (history[-1].status is Status.CONFIRMED)


def test_the_log_holds_each_event_once_wherever_a_crash_cuts_it(tmp_path):
    events, path = events_of(INCIDENT, replace(INCIDENT, area_ha=9)), tmp_path / "alerts.jsonl"
    whole = "".join(event.model_dump_json() + "\n" for event in events).encode()
    for cut in (*range(0, len(whole), 97), len(whole) - 1, len(whole)):
        path.write_bytes(whole[:cut])
        log = AlertLog(path)
        for event in events * 2:
            log.send(event)
        assert path.read_bytes() == whole


def test_a_driver_from_a_later_version_is_still_read():
    sent = events_of(INCIDENT)[0].model_dump_json()
    assert AlertEvent.model_validate_json(sent).data.driver is Driver.UNKNOWN
    assert AlertEvent.model_validate_json(sent.replace('"unknown"', '"mining"')).data.driver == "mining"


def test_a_foreign_line_in_the_log_holds_up_no_alert(tmp_path):
    (tmp_path / "alerts.jsonl").write_text("checked up to here\n")
    AlertLog(tmp_path / "alerts.jsonl").send(*events_of(INCIDENT))
    note, line = (tmp_path / "alerts.jsonl").read_text().splitlines()
    assert (note, json.loads(line)["subject"]) == ("checked up to here", "a")


def test_following_the_log_waits_for_whole_lines_and_survives_rotation(tmp_path):
    path, events = tmp_path / "alerts.jsonl", events_of(*(replace(INCIDENT, area_ha=ha) for ha in (1, 2, 4)))
    first, second, third = (event.model_dump_json() + "\n" for event in events)
    path.write_text(first + second[:50])
    followed = follow_log(path, from_start=True)
    assert next(followed).id == events[0].id
    path.write_text(first + second)
    assert next(followed).id == events[1].id
    path.unlink()
    path.write_text(third)
    assert next(followed).id == events[2].id
