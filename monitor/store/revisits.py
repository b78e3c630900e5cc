"""The passes tried in each year after a loss, and each model's scores of the best."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, Table, select

from models.driver_model import DriverCard, DriverScore
from monitor.store.database import in_batches, upsert
from monitor.store.schema.drivers import driver_models, driver_scores, revisits
from monitor.years import Glance, Reading

_GLANCES, _READING = TypeAdapter(dict[str, Glance]), TypeAdapter[Reading | None](Reading | None)


@dataclass(frozen=True)
class YearRecord:
    glances: dict[str, Glance] = field(default_factory=dict)
    reading: Reading | None = None
    model: str | None = None
    """The one that the reading is by."""


@dataclass(frozen=True)
class Scored:
    glance: str
    score: DriverScore | None


@dataclass(frozen=True)
class Revisits:
    _connection: Connection

    def _rows(self, table: Table, incident_ids: Collection[str], *columns: str) -> Iterator[Row[Any]]:
        query = select(*table.c["incident_id", "year", *columns]).order_by(table.c.year)
        for ids in in_batches(incident_ids):
            yield from self._connection.execute(query.where(table.c.incident_id.in_(ids))).all()

    def records(self, incident_ids: Collection[str]) -> dict[str, dict[int, YearRecord]]:
        """By incident id and year."""
        found: dict[str, dict[int, YearRecord]] = defaultdict(dict)
        for row in self._rows(revisits, incident_ids, "glances", "reading", "model"):
            found[row.incident_id][row.year] = YearRecord(
                _GLANCES.validate_python(row.glances), _READING.validate_python(row.reading), row.model
            )
        return found

    def save(self, records: Mapping[tuple[str, int], YearRecord]) -> None:
        rows = [
            {
                "incident_id": id_,
                "year": year,
                "glances": _GLANCES.dump_python(record.glances, mode="json"),
                "reading": _READING.dump_python(record.reading, mode="json"),
                "model": record.model,
            }
            for (id_, year), record in records.items()
        ]
        upsert(self._connection, revisits, rows)

    def readings(self, incident_ids: Collection[str]) -> dict[str, tuple[list[Reading], DriverCard | None]]:
        """By incident id, in order of year, with the model that scored them."""
        found, versions = defaultdict(list), {}
        for row in self._rows(revisits, incident_ids, "reading", "model"):
            if reading := _READING.validate_python(row.reading):
                found[row.incident_id].append(reading)
                versions[row.incident_id] = row.model
        query = select(driver_models).where(driver_models.c.version.in_(set(versions.values())))
        cards = (
            {row.version: DriverCard(**row.card) for row in self._connection.execute(query)} if found else {}
        )
        return {id_: (own, cards.get(versions[id_])) for id_, own in found.items()}

    def scores(self, incident_ids: Collection[str]) -> dict[tuple[str, int], dict[str, Scored]]:
        """By incident id and year, and then by model."""
        found: dict[tuple[str, int], dict[str, Scored]] = defaultdict(dict)
        for row in self._rows(driver_scores, incident_ids, "model", "glance", "score"):
            found[row.incident_id, row.year][row.model] = Scored(
                row.glance, row.score and DriverScore(**row.score)
            )
        return found

    def add_scores(self, card: DriverCard, scores: Mapping[tuple[str, int], Scored]) -> None:
        upsert(self._connection, driver_models, [{"version": card.version, "card": card.model_dump()}])
        rows = [
            {
                "incident_id": id_,
                "year": year,
                "model": card.version,
                "glance": each.glance,
                "score": each.score and each.score.model_dump(),
            }
            for (id_, year), each in scores.items()
        ]
        upsert(self._connection, driver_scores, rows)
