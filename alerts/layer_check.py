"""What `canopyd tenure check` shows of a layer."""

from collections import Counter
from collections.abc import Iterator
from datetime import date

import pandas as pd
from pydantic import BaseModel

from alerts import glossary
from alerts.attributes import terms_of
from alerts.categories import HELD, categories_of
from alerts.fields import Account, Fields
from alerts.geodesy import areas_ha, extent
from alerts.layer_config import TenureConfig
from alerts.tenure import TITLES, ZoneKind
from alerts.terms import Category, Phase
from alerts.zoning import Layer, Tables

_NAMES_SHOWN = 5
_NEARLY_ALL = 0.9


class LayerCheck(BaseModel):
    zones: int = 0
    area_ha: float = 0
    """Of all zones added up, so ground in two of them counts twice."""
    bounds: tuple[float, float, float, float] | None = None
    problems: list[str] = []
    kind: ZoneKind | None = None
    version: str | None = None
    repaired: int = 0
    names: list[str] = []
    fields: dict[str, list[str]] = {}
    guessed: list[str] = []
    phases: dict[str, int] = {}
    categories: dict[str, int] = {}
    strict_by_default: int = 0
    allows: dict[str, int] = {}
    first_start: date | None = None
    last_end: date | None = None
    expired: int = 0


def likely_kind(tables: Tables, config: TenureConfig) -> ZoneKind:
    """For a preview only: a permit if its fields speak of expiry, exploration or an activity."""
    as_permit = config.model_copy(update={"kind": ZoneKind.PERMIT})
    categories: Counter[Category] = Counter()
    for _, table in tables:
        fields = Fields(pd.DataFrame(table), as_permit, Account())
        terms = terms_of(fields)
        usual = [each.end or each.allows or each.phase is Phase.EXPLORATION for each in terms]
        if 2 * sum(map(bool, usual)) > len(usual) or fields.likely(glossary.CASE_NUMBER):
            return ZoneKind.PERMIT
        categories.update(categories_of(Fields(pd.DataFrame(table), config, Account())))
    held = (each for each in HELD if categories[each] > _NEARLY_ALL * categories.total())
    return ZoneKind(next(held, ZoneKind.PROTECTED))


def check_of(layer: Layer, today: date) -> LayerCheck:
    kind, terms = layer.zones[0].kind, [zone.terms for zone in layer.zones]
    outlines, fields = [zone.outline for zone in layer.zones], layer.account.fields
    ends = [each.valid_until for each in terms if each.valid_until]
    allows = ("not stated" if each.allows is None else ", ".join(each.allows) or "nothing" for each in terms)
    west, south, east, north = (round(edge, 6) for edge in extent(outlines))
    return LayerCheck(
        zones=len(outlines),
        area_ha=round(float(areas_ha(outlines).sum()), 2),
        bounds=(west, south, east, north),
        problems=layer.account.problems,
        kind=kind,
        version=layer.version,
        repaired=layer.repaired,
        names=[zone.name for zone in layer.zones[:_NAMES_SHOWN]],
        fields=fields,
        guessed=layer.account.guessed,
        phases=Counter(each.phase for each in terms) if kind in TITLES or "phase" in fields else {},
        categories=Counter(each.category for each in terms) if kind == ZoneKind.PROTECTED else {},
        strict_by_default=layer.account.strict_by_default,
        allows=Counter(allows) if kind in TITLES or "allows" in fields else {},
        first_start=min((each.valid_from for each in terms if each.valid_from), default=None),
        last_end=max(ends, default=None),
        expired=sum(end < today for end in ends),
    )


def in_lines(check: LayerCheck) -> Iterator[str]:
    def tally(counts: dict[str, int]) -> str:
        return "; ".join(f"{count:,} {word}" for word, count in Counter(counts).most_common())

    found = {
        "name": ", ".join(check.names) + ", …" * (check.zones > len(check.names)),
        "start": check.first_start and f"the first on {check.first_start}",
        "end": check.last_end and f"the last on {check.last_end}; {check.expired:,} have ended",
        "phase": tally(check.phases),
        "category": tally(check.categories)
        + f"; nothing gives the category of {check.strict_by_default:,}, so strict is only the default"
        * bool(check.strict_by_default),
        "allows": tally(check.allows),
        "radius": "radius" in check.fields and "points are drawn as circles",
    }
    yield f"zones     {check.zones:,}, as {check.kind}" + f"; {check.repaired:,} repaired" * bool(
        check.repaired
    )
    yield f"area_ha   {check.area_ha:,.2f}"
    yield f"bounds    {', '.join(f'{edge:.4f}' for edge in check.bounds or ())}"
    yield f"version   {check.version}"
    for role, said in found.items():
        if said:
            how = "guessed from" if role in check.guessed else "from"
            yield f"{role:10}{said}" + (
                f" ({how} {', '.join(check.fields[role])})" if role in check.fields else ""
            )
    yield from (f"problem   {problem}" for problem in check.problems)
    if not check.problems:
        yield "problems  none"
