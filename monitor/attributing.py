"""Names the driver of a loss: first from how it was found, then anew as each year is added."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from alerts.attribution import NO_GROUNDS, Basis, Grounds, YearSeen
from alerts.vocabulary import Activity, Driver
from models.claims import FIRE_KINDS, Kind
from models.driver_model import DriverCard
from models.fusion import calibrated_average, highest_logit
from models.grid import PIXEL_M
from models.surfaces import Surface
from monitor.patches import Patch
from monitor.years import Reading

FIRE_FROM = 0.6
CLEARING_UP_TO = 0.3
BURNED_IF_SEEN_SO, BURNED_IF_NOT = 8 / 9, 4 / 27
"""How often a real fresh clearing had burned, by what the loss network said (`benchmarks.drivers`)."""
RULE_CONFIDENCE = 0.6
"""Stated, since no real labels have measured the rules."""

_ROAD_WIDTH_M, _ROAD_LENGTH_M = 40, 500
_CHARRED_PERCENT, _FLOODED_PERCENT, _REGROWN_PERCENT = 50, 60, 90
_MARGIN = 0.15
"""How far a model's answer may fall under its threshold, or behind another, before it is given up."""
_CANDIDATES = 3
_VAGUE = (Driver.UNKNOWN, Driver.MECHANICAL_CLEARING, Driver.SLASH_AND_BURN)


@dataclass(frozen=True)
class Answer:
    driver: str
    confidence: float
    activity: Activity
    grounds: Grounds

    def refined(self, driver: Driver, year: int, evidence: str) -> "Answer":
        """By a rule. The activity stays, so that no rule can raise or clear an alert."""
        grounds = Grounds(basis=Basis.RULE, evidence=evidence, year=year)
        return Answer(driver, RULE_CONFIDENCE, self.activity, grounds)

    def noting(self, sentence: str, **more: object) -> "Answer":
        evidence = f"{self.grounds.evidence} {sentence}"
        return replace(self, grounds=self.grounds.model_copy(update={"evidence": evidence, **more}))


_NOT_SEEN = Answer(Driver.UNKNOWN, 0.0, Activity.UNKNOWN, NO_GROUNDS)


def first_answer(patches: Sequence[Patch], loss_model: str | None) -> Answer:
    """From the burn scar that the loss network saw, from heat, and from the shape."""
    if not (judged := [patch for patch in patches if patch.sightings or patch.burn_probability]):
        return _NOT_SEEN
    share = sum(p.burn_probability * len(p.pixels) for p in judged) / sum(len(p.pixels) for p in judged)
    burned = round(BURNED_IF_NOT + share * (BURNED_IF_SEEN_SO - BURNED_IF_NOT), 2)
    candidates = {Driver.FIRE.value: burned, Driver.MECHANICAL_CLEARING.value: round(1 - burned, 2)}
    seen = any(patch.sightings for patch in judged)
    evidence = " ".join(_signs_of_fire(judged))
    grounds = Grounds(
        basis=Basis.MODEL if seen else Basis.FEED,
        checked=True,
        evidence=evidence,
        candidates=_likeliest(candidates),
        model=loss_model,
    )
    if share >= FIRE_FROM:
        return Answer(Driver.FIRE, burned, Activity.FIRE, grounds)
    if share > CLEARING_UP_TO or not seen:
        return Answer(Driver.UNKNOWN, 0.0, Activity.UNKNOWN, grounds)
    cleared = Answer(Driver.MECHANICAL_CLEARING, round(1 - burned, 2), Activity.CLEARING, grounds)
    width_m, length_m = _strip_m(patches)
    if width_m <= _ROAD_WIDTH_M and length_m >= _ROAD_LENGTH_M:
        return cleared.refined(
            Driver.ROAD, 0, f"An unburned strip about {width_m:.0f} m wide runs for {length_m:,.0f} m."
        )
    return cleared


def _signs_of_fire(patches: Sequence[Patch]) -> Iterator[str]:
    if scar := [patch for patch in patches if patch.sightings and patch.kind == Kind.LOSS]:
        share = np.average([p.burn_probability for p in scar], weights=[len(p.pixels) for p in scar])
        yield f"When first seen, {share:.0%} of the loss looked burned."
    if alight := [day for patch in patches if patch.kind == Kind.HOT for day in patch.sightings]:
        yield f"It was seen alight on {min(alight)}."
    if feeds := {feed for patch in patches if patch.kind in FIRE_KINDS for feed in patch.feeds}:
        yield f"Fire was reported by {', '.join(sorted(feeds))}."


def _strip_m(patches: Sequence[Patch]) -> tuple[float, float]:
    """The width and length that the loss would have as a band. A network of tracks is one long band."""
    patches = [patch for patch in patches if patch.cell.zone == patches[0].cell.zone]
    area_m2 = sum(len(patch.pixels) for patch in patches) * PIXEL_M**2
    if area_m2 < _ROAD_LENGTH_M * PIXEL_M:
        return math.inf, 0
    outline = shapely.union_all([patch.outline_m for patch in patches])
    # Closing pinholes first keeps a speckled block from passing for a thin band.
    width_m = (
        2 * shapely.maximum_inscribed_circle(outline.buffer(PIXEL_M, quad_segs=1), PIXEL_M / 2).length
        - 2 * PIXEL_M
    )
    return max(width_m, PIXEL_M), 2 * shapely.minimum_bounding_radius(outline)


def through_the_years(
    first: Answer, readings: Sequence[Reading], card: DriverCard | None
) -> tuple[Answer, list[YearSeen]]:
    """The answer now, and as it stood after each year. It depends on the readings, not on when they came."""
    answer, named, timeline = first, None, []
    for count, reading in enumerate(readings, 1):
        answer = _by_rules(first, readings[:count])
        if card:
            answer, named = _by_model(answer, readings[:count], card, named)
        day, _, cloud_percent, surface = reading.glances[0]
        assert surface
        if reading.year:
            answer = answer.noting(f"On {day}, {surface.green}% of it was green again.")
        timeline.append(
            YearSeen(
                reading.year,
                day,
                reading.scenes,
                cloud_percent,
                surface.green,
                answer.driver,
                answer.confidence,
                answer.grounds.evidence,
            )
        )
    return answer, timeline


def _by_rules(first: Answer, readings: Sequence[Reading]) -> Answer:
    """A sign holds for good once it is seen: a mine that greens over was still a mine."""
    sights = [
        (r.year, glance.day, glance.surface) for r in readings for glance in r.glances if glance.surface
    ]
    # Year 0 has every pass, hazy ones too, so there a sign must show twice running.
    for number, (year, day, surface) in enumerate(sights):
        if year and surface.green >= _REGROWN_PERCENT:
            # What is dug after that is another loss.
            break
        if _is_mined(surface) and (year or (number and _is_mined(sights[number - 1][2]))):
            return first.refined(
                Driver.MINING,
                year,
                f"On {day}, ponds covered {surface.water}% of it and washed sand {surface.sand}%.",
            )
    # A passing flood of ground that was cleared before is not what cleared it.
    if all(surface.water >= _FLOODED_PERCENT for _, _, surface in sights[:2]):
        year, day, surface = sights[0]
        return first.refined(Driver.FLOODING, year, f"On {day}, {surface.water}% of it lay under water.")
    if first.driver == Driver.MECHANICAL_CLEARING:
        for year, day, surface in sights:
            if not year and surface.char >= _CHARRED_PERCENT:
                return first.refined(
                    Driver.SLASH_AND_BURN,
                    year,
                    f"It was felled unburned, and on {day}, {surface.char}% of it was charred.",
                )
    return first


def _is_mined(surface: Surface) -> bool:
    return surface.silty_water >= 10 or (surface.water >= 5 and surface.sand >= 15)


def _by_model(
    answer: Answer, readings: Sequence[Reading], card: DriverCard, named: int | None
) -> tuple[Answer, int | None]:
    """Takes and returns the class that the model has named so far."""
    scores = {reading.year: reading.score for reading in readings if reading.score}
    if not scores:
        return answer, None
    familiar = {year: score.logits for year, score in scores.items() if not score.novel}
    logits = familiar or {year: score.logits for year, score in scores.items()}
    probabilities, leader = _fused(logits, card)
    candidates = _likeliest(dict(zip(card.classes, probabilities, strict=True)))
    named = _steadied(probabilities, leader, named, card.min_confidence) if familiar else None

    if named is None:
        doubt = (
            "cannot tell which of its classes this is" if familiar else "was not trained on ground like this"
        )
        # A model that was checked takes the place of the first answer, but what was seen of fire stays.
        if card.checked and answer.driver == Driver.MECHANICAL_CLEARING:
            answer = replace(answer, driver=Driver.UNKNOWN, confidence=0.0)
        return answer.noting(f"The driver model {doubt}.", candidates=candidates), None

    name, confidence = card.classes[named], round(probabilities[named], 2)
    activity, checked = Activity(card.activities[name]), name in card.checked
    year = max(sorted(logits), key=lambda year: logits[year][named])
    when = f"year {year}" if year else "the first clear look"
    evidence = f"The picture of {when} looks like {name.replace('_', ' ')}. {card.caveat}".rstrip()
    if not _outranks(answer, activity, max(logits), checked=checked, card=card):
        return answer.noting(evidence), named
    grounds = Grounds(
        basis=Basis.MODEL,
        checked=checked,
        evidence=evidence,
        candidates=candidates,
        year=year,
        model=card.version,
    )
    counts = checked and activity is not Activity.UNKNOWN
    return Answer(
        Driver.FIRE if activity is Activity.FIRE else name,
        confidence,
        activity if counts else answer.activity,
        grounds,
    ), named


def _fused(logits: Mapping[int, Sequence[float]], card: DriverCard) -> tuple[list[float], int]:
    """Each class's probability, and the class that leads."""
    probabilities = calibrated_average(logits, card.temperature)
    leader = highest_logit(logits)[0] if card.fusion == "highest_logit" else int(probabilities.argmax())
    return probabilities.tolist(), leader


def _steadied(
    probabilities: Sequence[float], leader: int, named: int | None, min_confidence: float
) -> int | None:
    """A class that was named stays until it is clearly wrong, so that close scores do not flap."""
    if named is not None and probabilities[named] >= max(min_confidence, probabilities[leader]) - _MARGIN:
        return named
    return leader if probabilities[leader] >= min_confidence else None


def _outranks(answer: Answer, activity: Activity, last_year: int, *, checked: bool, card: DriverCard) -> bool:
    if not checked:
        return answer.driver in _VAGUE and activity is not Activity.FIRE
    # A model can only rule out what it could have named. But what follows a fire can be its purpose.
    known = set(card.activities.values())
    if answer.driver == Driver.FIRE:
        return Activity.FIRE in known or last_year > 0
    # Burning what was felled does not make the felling a fire.
    return answer.driver != Driver.SLASH_AND_BURN or activity is not Activity.FIRE


def _likeliest(probabilities: Mapping[str, float]) -> dict[str, float]:
    ranked = sorted(probabilities.items(), key=lambda item: -item[1])
    return {name: round(probability, 2) for name, probability in ranked[:_CANDIDATES]}
