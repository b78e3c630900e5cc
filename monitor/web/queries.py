"""What requests may ask for, and within which limits."""

import math
from datetime import date
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from alerts.case import Bounds
from alerts.export_formats import Format
from alerts.viewport import width_deg
from alerts.vocabulary import Driver, Level, Outcome, Severity, Status
from monitor.store.listing import Filters

MAX_PAGE_ROWS = 200
_BBOX_FORM = "WEST,SOUTH,EAST,NORTH in degrees"
_MIN_SIDE_DEG = 1e-7


def _four_numbers(given: str | list[str]) -> list[float]:
    try:
        west, south, east, north = map(
            float, ("".join(given[-1:]) if isinstance(given, list) else given).split(",")
        )
    except ValueError:
        raise ValueError(f"write it as {_BBOX_FORM}") from None
    return [west, south, east, north]


def _a_box(bounds: Bounds) -> Bounds:
    west, south, east, north = bounds
    on_the_globe = south >= -90 and north <= 90 and abs(west) <= 3_600 and abs(east) <= 3_600
    if not (on_the_globe and min(north - south, width_deg(bounds)) > _MIN_SIDE_DEG):
        raise ValueError(f"write it as {_BBOX_FORM}, with south below north")
    return bounds


Box = Annotated[
    Bounds,
    BeforeValidator(_four_numbers),
    AfterValidator(_a_box),
    WithJsonSchema({"type": "string", "description": f"{_BBOX_FORM}; it may cross the antimeridian."}),
]


class _Request(BaseModel):
    # A misspelt filter would otherwise let everything through.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class Choice(_Request):
    """Filters. Those that are lists may be repeated, and then any of the values passes."""

    # A false alarm on a GPS receiver would send a patrol out for nothing.
    status: list[Status] = [Status.PROVISIONAL, Status.CONFIRMED]
    level: list[Level] = []
    severity: list[Severity] = []
    driver: list[str] = []
    alerted: bool | None = None
    has_verdict: bool | None = None
    since: date | None = Field(None, description="First seen on or after this day.")
    until: date | None = Field(None, description="First seen on or before this day.")
    text: str = Field("", max_length=200, description="The start of an id, or part of a zone's name.")
    bbox: Box | None = None

    @property
    def filters(self) -> Filters:
        return Filters(
            statuses=self.status,
            levels=self.level,
            severities=self.severity,
            drivers=self.driver,
            bounds_deg=self.bbox,
            **self.model_dump(include={"alerted", "has_verdict", "since", "until", "text"}),
        )


class PageChoice(Choice):
    limit: int = Field(50, ge=1, le=MAX_PAGE_ROWS)
    offset: int = Field(0, ge=0, le=10**9)


class ExportChoice(Choice):
    format: Format


class View(_Request):
    bbox: Box
    width_px: int = Field(1_000, ge=50, le=8_000, description="Of the map; it sets the level of detail.")

    @property
    def pixel_deg(self) -> float:
        """A power of two, so that it stays the same while a map is dragged."""
        return 2.0 ** round(math.log2(width_deg(self.bbox) / self.width_px))


class ViewChoice(View, Choice):
    bbox: Box


class VerdictGiven(_Request):
    version: str = Field(max_length=64, description="The `version` of the incident that was looked at.")
    outcome: Outcome
    driver: Driver | None = Field(None, description="The cause of a confirmed loss.")
    visited_on: date | None = Field(None, description="Today in UTC, unless given.")
    note: str | None = Field(None, max_length=2_000, description="Kept with the verdict; not sent in alerts.")
    reporter: str | None = Field(None, max_length=200, description="Who found it. Not sent either.")
