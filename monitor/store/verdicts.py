"""Field verdicts, all of which are kept."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import shapely
from sqlalchemy import Connection, bindparam, insert, select

from alerts.verdicts import Verdict
from alerts.vocabulary import Driver, Outcome
from monitor.cells import Cell
from monitor.store.database import in_batches
from monitor.store.schema.incidents import verdict_cells, verdicts

_IN_ORDER = select(verdicts).order_by(verdicts.c.position)
_IN_CELL = _IN_ORDER.join(verdict_cells).where(verdict_cells.c.cell == bindparam("cell"))


def _verdict(row: Any) -> Verdict:
    fields = row._asdict() | {
        "outcome": Outcome(row.outcome),
        "outline": shapely.from_wkb(row.outline),
        "kinds": tuple(row.kinds),
        "driver": row.driver and Driver(row.driver),
    }
    del fields["position"]
    return Verdict(**fields)


@dataclass(frozen=True)
class Verdicts:
    _connection: Connection

    def add(self, verdict: Verdict, cells: Iterable[str]) -> None:
        row = vars(verdict) | {"outline": verdict.outline.wkb}
        position = self._connection.scalar(insert(verdicts).returning(verdicts.c.position), row)
        self._connection.execute(
            insert(verdict_cells), [{"cell": cell, "verdict": position} for cell in cells]
        )

    def cells(self) -> list[Cell]:
        return sorted(map(Cell.parse, self._connection.scalars(select(verdict_cells.c.cell).distinct())))

    def in_cell(self, cell: Cell) -> list[Verdict]:
        """In the order recorded."""
        return list(map(_verdict, self._connection.execute(_IN_CELL, {"cell": str(cell)})))

    def on(self, incident_ids: Collection[str]) -> list[Verdict]:
        """In the order recorded."""
        query = _IN_ORDER.where(verdicts.c.incident_id.in_(incident_ids))
        return list(map(_verdict, self._connection.execute(query)))

    def latest(self, incident_ids: Collection[str]) -> dict[str, Verdict]:
        """By incident id."""
        return {
            row.incident_id: _verdict(row)
            for ids in in_batches(incident_ids)
            for row in self._connection.execute(_IN_ORDER.where(verdicts.c.incident_id.in_(ids)))
        }
