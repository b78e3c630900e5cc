"""What is said, and to whom. Nothing is sent here."""

import re
from datetime import date
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from alerts.channels.config import ChannelConfig, Language
from alerts.channels.pacing import Page
from alerts.channels.subscriptions import Knowledge, item_for, matches
from alerts.channels.wording import Wording, catalogue, inert
from alerts.contract import Closure
from alerts.tenure import ZoneKind
from alerts.terms import Phase
from alerts.vocabulary import Activity, Driver, Level, Severity
from tests.support.alert_events import event, finding

LANGUAGES = get_args(Language)


def channel(**keys):
    return ChannelConfig(name="c", kind="apprise", **keys)


def said(alert_event, knowledge=Knowledge.MAYBE, **keys):
    text = Wording(channel(**keys)).page(Page([item_for(channel(**keys), alert_event, knowledge)]))
    return f"{text.title}\n{text.body}"


def test_the_manual_shows_a_real_message(request):
    checked = {"driver": "mining", "activity": "mining", "driver_grounds": {"checked": True}}
    text = said(event("7f3a9c21", severity="high", **checked))
    assert text.startswith("Suspected violation: mining, 3.1 of 4.2 ha\n")
    assert text in (request.config.rootpath / "docs/delivery.md").read_text()


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_catalogue_is_whole_and_translations_are_marked(language):
    def shape(words):
        return {(g, key): set(re.findall("{.*?}", text)) for g in words for key, text in words[g].items()}

    words = catalogue(language)
    assert shape(words) == shape(catalogue("en"))
    for group, values in {"zone_kind": ZoneKind, "severity": Severity, "closure": Closure}.items():
        assert set(values) <= set(words[group])
    assert set(Driver) - set(words["driver"]) == {Driver.UNKNOWN}
    assert set(Phase) - set(words["phase"]) == {Phase.GRANTED}
    assert set(Activity) - set(words["activity"]) == {Activity.FIRE}
    mark = said(event(), language=language).splitlines()[-1]
    assert bool(re.search("autom|mesin", mark)) == (language != "en")


def test_a_notice_accuses_nobody_and_fire_is_only_fire():
    notice = event(findings=[finding(level="notice")], driver="logging", activity="logging")
    assert not re.search("violation|logging", said(notice, levels=["notice"]))
    assert said(event(activity="fire", driver="fire")).startswith("Suspected fire, 3.1 of 4.2 ha")


def test_what_is_uncertain_is_said_to_be():
    text = said(event(driver="oil_palm", confirmed_on=None))
    assert "Possible cause, unverified: oil palm." in text
    assert "Not yet confirmed" in text


def test_an_ended_permit_and_a_near_edge_are_named_as_such():
    ended = finding(zone_kind="permit", valid_until=date(2024, 1, 31))
    text = said(event(findings=[ended, finding(level="warning", zone_id="2", overlap_ha=0, place="near")]))
    assert "Rio Verde (permit, ended 31 Jan 2024): 3.1 ha\nNear Rio Verde (protected area)" in text


def test_hectares_beyond_or_outside_a_permit_are_not_said_to_be_in_it():
    text = said(event(findings=[finding(zone_kind="permit", place=place) for place in ("beyond", "outside")]))
    assert "Beyond the boundary of Rio Verde (permit): 3.1 ha\nNo known valid permit covers 3.1 ha" in text


@pytest.mark.parametrize(
    ("findings", "size"),
    [
        ([finding(overlap_ha=0.2), finding(level="warning", overlap_ha=49)], "0.2 of 50"),
        ([finding(overlap_ha=0.2), finding(overlap_ha=49.99)], "50"),
        ([finding(level="warning", overlap_ha=0, place="near")], "50"),
    ],
)
def test_a_headline_gives_the_hectares_that_its_level_is_about(findings, size):
    assert said(event(area_ha=50, findings=findings)).splitlines()[0].endswith(f"loss, {size} ha")


def test_an_application_is_not_shown_as_a_permit():
    text = said(event(findings=[finding(zone_kind="permit", zone_phase="application")]))
    assert "Rio Verde (permit, only applied for or proposed): 3.1 ha" in text


def test_what_followed_a_fire_is_named_with_it():
    text = said(event(activity="fire", driver="plantation"))
    assert (text.startswith("Suspected fire"), "Later imagery suggests a plantation." in text) == (True, True)


def test_an_alert_that_only_became_less_severe_is_still_followed():
    assert said(event(severity="low"), Knowledge.STANDING, min_severity="high").startswith("Update.")


def test_a_merger_is_not_called_a_false_alarm():
    text = said(event(revision=2, closure="merged", merged_into="b"))
    assert text.startswith("Merged: incident a\nIt is not a false alarm: it continues as incident b.")


def known_or_not(values):
    return st.sampled_from(list(values)) | st.text(min_size=1, max_size=9) | st.just("{0}<!here>")


@given(
    st.sampled_from(LANGUAGES),
    st.fixed_dictionaries(
        {
            "level": known_or_not(Level),
            "severity": known_or_not(Severity),
            "activity": known_or_not(Activity),
            "driver": known_or_not(Driver),
            "closure": st.none() | known_or_not(Closure),
        }
    ),
    st.lists(st.tuples(st.text(max_size=300), known_or_not(ZoneKind), known_or_not(Level)), max_size=6),
)
def test_any_alert_makes_a_short_message_with_its_place(language, fields, zones):
    findings = [
        finding(zone_id=name, zone_name=name, zone_kind=kind, level=level) for name, kind, level in zones
    ]
    text = said(event(findings=findings, **fields), language=language)
    in_scope = matches(channel(), event(findings=findings, **fields | {"closure": None}))
    assert ("-9.93750, -63.04050" in text) == (in_scope and fields["closure"] != "out_of_scope")
    assert len(text) < 800
    assert len(text.splitlines()) <= 10
    assert not re.search(r"[<>@*`\x00-\x09\x1b]", text)


@pytest.mark.parametrize("name", ["Araribóia", "N° 12 (Côte d'Ivoire)", "St. Paul", "=1+1", "อุทยาน"])
def test_ordinary_names_are_left_alone(name):
    assert inert(name) == name


@pytest.mark.parametrize(
    ("keys", "fields", "wanted"),
    [
        ({"areas": ["north"]}, {"areas": ["north", "south"]}, True),
        ({"areas": ["north"]}, {"areas": ["south"]}, False),
        ({"min_severity": "high"}, {"severity": "medium"}, False),
        ({"min_severity": "critical"}, {"severity": "new to us"}, True),
        ({"levels": ["fire"]}, {}, False),
        ({"zones": ["1"]}, {}, True),
        ({"zones": ["ARARIBO\u0301IA"]}, {"findings": [finding(zone_name="Araribóia")]}, True),
        ({"zones": ["arariboia"]}, {"findings": [finding(zone_name="Araribóia")]}, True),
        ({"zones": ["2"]}, {"findings": [finding(), finding(zone_id="2", level="authorised")]}, False),
        (
            {"zones": ["2"], "levels": ["violation"]},
            {"findings": [finding(), finding(zone_id="2", level="notice")]},
            False,
        ),
        ({}, {"closure": "rejected"}, False),
    ],
)
def test_subscriptions(keys, fields, wanted):
    assert matches(channel(**keys), event(**fields)) is wanted
    assert item_for(channel(**keys), event(**fields), Knowledge.STANDING).news is False
