"""Reads each zone's name and terms from a layer's fields, as configured or else as commonly named."""

import re
from collections.abc import Sequence

import pandas as pd

from alerts import glossary
from alerts.fields import Fields, counted, some
from alerts.glossary import meanings_of
from alerts.layer_config import MAX_RADIUS_M, PURPOSES
from alerts.layer_text import folded
from alerts.tenure import TITLES, ZoneKind
from alerts.terms import ANY_DAY, Category, Days, Phase, Terms
from alerts.validity import validity_of
from alerts.vocabulary import Activity


def names_of(fields: Fields) -> list[str]:
    """Empty where a row has none."""
    likely = fields.likely(glossary.CASE_NUMBER, glossary.NAME, glossary.NUMBER)
    chosen = fields.choose("name", likely[:1])
    names = fields.cells(chosen[0]) if chosen else [""] * len(fields.rows)
    if damaged := sum("\N{REPLACEMENT CHARACTER}" in name for name in names):
        fields.tell(f"letters were lost from {counted(damaged, 'name')} before it was saved; get a new copy")
    return names


def radii_m_of(fields: Fields) -> list[float | None]:
    default = fields.config.radius_m
    if not (chosen := fields.choose("radius", [] if default else fields.likely(glossary.RADIUS)[:1])):
        return [default] * len(fields.rows)
    numbers = pd.to_numeric([cell.replace(",", ".") for cell in fields.cells(chosen[0])], errors="coerce")
    radii_m = numbers * (1_000 if chosen[0].lower().endswith("km") else 1)
    return [float(radius_m) if 0 < radius_m <= MAX_RADIUS_M else default for radius_m in radii_m]


def terms_of(fields: Fields, names: Sequence[str]) -> list[Terms]:
    config, (starts, ends) = fields.config, validity_of(fields)
    columns = starts, ends, _phases(fields, ends), _categories(fields, names), _allowances(fields)
    return [
        Terms(start, end, phase, category, allows, config.tolerance_m, config.warn_within_m)
        for start, end, phase, category, allows in zip(*columns, strict=True)
    ]


def _phases(fields: Fields, ends: Sequence[Days | None]) -> list[Phase]:
    """Of several fields, the one that grants least has its way."""
    kind, phases = fields.config.kind, [Phase.GRANTED] * len(fields.rows)
    likely = fields.likely(glossary.PHASE) if kind in TITLES or kind == ZoneKind.PROTECTED else []
    chosen = fields.choose("phase", [name for name in likely if fields.words(name, glossary.PHASES)])
    if likely and not chosen and kind in TITLES and fields.config.phase_field is None:
        fields.tell(
            f"{likely[0]} is {some(filter(None, fields.cells(likely[0])))}, which is not understood, so "
            'every title counts as granted; set `meanings`, or `phase_field = ""`'
        )
    for name in chosen:
        words = fields.words(name, glossary.PHASES)
        if unknown := [cell for cell in fields.cells(name) if cell and cell not in words]:
            fields.tell(f"{name}: {some(unknown)} is not understood and counts as granted; see `meanings`")
        for number, cell in enumerate(fields.cells(name)):
            dated = ends[number] not in (None, ANY_DAY) and folded(cell) not in fields.meanings
            phase = words[cell][0] if cell in words else Phase.GRANTED
            if not (phase is Phase.WITHDRAWN and dated and re.search(glossary.LAPSED, folded(cell))):
                phases[number] = min(phases[number], phase, key=list(glossary.PHASES).index)
    return phases


def _categories(fields: Fields, names: Sequence[str]) -> list[Category]:
    """The first field that tells has its way, and last of all the name."""
    config, patterns = fields.config, glossary.CATEGORIES
    if config.kind in TITLES and not (config.where or config.where_not):
        _warn_of_parks(fields)
    if config.kind != ZoneKind.PROTECTED or config.category:
        return [config.category or Category.STRICT] * len(fields.rows)
    likely = [name for name in fields.likely(glossary.CATEGORY) if fields.words(name, patterns)]
    found: list[Category | None] = [None] * len(fields.rows)
    used = []
    for name in likely if config.category_field is None else fields.choose("category", []):
        words = fields.words(name, patterns)
        told = [
            old or words.get(cell, [None])[0] for old, cell in zip(found, fields.cells(name), strict=True)
        ]
        used += [name] * (told != found)
        found = told
    if config.category_field is None:
        by_name = [n for n, name in enumerate(names) if not found[n] and _is_named_sustainable(name)]
        for number in by_name:
            found[number] = Category.SUSTAINABLE
        fields.choose(
            "category", list(dict.fromkeys(used + fields.account.fields["name"][:1] if by_name else used))
        )
    if (used or config.category_field) and (unknown := [n for n, word in enumerate(found) if not word]):
        name = used[0] if used else fields.named(config.category_field or "", "category_field")
        cells = fields.cells(name)
        fields.tell(
            f"{counted(len(unknown), 'zone')}: {name} is {some(cells[n] for n in unknown)}, which counts as "
            "strict protection; if it is not, set `meanings` or `where_not`"
        )
    return [word or Category.STRICT for word in found]


def _warn_of_parks(fields: Fields) -> None:
    for name in fields.likely(glossary.CATEGORY):
        words = fields.words(name, glossary.CATEGORIES)
        # Codes of a few letters mean other things here.
        if parks := [cell for cell, found in words.items() if Category.STRICT in found and len(cell) > 3]:
            fields.tell(
                f"{name} is {some(parks)} in places, which is no title; leave those out with `where_not`"
            )


def _allowances(fields: Fields) -> list[tuple[Activity, ...] | None]:
    config = fields.config
    if config.allows is not None or not (config.kind in TITLES or config.allows_field):
        return [config.allows] * len(fields.rows)
    if config.allows_field is None and (minerals := fields.likely(glossary.MINERAL)):
        fields.choose("allows", minerals[:1])
        return [_with_its_work([Activity.MINING])] * len(fields.rows)
    patterns = {each: rf"\b{each}\b|{glossary.USES.get(each, '(?!)')}" for each in PURPOSES}
    likely = [name for name in fields.likely(glossary.USE) if fields.words(name, patterns)]
    if not (chosen := fields.choose("allows", likely[:1])):
        return [None] * len(fields.rows)
    words, cells = fields.words(chosen[0], patterns), fields.cells(chosen[0])
    if config.allows_field and (unknown := [cell for cell in cells if cell and cell not in words]):
        fields.tell(f"{chosen[0]}: {some(unknown)} names no known activity; see `meanings`")
    allowed = {c: tuple(own) if config.allows_field else _with_its_work(own) for c, own in words.items()}
    return [allowed.get(cell) for cell in cells]


def _is_named_sustainable(name: str) -> bool:
    return len(name) > 3 and meanings_of(name, glossary.CATEGORIES) == [Category.SUSTAINABLE]


def _with_its_work(uses: Sequence[Activity]) -> tuple[Activity, ...]:
    return tuple(dict.fromkeys([*uses, *(work for use in uses for work in glossary.COMES_WITH.get(use, ()))]))
