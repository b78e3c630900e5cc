"""The years after a loss, and which pass stands for each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from models.driver_model import DriverScore
from models.surfaces import Surface

YEARS = range(5)
"""Year 0 is the first six months. Each later one is the twelve months round an anniversary."""
CHIP_PX = 240
MAX_CLOUD_PERCENT = 20


def year_of(day: date, first_seen: date) -> int | None:
    year = round((day - first_seen).days / 365.25)
    return year if day >= first_seen and year in YEARS else None


class Glance(NamedTuple):
    """What one pass showed of one loss."""

    day: date
    hidden_percent: int
    """Of the chip round it: cloud, haze and missing data."""
    cloud_percent: int
    surface: Surface | None
    """None if the pass cannot be used."""


def best_of(year: int, glances: Mapping[str, Glance]) -> str | None:
    """The key of the first clear look in year 0, and later of the clearest. Ties go to the earliest."""
    usable = [key for key, glance in glances.items() if glance.surface]
    return min(usable, key=lambda key: (year and glances[key].hidden_percent, glances[key].day), default=None)


def cannot_be_bettered(year: int, glance: Glance | None) -> bool:
    """By any later pass. In year 0 all count, since a burn or a first pond may show on only a few."""
    return bool(year and glance and glance.surface and not glance.hidden_percent)


def worth_a_glance(year: int, keys: Iterable[str], known: Mapping[str, Glance]) -> Iterator[str]:
    """Of a year's passes, given in order of day."""
    for key in keys:
        yield key
        if cannot_be_bettered(year, known.get(key)):
            return


@dataclass(frozen=True)
class Reading:
    """All that one year says of a loss's cause."""

    year: int
    glances: Sequence[Glance]
    """The one that stands for the year, and in year 0 the later clear ones too."""
    scenes: tuple[str, ...]
    score: DriverScore | None = None
