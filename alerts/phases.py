"""Reads from a layer's fields whether each zone is granted."""

import re
from collections.abc import Sequence

from alerts import glossary
from alerts.fields import Fields, some
from alerts.layer_text import folded
from alerts.meanings import awaits_renewal, phases_in
from alerts.tenure import TITLES, ZoneKind
from alerts.terms import ANY_DAY, Days, Phase

_LEAST_FIRST = (Phase.APPLICATION, Phase.WITHDRAWN, Phase.EXPLORATION, Phase.UNCLEAR, Phase.GRANTED)


def phases_of(fields: Fields, ends: Sequence[Days | None]) -> tuple[list[Phase], set[int]]:
    """The phases, and the rows that await renewal. Of several fields, the one that grants least counts."""
    phases, renewing = [Phase.GRANTED] * len(fields.rows), set()
    for name in fields.choose("phase", _likely(fields)):
        read = _read(fields, name)
        renewals = {cell for cell in read if awaits_renewal(cell)} if fields.config.kind in TITLES else set()
        lapsed = {cell for cell in read if read[cell] is Phase.WITHDRAWN and _only_lapsed(fields, cell)}
        for number, cell in enumerate(fields.cells(name)):
            if cell in renewals and read[cell] in (Phase.GRANTED, Phase.EXPLORATION):
                renewing.add(number)
            if not (cell in lapsed and ends[number] not in (None, ANY_DAY)):
                phases[number] = min(phases[number], read[cell], key=_LEAST_FIRST.index)
    return phases, renewing


def _words(fields: Fields, name: str) -> dict[str, list[Phase]]:
    return fields.words(name, _LEAST_FIRST, phases_in)


def _likely(fields: Fields) -> list[str]:
    kind, statuses = fields.config.kind, fields.likely(glossary.PHASE)
    understood = [name for name in statuses if _words(fields, name)]
    if kind not in TITLES:
        return understood if kind == ZoneKind.PROTECTED else []
    # A field called `state` in which no value is a phase holds places.
    statuses = understood or [name for name in statuses if not glossary.PLACE_OR_PHASE.has(name)][:1]
    # A type, such as an exploration licence, may grant less than the status says.
    return statuses + [
        name for name in fields.likely(glossary.USE) if _is_type(name) and _words(fields, name)
    ]


def _is_type(name: str) -> bool:
    return glossary.USE.has(name) and not glossary.PHASE.has(name)


def _read(fields: Fields, name: str) -> dict[str, Phase]:
    """For every value of the field. Doubt never lifts a protection."""
    words, cells = _words(fields, name), fields.cells(name)
    is_title = fields.config.kind in TITLES
    doubt, effect = (
        (Phase.UNCLEAR, "loss there is inconclusive")
        if is_title
        else (Phase.GRANTED, "it counts as in force")
    )
    # Most types say nothing of a phase, and need not.
    unknown = [] if _is_type(name) else [cell for cell in cells if cell and cell not in words]
    if _is_type(name) and not words:
        fields.tell(f"{name} is {some(cells)}, which names no phase and counts as granted; see `meanings`")
    if unknown:
        cure = "set `meanings`" if words else 'set `meanings`, or `phase_field = ""`'
        fields.tell(f"{name} is {some(unknown)}, which is not understood, so {effect}; {cure}")
    if mixed := [cell for cell in cells if len(words.get(cell, ())) > 1]:
        fields.tell(f"{name} is {some(mixed)}, which has two meanings, so {effect}; set `meanings`")
    read = dict.fromkeys(cells, Phase.GRANTED) | {cell: found[0] for cell, found in words.items()}
    return read | dict.fromkeys(unknown + mixed, doubt)


def _only_lapsed(fields: Fields, cell: str) -> bool:
    text = folded(cell)
    return text not in fields.meanings and bool(re.search(glossary.LAPSED, text))
