"""A `[[tenure]]` section of the config: a layer, and whatever canopyd should not have to guess about it."""

import codecs
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from alerts.rulebook import OneOrMore
from alerts.sections import ConfigPath, Section
from alerts.tenure import TITLES, ZoneKind
from alerts.terms import Category, Phase
from alerts.vocabulary import Activity

_NO_PURPOSE = (Activity.FIRE, Activity.NATURAL, Activity.UNKNOWN)
PURPOSES: tuple[Activity, ...] = tuple(each for each in Activity if each not in _NO_PURPOSE)
MEANINGS = (*Phase, *Category, *PURPOSES)
MAX_RADIUS_M = 200_000

DateOrder = Literal["day-first", "month-first"]
_Filter = dict[str, OneOrMore[str | int]]
_FieldNames = str | tuple[str, ...] | None
_KINDS_OF_KEY = {
    "category": {ZoneKind.PROTECTED},
    "category_field": {ZoneKind.PROTECTED},
    "cutoff": {ZoneKind.COMMITMENT},
    "complete": TITLES,
    "warn_within_m": {ZoneKind.PROTECTED, ZoneKind.INDIGENOUS, ZoneKind.COMMUNITY},
}


class TenureConfig(Section):
    """A key that ends in `_field` is found by itself when left out, and not used when it is ""."""

    kind: ZoneKind
    file: ConfigPath
    name: str | None = Field(None, min_length=1)
    layers: OneOrMore[str] = ()
    crs: str | None = None
    swap_axes: bool = False
    encoding: str | None = None
    where: _Filter = Field({})
    where_not: _Filter = Field({})
    name_field: _FieldNames = None
    start_field: _FieldNames = None
    end_field: _FieldNames = None
    phase_field: _FieldNames = None
    category_field: _FieldNames = None
    allows_field: _FieldNames = None
    radius_field: _FieldNames = None
    meanings: dict[str, str] = Field({})
    date_order: DateOrder | None = None
    category: Category | None = None
    allows: OneOrMore[Activity] | None = None
    cutoff: Annotated[date, Field(strict=True, lt=date.max)] | None = None
    complete: bool | OneOrMore[str] = False
    radius_m: float | None = Field(None, gt=0, le=MAX_RADIUS_M)
    tolerance_m: float | None = Field(None, ge=0, le=10_000)
    warn_within_m: float = Field(0, ge=0, le=50_000)

    @property
    def label(self) -> str:
        return self.name or self.file.name

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, encoding: str | None) -> str | None:
        try:
            codecs.lookup(encoding or "utf-8")
        except LookupError as error:
            raise ValueError("not a known encoding; write one such as UTF-8 or CP1252") from error
        return encoding

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        for key, kinds in _KINDS_OF_KEY.items():
            if getattr(self, key) and self.kind not in kinds:
                raise ValueError(f"`{key}` applies only to {' and '.join(sorted(kinds))} layers; remove it")
        for key, field in (
            ("category", "category_field"),
            ("allows", "allows_field"),
            ("cutoff", "start_field"),
        ):
            if getattr(self, key) is not None and getattr(self, field):
                raise ValueError(f"give either `{key}` or `{field}`")
        if set(self.allows or ()) - set(PURPOSES):
            raise ValueError(f"`allows` lists some of {', '.join(PURPOSES)}")
        if unknown := set(self.meanings.values()) - set(MEANINGS):
            raise ValueError(f"`meanings`: {min(unknown)} is not one of {', '.join(MEANINGS)}")
        return self
