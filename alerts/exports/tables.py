"""CSV that spreadsheets open safely: one row an incident, or totals."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import fsum

from alerts.exports.records import COLUMNS, Record, rows_of
from alerts.finding_places import place_of
from alerts.plain_text import spreadsheet_cell
from alerts.vocabulary import Status

_ALL, _NONE = "all", "none"


def table(records: Sequence[Record]) -> bytes:
    return _csv(COLUMNS, ([row[name] for name in COLUMNS] for row in rows_of(records)))


def totals(records: Sequence[Record]) -> bytes:
    """Each incident counts once under the tenure `all`, and once under each kind of zone that it lies in."""
    groups = defaultdict(list)
    for record in records:
        if (incident := record.incident).status is not Status.RETRACTED:
            for tenure, least_ha, most_ha in _shares(record):
                groups[incident.first_seen.year, incident.driver, tenure].append((least_ha, most_ha))
    rows = (
        [*key, len(shares), *(round(fsum(column), 2) for column in zip(*shares, strict=True))]
        for key, shares in sorted(groups.items())
    )
    return _csv(("year", "driver", "tenure", "incidents", "area_ha", "area_ha_at_most"), rows)


def _shares(record: Record) -> Iterator[tuple[str, float, float]]:
    """Zones of one kind may overlap or lie side by side, so their joint share is known only within bounds."""
    whole_ha = record.incident.area_ha
    by_kind: dict[str, dict[str, float]] = defaultdict(dict)
    for finding in record.findings:
        if place_of(finding) == "inside":
            # The findings of one zone speak of different parts of the loss.
            zones = by_kind[finding.zone_kind]
            zones[finding.zone_id] = zones.get(finding.zone_id, 0) + finding.overlap_ha
    yield _ALL, whole_ha, whole_ha
    for kind, zones in by_kind.items():
        yield kind, min(max(zones.values()), whole_ha), min(sum(zones.values()), whole_ha)
    if not by_kind:
        yield _NONE, whole_ha, whole_ha


def _csv(header: Iterable[str], rows: Iterable[Sequence[object]]) -> bytes:
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(header)
    writer.writerows(
        [spreadsheet_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    # Without the byte order mark, Excel misreads every accent.
    return file.getvalue().encode("utf-8-sig")
