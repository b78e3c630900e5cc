"""What the shipped rules make of loss, and how they can be edited."""

import itertools
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from alerts.errors import RulesError
from alerts.geodesy import areas_ha
from alerts.rulebook import SHIPPED_RULES, Rulebook, read_rules, shipped_rules
from alerts.rules import findings_for
from alerts.tenure import Tenure
from alerts.terms import ANY_DAY, Category, Days, Phase, Terms
from alerts.vocabulary import Activity, Level, Severity, Status
from benchmarks.tenure import CORNER_DEG, simulate_zones
from tests.support.plots import SEEN, assess, loss, on, plot, zone

VALID = {"start": on("2022-01-01"), "end": on("2025-12-31")}
EXPIRED = {"start": on("2019-01-01"), "end": on("2021-12-31")}
LOGGING, MINING = {"allows": (Activity.LOGGING,)}, {"allows": (Activity.MINING,)}
ANCIENT = {"end": on("1990-01-01")}
SUSTAINABLE = zone(category=Category.SUSTAINABLE)
REGISTER = zone("permit", -9_000, 9_000, register=True)


def ruled(incident, *zones, **more):
    return [(finding.rule, finding.overlap_ha) for finding in assess(incident, *zones, **more).findings]


@pytest.mark.parametrize(
    ("activity", "zones", "rule", "level"),
    [
        ("unknown", [zone()], "loss_in_protected_zone", "violation"),
        ("logging", [zone(), zone("permit", **VALID, **LOGGING)], "loss_in_protected_zone", "violation"),
        ("clearing", [zone(**LOGGING), zone("concession")], "loss_in_protected_zone", "violation"),
        ("natural", [zone()], "natural_loss_in_zone", "notice"),
        ("fire", [zone()], "fire_in_protected_zone", "fire"),
        ("fire", [zone("indigenous")], "fire_on_community_land", "fire"),
        ("fire", [zone("permit", **EXPIRED)], "fire_in_managed_zone", "fire"),
        ("fire", [zone("permit", phase=Phase.APPLICATION)], "application_only", "inconclusive"),
        ("clearing", [zone(start=on("2025-01-01"))], "zone_not_in_force", "inconclusive"),
        ("clearing", [zone(start=on("2024-05-01"))], "loss_around_designation", "notice"),
        ("clearing", [zone(phase=Phase.APPLICATION)], "loss_in_unsettled_zone", "notice"),
        ("clearing", [SUSTAINABLE], "loss_in_sustainable_use_zone", "notice"),
        ("mining", [SUSTAINABLE], "forbidden_use_of_protected_zone", "violation"),
        ("mining", [SUSTAINABLE, zone("concession", **MINING)], "loss_in_sustainable_use_zone", "notice"),
        ("clearing", [zone("community")], "loss_on_community_land", "notice"),
        ("smallholding", [zone("indigenous")], "loss_on_community_land", "notice"),
        (
            "mining",
            [zone("indigenous"), zone("permit", **MINING)],
            "forbidden_use_of_community_land",
            "violation",
        ),
        ("mining", [zone("community", **MINING)], "loss_on_community_land", "notice"),
        (
            "unknown",
            [zone("community"), zone("permit", **EXPIRED), REGISTER],
            "loss_on_community_land",
            "notice",
        ),
        ("unknown", [zone("permit", **VALID, **MINING)], "loss_within_permit", "authorised"),
        ("mining", [zone("permit", allows=(Activity.CLEARING,))], "loss_within_permit", "authorised"),
        ("mining", [zone("permit", **VALID)], "permit_use_unlisted", "inconclusive"),
        ("mining", [zone("permit", **VALID, **LOGGING)], "loss_for_another_activity", "violation"),
        ("mining", [zone("permit", **LOGGING), zone("concession", **MINING)], None, "authorised"),
        ("clearing", [zone("permit", **EXPIRED)], "loss_after_permit", "violation"),
        (
            "clearing",
            [zone("permit", **EXPIRED, **LOGGING), zone("permit", **MINING)],
            "loss_after_permit",
            "violation",
        ),
        ("mining", [zone("permit", **EXPIRED, **LOGGING), zone("permit", **MINING)], None, "authorised"),
        ("natural", [zone("permit", **EXPIRED), REGISTER], "natural_loss", "authorised"),
        ("clearing", [zone("permit", **EXPIRED), zone("permit", **VALID)], None, "authorised"),
        ("clearing", [zone("permit", **EXPIRED), zone("concession")], "loss_after_permit", "violation"),
        ("clearing", [zone("permit", **EXPIRED), zone("permit", end=ANY_DAY)], None, "inconclusive"),
        ("clearing", [zone("permit", **EXPIRED), zone("permit", phase=Phase.APPLICATION)], None, "violation"),
        ("clearing", [zone("permit", start=on("2024-07-01"))], "loss_before_permit", "violation"),
        ("clearing", [zone("permit", end=on("2024-05-01"))], "permit_dates_uncertain", "inconclusive"),
        ("clearing", [zone("permit", phase=Phase.WITHDRAWN)], "loss_in_withdrawn_permit", "warning"),
        ("clearing", [zone("permit", phase=Phase.APPLICATION, **MINING)], "application_only", "inconclusive"),
        (
            "mining",
            [zone("permit", phase=Phase.APPLICATION, **MINING)],
            "loss_under_application",
            "violation",
        ),
        ("mining", [zone("permit", phase=Phase.EXPLORATION, **MINING)], None, "warning"),
        ("clearing", [zone("permit", east_m=120, **MINING)], "loss_across_mining_title", "inconclusive"),
        ("clearing", [zone("concession", east_m=120, **MINING)], "loss_across_mining_title", "inconclusive"),
        ("mining", [zone("permit", east_m=120, **MINING)], "loss_beyond_permit", "violation"),
        ("clearing", [zone("permit", **EXPIRED, **MINING)], "mining_title_not_in_force", "inconclusive"),
        ("plantation", [zone("permit", start=on("2024-07-01"), **MINING)], None, "inconclusive"),
        ("mining", [zone("permit", **ANCIENT, **MINING)], "loss_after_permit", "violation"),
        (
            "clearing",
            [zone("permit", phase=Phase.WITHDRAWN, **MINING)],
            "mining_title_withdrawn",
            "inconclusive",
        ),
        ("clearing", [zone("permit", **ANCIENT, **LOGGING)], "permit_of_another_time", "inconclusive"),
        ("clearing", [zone("permit", **ANCIENT), REGISTER], "loss_outside_permits", "violation"),
        ("clearing", [zone("permit", end=on("2012-01-01"), **LOGGING)], "loss_after_permit", "violation"),
        ("clearing", [zone("permit", start=on("2027-01-01"))], "permit_of_another_time", "inconclusive"),
        (
            "clearing",
            [zone("permit", phase=Phase.UNCLEAR), REGISTER],
            "permit_status_unclear",
            "inconclusive",
        ),
        ("fire", [zone("permit", phase=Phase.UNCLEAR)], "fire_in_managed_zone", "fire"),
        ("smallholding", [zone(category=Category.INDIGENOUS)], "loss_on_community_land", "notice"),
        ("clearing", [REGISTER], "loss_outside_permits", "violation"),
        (
            "clearing",
            [REGISTER, zone("permit", phase=Phase.APPLICATION)],
            "loss_outside_permits",
            "violation",
        ),
        ("clearing", [REGISTER, zone("permit", **VALID)], "loss_within_permit", "authorised"),
        (
            "clearing",
            [zone("commitment", start=on("2021-01-01")), zone("permit")],
            "loss_after_cutoff",
            "violation",
        ),
        ("clearing", [zone("commitment", start=on("2024-05-01"))], "loss_around_cutoff", "inconclusive"),
        ("clearing", [zone("commitment", start=on("2025-01-01"))], "loss_before_cutoff", "authorised"),
    ],
)
def test_the_gravest_finding(activity, zones, rule, level):
    assessment = assess(loss(activity=Activity(activity)), *zones)
    assert (assessment.findings[0].rule if rule else None, assessment.level) == (rule, level)
    assert (assessment.severity is not None) == (level not in ("inconclusive", "authorised"))


@pytest.mark.parametrize(
    "terms",
    [{}, {"allows": (Activity.CLEARING,)}, EXPIRED | MINING]
    + [MINING | {"phase": phase} for phase in Phase if phase is not Phase.GRANTED],
)
def test_only_a_granted_title_for_it_excuses_mining_in_a_reserve(terms):
    found = ruled(loss(activity=Activity.MINING), SUSTAINABLE, zone("concession", **terms))
    assert found[0] == ("forbidden_use_of_protected_zone", 2)


@pytest.mark.parametrize(
    ("activity", "neighbour", "warning"),
    [
        ("fire", zone("concession", east_m=300), "fire_near_protected_zone"),
        ("clearing", zone("community", east_m=300), "loss_near_protected_zone"),
        ("clearing", zone("permit", east_m=300, **EXPIRED), "loss_near_protected_zone"),
        ("mining", zone("concession", east_m=300), "loss_near_protected_zone"),
        ("logging", zone("permit", east_m=300, **LOGGING), "harmless_near_protected_zone"),
        ("clearing", zone("protected", east_m=300, name="Park"), None),
    ],
)
def test_a_park_is_warned_whoever_holds_the_land_next_door(activity, neighbour, warning):
    park = zone("protected", 300, name="Park", warn_within_m=1_000)
    findings = assess(loss(activity=Activity(activity)), park, neighbour).findings
    assert [f.rule for f in findings if f.place == "near"] == [warning] * bool(warning)


def test_land_with_no_title_is_suspect_only_where_the_layer_is_complete():
    assert ruled(loss(), zone("permit", 1_000)) == []
    assert ruled(loss(activity=Activity.FIRE), REGISTER) == []


@pytest.mark.parametrize("latitude", [0, 68])
@pytest.mark.parametrize(
    ("outline_m", "zones_m", "found"),
    [
        ((0, 200, 0, 100), [(100, 5_000)], [("loss_in_protected_zone", 1)]),
        ((0, 200, 0, 900), [(191, 5_000)], [("within_positional_error", 0.81)]),
        ((0, 200, 0, 900), [(185, 5_000)], [("loss_in_protected_zone", 1.35)]),
        ((0, 200, 0, 20), [(160, 5_000)], [("within_positional_error", 0.08)]),
        ((0, 10, 0, 900), [(-50, 5_000)], [("loss_in_protected_zone", 0.9)]),
        ((0, 10, 0, 900), [(-5_000, 5), (5, 5_000)], [("loss_in_protected_zone", 0.45)] * 2),
        ((0, 200, 0, 100), [(-5_000, 6), (194, 5_000)], [("within_positional_error", 0.06)] * 2),
    ],
    ids=["half", "a pixel deep", "deeper", "small", "a road", "a road between two parks", "two slivers"],
)
def test_positional_error(latitude, outline_m, zones_m, found):
    zones = [zone("protected", *edges, latitude=latitude) for edges in zones_m]
    assert ruled(loss(plot(*outline_m, latitude)), *zones) == found


def test_a_rough_boundary_can_be_given_a_wider_tolerance():
    assert assess(loss(), zone("protected", 100, tolerance_m=150)).level is Level.INCONCLUSIVE


@pytest.mark.parametrize(
    ("zones", "found"),
    [
        ([zone("permit", east_m=120)], [("loss_beyond_permit", 0.8), ("loss_within_permit", 1.2)]),
        ([zone("permit", east_m=191)], [("loss_within_permit", 1.91)]),
        ([zone("permit", east_m=20)], [("loss_within_permit", 0.2)]),
        (
            [zone("permit", east_m=120), zone("permit", 125)],
            [("loss_within_permit", ha) for ha in (1.2, 0.75)],
        ),
    ],
    ids=["overrun", "by a pixel", "a neighbour's clearing", "two permits with a gap in the map"],
)
def test_loss_beyond_a_permit(zones, found):
    assert ruled(loss(), *zones) == found


def test_a_renewal_of_part_of_a_permit_leaves_the_rest_at_fault():
    found = dict(ruled(loss(), zone("permit", **EXPIRED), zone("permit", 160, **VALID)))
    assert found == {"loss_after_permit": 1.6, "covered_by_another_permit": 0.4, "loss_within_permit": 0.4}


def test_a_warning_needs_asking_for_and_gives_the_distance():
    assert (
        ruled(loss(), zone("protected", 500))
        == ruled(loss(), zone("protected", 500, warn_within_m=250))
        == []
    )
    near = zone("protected", 500, warn_within_m=1_000)
    (finding,) = assess(loss(), near).findings
    assert (finding.level, finding.overlap_ha, "300 m" in finding.detail) == (Level.WARNING, 0, True)
    assert assess(loss(), near, zone("permit", **VALID)).severity is None


@pytest.mark.parametrize(("later_m", "level"), [(60, Level.VIOLATION), (10, Level.INCONCLUSIVE)])
def test_a_fringe_seen_after_a_permit_ends_is_not_a_new_clearing(later_m, level):
    spans = [(on("2024-01-10"), plot(0, 200, 0, 300)), (on("2024-06-01"), plot(200, 200 + later_m, 0, 300))]
    incident = loss(plot(0, 200 + later_m, 0, 300), first_seen=date(2024, 1, 10), last_grown=SEEN)
    assert assess(incident, zone("permit", end=on("2024-03-01")), timeline=lambda _: spans).level is level


def test_loss_is_dated_only_where_a_zones_dates_depend_on_it():
    asked = []
    for terms in (VALID, EXPIRED, {}, {"end": on("2024-01-01")}):
        assess(loss(), zone("permit", **terms), timeline=lambda _, terms=terms: asked.append(terms))
    assert asked == [{"end": on("2024-01-01")}]


def test_a_hotspot_counts_by_its_centre_and_is_reported_with_its_margin():
    hotspot = loss(plot(-200, 200, -200, 200), activity=Activity.FIRE, sure_outline=plot(0, 10, 0, 10))
    assert ruled(hotspot, zone("protected", -100)) == [("fire_in_protected_zone", 12)]
    assert ruled(hotspot, zone("protected", 100)) == [("within_positional_error", 4)]


days = st.dates(date(2022, 1, 1), date(2026, 1, 1)).map(lambda day: Days(day, day))
zones = st.builds(
    zone,
    st.sampled_from(("protected", "indigenous", "community", "concession", "permit", "commitment")),
    st.integers(-300, 150),
    st.integers(160, 500),
    start=st.none() | days,
    end=st.none() | days,
    phase=st.sampled_from(Phase),
    category=st.sampled_from(Category),
    allows=st.sampled_from((None, (), (Activity.MINING,))),
)


@given(st.lists(zones, max_size=5, unique_by=lambda each: each.id), st.sampled_from(Activity))
def test_what_holds_for_any_zones(others, activity):
    incident = loss(activity=activity)
    findings = assess(incident, *others).findings
    assert findings == assess(incident, *reversed(others)).findings
    assert [f.level for f in findings] == sorted((f.level for f in findings), key=list(Level).index)
    assert assess(incident, zone(), *others).severity is not None
    if activity in (Activity.FIRE, Activity.NATURAL):
        assert Level.VIOLATION not in {finding.level for finding in findings}
    for each in others:
        listed_ha = sum(f.overlap_ha for f in findings if f.zone_id == each.id and f.place != "beyond")
        assert listed_ha == pytest.approx(2 * (plot() & each.outline).area / plot().area, abs=0.016)


def test_only_what_is_fit_to_alert_on_has_a_severity():
    for changes in ({"status": Status.PROVISIONAL}, {"historic": True}):
        assessment = assess(loss(**changes), zone())
        assert (assessment.level, assessment.severity) == (Level.VIOLATION, None)
    assert assess(loss(status=Status.RETRACTED), zone()).findings == ()


def test_rank_follows_zone_area_growth_confidence_and_recency():
    earlier = SEEN - timedelta(60)
    in_order = [
        assess(loss(plot(east_m=2_000)), zone()),
        assess(loss(first_seen=earlier, last_grown=SEEN), zone()),
        assess(loss(), zone()),
        assess(loss(status=Status.PROVISIONAL, vouched=True), zone()),
        assess(loss(first_seen=earlier), zone()),
        assess(loss(), zone("community")),
        assess(loss(plot(east_m=30), first_seen=date(1990, 1, 1)), zone("community")),
        assess(loss(plot(east_m=4_000)), zone("permit")),
        assess(loss(historic=True), zone()),
        assess(loss(status=Status.RETRACTED), zone()),
    ]
    assert all(a.priority > b.priority for a, b in itertools.pairwise(in_order))
    severities = ["critical", "high", "high", "medium", "high", "medium", "low", None, None, None]
    assert [each.severity for each in in_order] == severities


def edited(tmp_path, old, new):
    text = SHIPPED_RULES.read_text()
    assert old in text
    (tmp_path / "rules.toml").write_bytes(text.replace(old, new, 1).replace("\n", "\r\n").encode("utf-8-sig"))
    return read_rules(tmp_path / "rules.toml")


def test_a_rule_of_ones_own(tmp_path):
    own = 'id = "road"\nactivity = "infrastructure"\nlevel = "violation"\nweight = 50\ndetail = "In {zone}."'
    rules = edited(tmp_path, "# Edges", f"[[rules]]\n{own}")
    stored = Rulebook.model_validate_json(rules.as_json())
    found = assess(loss(activity=Activity.INFRASTRUCTURE), zone("indigenous", name="{x}"), rules=stored)
    assert (found.findings[0].detail, found.severity) == ("In {x}.", Severity.CRITICAL)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('place = "edge"', 'plase = "edge"', "rule within_positional_error: `plase`: .*did you mean `place`"),
        ('place = "edge"', 'place = "rim"', "`place`: Input should be 'inside'"),
        ('place = "edge"', "place = []", "`place` is empty"),
        ('place = "edge"', "", "none below it can apply"),
        ("{distance_m} m from", "{zone.name} from", "between braces"),
        ('id = "natural_loss"', 'id = "application_only"', "two rules have the id"),
        ("tolerance_m = 10", "tolerance_m = 10,5", "not valid TOML"),
    ],
)
def test_a_faulty_rule_is_named(tmp_path, old, new, cause):
    with pytest.raises(RulesError, match=f"rules.toml: .*{cause}"):
        edited(tmp_path, old, new)


def test_a_file_of_rules_that_is_cut_short_is_refused(tmp_path):
    text = SHIPPED_RULES.read_text()
    for length in range(0, len(text) - 2, 211):
        (tmp_path / "rules.toml").write_text(text[:length])
        with pytest.raises(RulesError):
            read_rules(tmp_path / "rules.toml")


def test_the_manual_lists_every_shipped_rule():
    manual = (SHIPPED_RULES.parents[1] / "docs/tenure.md").read_text()
    assert [rule.id for rule in shipped_rules().rules if f"`{rule.id}`" not in manual] == []


def test_overlap_is_found_on_both_sides_of_the_antimeridian():
    def across(width_deg, height_deg):
        halves = ((180 - width_deg, 180), (-180, width_deg - 180))
        return shapely.MultiPolygon(
            [shapely.box(w, -17 - height_deg, e, -17 + height_deg) for w, e in halves]
        )

    incident = loss(across(0.001, 0.001))
    park = replace(zone(), outline=across(0.5, 0.5))
    assert ruled(incident, park) == [("loss_in_protected_zone", incident.area_ha)]


@pytest.mark.parametrize("incidents", [20, 600], ids=["clipped", "indexed"])
def test_hectares_are_those_of_a_plain_intersection(incidents):
    rng = np.random.default_rng(incidents)
    parks = [replace(z, kind="protected", terms=Terms()) for z in simulate_zones(8, 500, 0.02, rng)]
    parks[0] = replace(parks[0], outline=parks[0].outline - parks[0].outline.centroid.buffer(0.002))
    middles = shapely.points(CORNER_DEG + rng.uniform(0, 0.02, (incidents, 2)))
    losses = [loss(outline) for outline in shapely.buffer(middles, 0.001, quad_segs=2)]
    for incident, findings in zip(losses, findings_for(losses, Tenure(parks)), strict=True):
        found = {finding.zone_id: finding.overlap_ha for finding in findings}
        expected = areas_ha(shapely.intersection(incident.outline, [park.outline for park in parks]))
        assert [found.get(park.id, 0) for park in parks] == pytest.approx(expected, abs=0.0051)
