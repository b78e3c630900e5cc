"""Incidents in order of rank, filtered, a page at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date

from sqlalchemy import ColumnElement, Connection, func, select

from alerts.incident import Incident
from alerts.vocabulary import Level, Severity, Status
from monitor.store.incidents import incident_of
from monitor.store.schema.alerting import assessments
from monitor.store.schema.incidents import incidents


@dataclass(frozen=True)
class Filters:
    """What is empty or unset lets everything through."""

    statuses: Collection[Status] = ()
    levels: Collection[Level] = ()
    severities: Collection[Severity] = ()
    drivers: Collection[str] = ()
    alerted: bool | None = None
    since: date | None = None
    until: date | None = None


@dataclass(frozen=True)
class Listed:
    incident: Incident
    level: Level | None
    severity: Severity | None
    alerted: bool
    areas: tuple[str, ...]


def _conditions(filters: Filters) -> Iterator[ColumnElement[bool]]:
    yield incidents.c.merged_into.is_(None)
    for column, wanted in (
        (incidents.c.status, filters.statuses),
        (incidents.c.driver, filters.drivers),
        (assessments.c.level, filters.levels),
        (assessments.c.severity, filters.severities),
    ):
        if wanted:
            yield column.in_(list(map(str, wanted)))
    if filters.alerted is not None:
        yield assessments.c.alerted == filters.alerted
    yield incidents.c.first_seen.between(filters.since or date.min, filters.until or date.max)


@dataclass(frozen=True)
class Listing:
    _connection: Connection

    def count(self, filters: Filters) -> int:
        query = select(func.count()).select_from(incidents.join(assessments)).where(*_conditions(filters))
        return self._connection.scalar(query) or 0

    def ranked(self, filters: Filters, limit: int | None = None, offset: int = 0) -> list[Listed]:
        query = select(incidents.join(assessments)).where(*_conditions(filters))
        query = query.order_by(assessments.c.priority.desc(), incidents.c.id).limit(limit).offset(offset)
        return [
            Listed(
                incident_of(row),
                row.level and Level(row.level),
                row.severity and Severity(row.severity),
                row.alerted,
                tuple(row.areas),
            )
            for row in self._connection.execute(query)
        ]
