"""Reads each zone's first and last day in force from a layer's fields."""

import re
from collections.abc import Sequence
from datetime import date, timedelta

from alerts import glossary
from alerts.fields import Fields, counted, some
from alerts.glossary import Names
from alerts.layer_config import DateOrder
from alerts.layer_dates import days_of, is_ambiguous, order_shown_by
from alerts.tenure import TITLES, ZoneKind
from alerts.terms import ANY_DAY, Days

EU_CUTOFF = date(2020, 12, 31)
"""That of the EU deforestation regulation."""
_NUMERAL = re.compile(r"-?\d+([.,]\d+)?")
_Column = list[Days | None]


def validity_of(fields: Fields) -> tuple[_Column, _Column]:
    """The starts and the ends. Where several fields disagree, any day between theirs may be the one."""
    config, is_title = fields.config, fields.config.kind in TITLES
    since = glossary.CUTOFF if config.kind == ZoneKind.COMMITMENT else glossary.DESIGNATION_START
    start_fields = (
        [] if config.cutoff else _chosen(fields, "start", glossary.TITLE_START if is_title else since)
    )
    end_fields = _chosen(fields, "end", glossary.TITLE_END if is_title else glossary.DESIGNATION_END)
    order = config.date_order or order_shown_by(c for f in start_fields + end_fields for c in fields.cells(f))
    starts, ends = _read(fields, start_fields, order), _read(fields, end_fields, order)
    if config.kind == ZoneKind.COMMITMENT:
        return _after_cutoffs(fields, starts), ends

    spans = enumerate(zip(starts, ends, strict=True))
    if backwards := [n for n, (start, end) in spans if start and end and end.latest <= start.earliest]:
        fields.tell(
            f"{counted(len(backwards), 'zone')}: the end is not after the start, so {_effect(fields)}"
        )
    for number in backwards:
        starts[number] = ends[number] = ANY_DAY
    if not is_title:
        # A date that cannot be read must not lift a protection.
        return [None if s == ANY_DAY else s for s in starts], [None if e == ANY_DAY else e for e in ends]
    if not end_fields and config.end_field is None:
        fields.tell('no end date was found, so no title expires; set `end_field`, to "" if there is none')
    if end_fields and (open_ended := ends.count(None)):
        fields.tell(f"{counted(open_ended, 'zone')}: no end date, so {_effect(fields)}")
        ends = [end or ANY_DAY for end in ends]
    return starts, ends


def _chosen(fields: Fields, role: str, names: Names) -> list[str]:
    """Likely fields that hold dates; failing that, those with what may be dates, so that this is told."""
    read = {
        name: {c: days for c in set(fields.cells(name)) if (days := days_of(c, None))}
        for name in fields.likely(names)
    }
    for name, own in read.items():
        if not glossary.DATE_WORD.has(name):
            read[name] = {cell: days for cell, days in own.items() if not _NUMERAL.fullmatch(cell)}
            if not read[name] and set(own.values()) - {ANY_DAY} and fields.given(role) is None:
                fields.tell(
                    f"{name} holds numbers, which are not taken for dates; if they are, set `{role}_field`"
                )
    clear = [name for name, own in read.items() if set(own.values()) - {ANY_DAY}]
    unclear = [name for name, own in read.items() if any(sum(map(str.isdigit, cell)) > 3 for cell in own)]
    return fields.choose(role, clear or unclear)


def _read(fields: Fields, names: Sequence[str], order: DateOrder | None) -> _Column:
    found: list[list[Days]] = [[] for _ in fields.rows]
    for name in names:
        cells = fields.cells(name)
        read = {cell: days_of(cell, order) for cell in set(cells)}
        if unread := [cell for cell in cells if read[cell] == ANY_DAY]:
            fields.tell(
                f"{counted(len(unread), 'zone')}: {name} is {some(unread)}, which is not a clear date, so "
                f"{_effect(fields)}; write dates as 2024-07-31"
            )
        if not order and (ambiguous := [cell for cell in cells if is_ambiguous(cell)]):
            fields.tell(
                f"{name}: the date {some(ambiguous, 1)} is ambiguous, so loss between its two readings is "
                'inconclusive; set `date_order` to "day-first" or "month-first"'
            )
        for own, cell in zip(found, cells, strict=True):
            own += filter(None, [read[cell]])
    if differing := sum(len(own) > 1 and not _shared(own) for own in found):
        fields.tell(
            f"{counted(differing, 'zone')}: {' and '.join(names)} disagree, so any day between them may be "
            "the one; name only the field that counts"
        )
    return [_joined(own) if own else None for own in found]


def _shared(spans: Sequence[Days]) -> Days | None:
    days = Days(max(each.earliest for each in spans), min(each.latest for each in spans))
    return days if days.earliest <= days.latest else None


def _joined(spans: Sequence[Days]) -> Days:
    """A year and a day within it agree."""
    if ANY_DAY not in spans and (shared := _shared(spans)):
        return shared
    return Days(min(each.earliest for each in spans), max(each.latest for each in spans))


def _effect(fields: Fields) -> str:
    doubted = fields.config.kind in TITLES or fields.config.kind == ZoneKind.COMMITMENT
    return "loss there is inconclusive" if doubted else "it is ignored"


def _after_cutoffs(fields: Fields, cutoffs: _Column) -> _Column:
    default = fields.config.cutoff or EU_CUTOFF
    if None in cutoffs and not fields.config.cutoff:
        fields.tell(
            f"where it gives no cut-off, the EU regulation's {default} is used; set `cutoff` to confirm"
        )

    def day_after(day: date) -> date:
        return day if day in (date.min, date.max) else day + timedelta(1)

    return [Days(*map(day_after, cutoff or (default, default))) for cutoff in cutoffs]
