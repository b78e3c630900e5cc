"""What each year showed of a loss, and the drivers named."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from alerts.attribution import DriverRevision, YearSeen
from alerts.incident import Incident
from monitor.store.database import in_batches, upsert
from monitor.store.schema.drivers import driver_revisions, years


@dataclass(frozen=True)
class Drivers:
    _connection: Connection

    def revise(self, reasons: Iterable[tuple[Incident, str]], now: datetime) -> None:
        rows = [
            {
                "incident_id": incident.id,
                "driver": incident.driver,
                "confidence": incident.driver_confidence,
                "reason": reason,
                "revised_at": now,
            }
            for incident, reason in reasons
        ]
        if rows:
            self._connection.execute(insert(driver_revisions), rows)

    def revisions(self, incident_ids: Collection[str]) -> dict[str, list[DriverRevision]]:
        """By incident id, oldest first."""
        query, found = select(driver_revisions).order_by(driver_revisions.c.position), defaultdict(list)
        for ids in in_batches(incident_ids):
            for row in self._connection.execute(query.where(driver_revisions.c.incident_id.in_(ids))):
                found[row.incident_id].append(
                    DriverRevision(row.driver, row.confidence, row.reason, row.revised_at)
                )
        return found

    def replace_timelines(self, by_incident: Mapping[str, Sequence[YearSeen]]) -> None:
        for ids in in_batches(by_incident):
            self._connection.execute(delete(years).where(years.c.incident_id.in_(ids)))
        upsert(
            self._connection,
            years,
            [{"incident_id": id_, **vars(seen)} for id_, own in by_incident.items() for seen in own],
        )

    def timelines(self, incident_ids: Collection[str]) -> dict[str, list[YearSeen]]:
        """By incident id, in order. A year with no usable image is left out."""
        query, found = select(years).order_by(years.c.year), defaultdict(list)
        for ids in in_batches(incident_ids):
            for row in self._connection.execute(query.where(years.c.incident_id.in_(ids))):
                found[row.incident_id].append(YearSeen(row.year, row.day, tuple(row.scenes), *row[4:]))
        return found
