"""The terms on which a zone is held: its dates, its phase and what it allows."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from alerts.vocabulary import Activity


class Phase(StrEnum):
    GRANTED = "granted"
    APPLICATION = "application"
    """Asked for or proposed. It authorises nothing."""
    EXPLORATION = "exploration"
    """A right to search, not to extract."""
    WITHDRAWN = "withdrawn"
    """Revoked, suspended or lapsed, on a day that the layer does not give."""
    UNCLEAR = "unclear"
    """The layer's word for it is not understood, or says two things."""


class Category(StrEnum):
    """Of a protected zone."""

    STRICT = "strict"
    SUSTAINABLE = "sustainable"
    INDIGENOUS = "indigenous"
    COMMUNITY = "community"


class Timing(StrEnum):
    """Of a loss, against a zone's dates."""

    BEFORE = "before"
    DURING = "during"
    AFTER = "after"
    UNCERTAIN = "uncertain"


class Days(NamedTuple):
    """Some day from `earliest` to `latest`: all that a bare year, or a gap between passes, can tell."""

    earliest: date
    latest: date


ANY_DAY = Days(date.min, date.max)
COMES_WITH = {
    Activity.MINING: (Activity.LOGGING, Activity.INFRASTRUCTURE),
    Activity.PLANTATION: (Activity.LOGGING, Activity.INFRASTRUCTURE),
    Activity.LOGGING: (Activity.INFRASTRUCTURE,),
}
"""The work that goes with what a title is for."""


@dataclass(frozen=True)
class Terms:
    start: Days | None = None
    """The first day in force; none if it has always been."""
    end: Days | None = None
    """The last day in force; none if it does not end."""
    phase: Phase = Phase.GRANTED
    category: Category = Category.STRICT
    allows: tuple[Activity, ...] | None = None
    """None leaves it to the rules' default for such land."""
    tolerance_m: float | None = None
    """The error of its boundary, in place of the rules' default."""
    warn_within_m: float = 0
    register: bool = False
    """It is no title, but the ground for which its layer lists every one."""

    @cached_property
    def valid_from(self) -> date | None:
        return self.start.earliest if self.start and self.start.earliest > date.min else None

    @cached_property
    def valid_until(self) -> date | None:
        return self.end.latest if self.end and self.end.latest < date.max else None

    @cached_property
    def is_for_mining(self) -> bool:
        return set(self.allows or ()) - set(COMES_WITH[Activity.MINING]) == {Activity.MINING}

    def timing(self, loss: Days) -> Timing:
        """Certain only if it holds for every day that each of the dates may stand for."""
        start, end = self.start, self.end
        if start and loss.latest < start.earliest:
            return Timing.BEFORE
        if end and loss.earliest > end.latest:
            return Timing.AFTER
        if (start and loss.earliest < start.latest) or (end and loss.latest > end.earliest):
            return Timing.UNCERTAIN
        return Timing.DURING
