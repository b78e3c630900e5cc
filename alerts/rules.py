"""Works out how each incident stands to each zone, and has the rulebook say what that amounts to."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import cached_property, lru_cache
from string import Template
from typing import NamedTuple

import shapely
from shapely.geometry.base import BaseGeometry

from alerts.contract import Finding
from alerts.geodesy import Surroundings, area_ha
from alerts.incident import Incident
from alerts.overlay import Overlap
from alerts.rulebook import ALERTING, MAX_UNSEEN_DAYS, Land, Permitted, Place, Purpose, Rule, Situation
from alerts.tenure import TITLES, Tenure, Zone, ZoneKind
from alerts.terms import Days, Phase, Timing
from alerts.vocabulary import Activity, Level, Status

Timeline = Callable[[Incident], Sequence[tuple[Days, BaseGeometry]]]
"""An incident's ground, split by when it was lost. It is asked only where a zone's dates depend on it."""

# Ten pixels count, though on the ground they may be a little smaller than on the map.
_SCALE_ERROR = 0.95
_LEAST_LISTED_HA = 0.005
_LONGEST_UNSEEN = timedelta(MAX_UNSEEN_DAYS)
_GRAVITY = {level: number for number, level in enumerate(Level)}
_LIVED_ON = frozenset({Land.SUSTAINABLE, Land.INDIGENOUS, Land.COMMUNITY})
_BLAMELESS = {Activity.FIRE: Purpose.FIRE, Activity.NATURAL: Purpose.NATURAL}
_PURPOSE_NOT_KNOWN = frozenset({Activity.CLEARING, Activity.UNKNOWN})
_IN_WORDS = {
    Activity.UNKNOWN: "clearing",
    Activity.SMALLHOLDING: "small farms",
    Activity.PLANTATION: "plantations",
}


class _Part(NamedTuple):
    """Ground that stands to one zone in one way."""

    zone: Zone
    place: Place
    purpose: Purpose
    timing: Timing
    ground: BaseGeometry
    area_ha: float
    whole: bool
    """It is all of the incident."""
    extent: BaseGeometry
    """What the zone's boundary, or its dates, draw round it."""


def findings_for(
    incidents: Sequence[Incident], tenure: Tenure, timeline: Timeline | None = None
) -> list[tuple[Finding, ...]]:
    """Every finding of each incident, gravest first, whether or not the incident is fit to alert on."""
    found: list[tuple[Finding, ...]] = [()] * len(incidents)
    live = {
        number: incident
        for number, incident in enumerate(incidents)
        if incident.status is not Status.RETRACTED and not incident.merged_into
    }
    outlines = [sure_ground(incident) for incident in live.values()]
    # The margin round a hot spot is reported, but it can reach into a zone from a fire outside it.
    wide = {n: i.new_outline or i.outline for n, i in live.items() if has_margin(i)}
    margins = dict(zip(wide, tenure.index.overlaps(list(wide.values())), strict=True))
    contacts = tenure.index.overlaps(outlines), tenure.index.distances_m(outlines)
    for number, outline, overlaps, distances_m in zip(live, outlines, *contacts, strict=True):
        if overlaps or distances_m or margins.get(number):
            case = _Case(live[number], outline, tenure, timeline)
            found[number] = case.findings(overlaps, margins.get(number), distances_m)
    return found


def sure_ground(incident: Incident) -> BaseGeometry:
    """The part that is both new and surely affected."""
    if incident.sure_outline is not None:
        return incident.sure_outline
    return incident.outline if incident.new_outline is None else incident.new_outline


def has_margin(incident: Incident) -> bool:
    """Whether its hectares take in the coarse footprints of hot spots."""
    return incident.sure_outline is not None and incident.activity is Activity.FIRE


def calls_for_alert(incident: Incident, findings: Sequence[Finding]) -> bool:
    return bool(findings) and findings[0].level in ALERTING and incident.actionable and not incident.historic


def purpose_of(activity: Activity, allows: Sequence[Activity] | None) -> Purpose:
    if activity in _BLAMELESS:
        return _BLAMELESS[activity]
    if activity in _PURPOSE_NOT_KNOWN:
        # Only where nothing at all is allowed does the purpose not matter.
        return Purpose.UNKNOWN if allows is None or allows else Purpose.FORBIDDEN
    if allows is None:
        return Purpose.UNLISTED
    return Purpose.ALLOWED if activity in allows or Activity.CLEARING in allows else Purpose.FORBIDDEN


class _Case:
    """One incident against the zones that it meets."""

    def __init__(
        self, incident: Incident, outline: BaseGeometry, tenure: Tenure, timeline: Timeline | None
    ) -> None:
        self._incident, self._outline, self._tenure, self._timeline = incident, outline, tenure, timeline
        self._least_ha = tenure.rules.margins.min_overlap_ha * _SCALE_ERROR
        if incident.sure_outline is not None:
            # Flames can be very small.
            self._least_ha = min(self._least_ha, self._area_ha / 2)

    def findings(
        self, overlaps: list[Overlap], with_margin: list[Overlap] | None, distances_m: dict[int, float]
    ) -> tuple[Finding, ...]:
        firm = self._firm(overlaps)
        parts = [part for each in with_margin or overlaps for part in self._dated(each, each.zone in firm)]
        rights = [part for part in parts if _may_authorise(part)]
        findings = self._judged([*parts, *self._beyond(rights)] if rights else parts, rights)
        if distances_m and not any(finding.level in ALERTING for finding in findings):
            for number in distances_m.keys() - firm:
                findings += self._judged([self._near(number)], rights, distances_m[number])
        if len(findings) > 1:
            weights = self._tenure.rules.weights
            findings.sort(
                key=lambda f: (_GRAVITY[Level(f.level)], -weights[f.rule], -f.overlap_ha, f.zone_id, f.rule)
            )
        return tuple(findings)

    @cached_property
    def _area_ha(self) -> float:
        return area_ha(self._outline)

    @cached_property
    def _spans(self) -> Sequence[tuple[Days, BaseGeometry]]:
        spans = self._timeline(self._incident) if self._timeline else ()
        return spans or [(self._days(timedelta(self._tenure.rules.margins.unseen_days)), self._outline)]

    def _days(self, unseen: timedelta) -> Days:
        incident = self._incident
        return Days(incident.first_seen - unseen, incident.last_grown or incident.first_seen)

    def _purpose(self, zone: Zone) -> Purpose:
        allows = zone.terms.allows
        return purpose_of(
            self._incident.activity, self._tenure.rules.allows.get(zone.land) if allows is None else allows
        )

    def _firm(self, overlaps: Sequence[Overlap]) -> set[int]:
        """The zones that it overlaps by more than positional error, alone or with like zones beside them."""
        firm = {each.zone for each in overlaps if each.deep and each.area_ha >= self._least_ha}
        if len(overlaps) - len(firm) < 2:
            return firm
        slight = defaultdict(list)
        for each in overlaps:
            if each.zone not in firm:
                slight[self._tenure.indexed[each.zone].land].append(each)
        for group in slight.values():
            if len(group) > 1 and sum(each.area_ha for each in group) >= self._least_ha:
                zones = [self._tenure.indexed[each.zone] for each in group]
                ground = shapely.union_all([each.ground for each in group])
                around = Surroundings(ground, max(map(self._tenure.tolerance_m, zones)))
                if area_ha(ground) >= self._least_ha and around.reaches_into([z.outline for z in zones]):
                    firm.update(each.zone for each in group)
        return firm

    def _dated(self, overlap: Overlap, firm: bool) -> list[_Part]:
        """The overlap, split where the zone came into force or ended while the loss went on."""
        zone = self._tenure.indexed[overlap.zone]
        terms, purpose, place = zone.terms, self._purpose(zone), Place.INSIDE if firm else Place.EDGE
        if terms.register:
            if not firm or self._incident.activity in _BLAMELESS:
                return []
            place = Place.OUTSIDE
        timing = terms.timing(self._days(_LONGEST_UNSEEN)) if terms.start or terms.end else Timing.DURING
        part = _Part(
            zone, place, purpose, timing, overlap.ground, overlap.area_ha, overlap.whole, zone.outline
        )
        if timing is not Timing.UNCERTAIN or purpose is Purpose.FIRE:
            return [part]
        spans = defaultdict(list)
        for days, ground in self._spans:
            spans[terms.timing(days)].append(ground)
        if len(spans) == 1:
            return [part._replace(timing=next(iter(spans)))]
        grounds = {timing: shapely.union_all(own) & overlap.ground for timing, own in spans.items()}
        sizes_ha = {timing: area_ha(ground) for timing, ground in grounds.items()}
        parts = []
        for timing, ground in grounds.items():
            if sizes_ha[timing]:
                # The mixed pixels round a clearing are often noticed later than the clearing itself.
                others = [other for other in grounds.values() if other is not ground]
                largest = timing is max(Timing, key=lambda each: sizes_ha.get(each, 0))
                sure = sizes_ha[timing] >= self._least_ha and (
                    largest or self._stands_clear(ground, others, self._tenure.rules.margins.tolerance_m)
                )
                own_place = place if sure else Place.EDGE
                parts.append(_Part(zone, own_place, purpose, timing, ground, sizes_ha[timing], False, ground))
        return parts

    def _near(self, number: int) -> _Part:
        zone = self._tenure.indexed[number]
        timing = zone.terms.timing(self._days(timedelta(0)))
        return _Part(
            zone, Place.NEAR, self._purpose(zone), timing, self._outline, self._area_ha, True, zone.outline
        )

    def _beyond(self, rights: Sequence[_Part]) -> Iterator[_Part]:
        """Of the titles in force that it is largely in, or largely fills, the one that it overlaps most."""
        held = [r for r in rights if not r.whole and r.place is Place.INSIDE and _surely_authorises(r)]
        for part in sorted(held, key=lambda part: (part.zone.kind != ZoneKind.PERMIT, -part.area_ha))[:1]:
            share = self._tenure.rules.margins.beyond_min_share
            if self._area_ha - part.area_ha >= self._least_ha and (
                part.area_ha >= share * self._area_ha or part.ground.area >= share * part.zone.outline.area
            ):
                yield part._replace(place=Place.BEYOND, ground=self._outline, area_ha=self._area_ha)

    def _judged(
        self, parts: Sequence[_Part], rights: Sequence[_Part], distance_m: float = 0
    ) -> list[Finding]:
        totals: dict[tuple[str, str], tuple[Rule, _Part, float]] = {}
        for part in parts:
            for rule, size_ha in self._rulings(part, rights):
                if part.place is Place.NEAR or size_ha >= _LEAST_LISTED_HA or rule.level in ALERTING:
                    key = rule.id, part.zone.id
                    so_far_ha = totals[key][2] if key in totals else 0
                    totals[key] = rule, part, so_far_ha + size_ha * (part.place is not Place.NEAR)
        return [
            _finding(rule, part, size_ha, self._incident.activity, distance_m)
            for rule, part, size_ha in totals.values()
        ]

    def _rulings(self, part: _Part, rights: Sequence[_Part]) -> list[tuple[Rule, float]]:
        """The rule and the hectares for what no other right covers, and for what one does."""
        zone, rule_for = part.zone, self._tenure.rules.rule_for
        facts = zone.land, part.place, self._incident.activity, part.purpose, zone.terms.phase, part.timing
        bare = rule_for(Situation(*facts, Permitted.NO))
        covers = [right for right in rights if _answers_for(right, part)]
        if part.place in (Place.BEYOND, Place.OUTSIDE):
            own = [zone.outline] * (part.place is Place.BEYOND)
            left_ha = self._uncovered_ha(part, covers, own)
            return [(bare, left_ha)] if left_ha else []
        if not covers:
            return [(bare, part.area_ha)]
        covered, doubtful = (rule_for(Situation(*facts, word)) for word in (Permitted.YES, Permitted.MAYBE))
        if bare is covered is doubtful:
            return [(bare, part.area_ha)]
        left_ha = self._uncovered_ha(part, covers)
        sure = [right for right in covers if _surely_authorises(right)]
        if len(sure) < len(covers) and self._uncovered_ha(part, sure) > left_ha + _LEAST_LISTED_HA:
            covered = doubtful
        shares = (bare, left_ha), (covered, part.area_ha - left_ha)
        return [(rule, size_ha) for rule, size_ha in shares if size_ha >= _LEAST_LISTED_HA]

    def _uncovered_ha(self, part: _Part, covers: Sequence[_Part], more: Sequence[BaseGeometry] = ()) -> float:
        """Zero unless what is left is more than positional error."""
        if any(cover.whole for cover in covers):
            return 0
        if not (extents := [*more, *(cover.extent for cover in covers)]):
            return part.area_ha
        around = Surroundings(part.ground, max(self._tenure.tolerance_m(p.zone) for p in (part, *covers)))
        left_ha, clear_ha = around.outside_ha(extents)
        return (
            min(left_ha, part.area_ha) if left_ha >= self._least_ha and clear_ha > self._least_ha / 2 else 0
        )

    def _stands_clear(self, ground: BaseGeometry, others: Sequence[BaseGeometry], margin_m: float) -> bool:
        return Surroundings(ground, margin_m).outside_ha(others)[1] > self._least_ha / 2


def _may_authorise(part: _Part) -> bool:
    """Whether a title, or the rights of those who live on the land, may cover this ground."""
    zone = part.zone
    return (
        (zone.kind in TITLES or zone.land in _LIVED_ON)
        and part.purpose in (Purpose.ALLOWED, Purpose.UNKNOWN, Purpose.UNLISTED)
        and part.timing in (Timing.DURING, Timing.UNCERTAIN)
        and zone.terms.phase in (Phase.GRANTED, Phase.WITHDRAWN)
        and not zone.terms.register
    )


def _surely_authorises(right: _Part) -> bool:
    return (
        right.zone.kind in TITLES
        and right.timing is Timing.DURING
        and right.zone.terms.phase is Phase.GRANTED
    )


def _answers_for(right: _Part, part: _Part) -> bool:
    if right.zone is part.zone:
        return False
    if right.zone.kind not in TITLES:
        return part.zone.kind in TITLES
    # A concession does not stand in for the felling permit that is needed within it.
    needs_permit = part.zone.kind == ZoneKind.PERMIT and part.purpose is not Purpose.FORBIDDEN
    return right.zone.kind == ZoneKind.PERMIT or not needs_permit


def _finding(rule: Rule, part: _Part, size_ha: float, activity: Activity, distance_m: float) -> Finding:
    zone, detail = part.zone, rule.detail
    start, end = zone.terms.valid_from, zone.terms.valid_until
    if "$" in detail:
        detail = _filled_in(detail, zone.name, activity, start, end, round(distance_m))
    return Finding(
        rule=rule.id,
        level=rule.level,
        detail=detail,
        place=part.place,
        zone_id=zone.id,
        zone_name=zone.name,
        zone_kind=zone.kind,
        overlap_ha=round(size_ha, 2),
        valid_from=start,
        valid_until=end,
        layer=zone.layer,
        layer_version=zone.layer_version,
    )


@lru_cache(maxsize=16_384)
def _filled_in(
    detail: str, zone: str, activity: Activity, start: object, end: object, distance_m: int
) -> str:
    return Template(detail).substitute(
        zone=zone,
        activity=_IN_WORDS.get(activity, activity),
        start=start or "not known",
        end=end or "not known",
        distance_m=distance_m,
    )
