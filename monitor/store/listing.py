"""Incidents in order of rank, filtered, a page or a map's view at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date
from types import SimpleNamespace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Integer, Select, case, cast, func, or_, select

from alerts.case import Bounds
from alerts.incident import Incident
from alerts.viewport import halves
from alerts.vocabulary import Level, Severity, Status
from monitor.store.incidents import incident_of
from monitor.store.schema.alerting import alerts, assessments, findings
from monitor.store.schema.incidents import incidents

# An incident on both sides of the antimeridian is stored as spanning the globe.
_CROSSES = incidents.c.east - incidents.c.west > 180
_CROSSING_REACH_DEG = 1
_LONGITUDE = case((_CROSSES, 180.0), else_=(incidents.c.west + incidents.c.east) * 0.5)
_LATITUDE = (incidents.c.south + incidents.c.north) * 0.5
_BY_RANK = assessments.c.priority.desc(), assessments.c.incident_id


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
    has_verdict: bool | None = None
    bounds_deg: Bounds | None = None
    """It may cross the antimeridian."""
    text: str = ""
    """The start of an id, or part of the name of a zone with a finding."""


@dataclass(frozen=True)
class Listed:
    incident: Incident
    level: Level | None
    severity: Severity | None
    alerted: bool
    areas: tuple[str, ...]


@dataclass(frozen=True)
class Cluster:
    """The incidents in one square of a grid, at their mean place."""

    longitude: float
    latitude: float
    incidents: int
    alerts: int


def _conditions(filters: Filters) -> Iterator[ColumnElement[bool]]:
    # With IS NULL, SQLite would go through the index of aliases, which nearly every row matches.
    yield func.coalesce(incidents.c.merged_into, "") == ""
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
    if filters.has_verdict is not None:
        yield incidents.c.verdict.is_not(None) if filters.has_verdict else incidents.c.verdict.is_(None)
    if filters.since or filters.until:
        yield incidents.c.first_seen.between(filters.since or date.min, filters.until or date.max)
    if filters.bounds_deg:
        yield or_(*map(_touches, halves(filters.bounds_deg)))
    if text := filters.text:
        named = select(findings.c.incident_id).where(findings.c.zone_name.icontains(text, autoescape=True))
        yield incidents.c.id.startswith(text, autoescape=True) | incidents.c.id.in_(named)


def _touches(box: Bounds) -> ColumnElement[bool]:
    west, south, east, north = box
    near = (incidents.c.south <= north) & (incidents.c.north >= south)
    near &= (incidents.c.west <= east) & (incidents.c.east >= west)
    return near if max(-west, east) >= 180 - _CROSSING_REACH_DEG else near & ~_CROSSES


def _chosen(filters: Filters, *columns: Any) -> Select[*tuple[Any, ...]]:
    return select(*columns).select_from(incidents.join(assessments)).where(*_conditions(filters))


def _listed(row: Any) -> Listed:
    return Listed(
        incident_of(row),
        row.level and Level(row.level),
        row.severity and Severity(row.severity),
        bool(row.alerted),
        tuple(row.areas or ()),
    )


@dataclass(frozen=True)
class Listing:
    _connection: Connection

    def count(self, filters: Filters) -> int:
        return self._connection.scalar(_chosen(filters, func.count())) or 0

    def ranked(self, filters: Filters, limit: int | None = None, offset: int = 0) -> list[Listed]:
        # Walking the index of rank for the few that a place or a name lets through is slower than a scan.
        priority = (
            assessments.c.priority + 0 if filters.bounds_deg or filters.text else assessments.c.priority
        )
        # Only ids are sorted and skipped, since whole rows carry their outlines.
        page = _chosen(filters, incidents.c.id).correlate(None)
        if limit is not None or offset:
            page = page.order_by(priority.desc(), assessments.c.incident_id).limit(limit).offset(offset)
        query = select(incidents.join(assessments)).where(incidents.c.id.in_(page))
        rows = self._connection.execute(query.order_by(*_BY_RANK))
        # A row's own attributes are many times slower to read.
        names = list(rows.keys())
        return [_listed(SimpleNamespace(**dict(zip(names, row, strict=True)))) for row in rows]

    def clusters(self, filters: Filters, side_deg: float) -> list[Cluster]:
        """The grid is fixed to the globe, so that clusters stay put while a map is dragged."""
        column, row = (cast((along + 180) * (1 / side_deg), Integer) for along in (_LONGITUDE, _LATITUDE))
        query = _chosen(
            filters,
            func.avg(_LONGITUDE),
            func.avg(_LATITUDE),
            func.count(),
            func.count().filter(assessments.c.alerted),
            column.label("grid_column"),
            row.label("grid_row"),
        )
        rows = self._connection.execute(query.group_by("grid_column", "grid_row"))
        return [Cluster(*tuple(found)[:4]) for found in rows]

    def drivers(self) -> list[str]:
        """Those that any incident has."""
        return sorted(self._connection.scalars(select(incidents.c.driver).distinct()))

    def current(self, incident_id: str) -> Listed | None:
        """The incident with this id, or the one that it has merged into."""
        query = select(incidents.outerjoin(assessments)).where(incidents.c.id == incident_id)
        if (row := self._connection.execute(query).first()) is None:
            return None
        return self.current(row.merged_into) if row.merged_into else _listed(row)

    def aliases(self, incident_id: str) -> list[str]:
        query = select(incidents.c.id).where(incidents.c.merged_into == incident_id)
        return sorted(self._connection.scalars(query))

    def alert_lines(self, incident_ids: Collection[str]) -> list[str]:
        """Every revision of their alerts as it was published, oldest first."""
        query = select(alerts.c.event).where(alerts.c.incident_id.in_(incident_ids))
        return list(self._connection.scalars(query.order_by(alerts.c.published_at, *alerts.primary_key)))
