"""Incidents, with their observations."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import shapely
from sqlalchemy import Connection, bindparam, func, select, true, update

from alerts.attribution import Grounds
from alerts.incident import Incident, Observation
from alerts.vocabulary import Activity, Outcome, Status
from monitor.cells import Cell
from monitor.store.database import in_batches, upsert
from monitor.store.schema.incidents import incidents, observations

_OUTLINES = ("outline", "new_outline", "sure_outline")
_BOUNDS = ("west", "south", "east", "north")
_FIELDS = [field.name for field in fields(Incident)]


def incident_of(row: Any) -> Incident:
    """From a row that has the columns of `incidents`."""
    typed = {
        "status": Status(row.status),
        "activity": Activity(row.activity),
        "driver_grounds": Grounds.model_validate(row.driver_grounds),
        "verdict": row.verdict and Outcome(row.verdict),
        **dict(zip(_OUTLINES, shapely.from_wkb([getattr(row, name) for name in _OUTLINES]), strict=True)),
        "scenes": tuple(row.scenes),
        "models": tuple(row.models),
        "feeds": tuple(row.feeds),
    }
    return Incident(**{name: getattr(row, name) for name in _FIELDS} | typed)


@dataclass(frozen=True)
class Incidents:
    _connection: Connection

    def with_ids(self, incident_ids: Collection[str]) -> dict[str, Incident]:
        return {
            row.id: incident_of(row)
            for ids in in_batches(incident_ids)
            for row in self._connection.execute(select(incidents).where(incidents.c.id.in_(ids)))
        }

    def all(self) -> list[Incident]:
        """Without the aliases that merging left."""
        query = select(incidents).where(incidents.c.merged_into.is_(None))
        return [
            incident_of(row)
            for row in self._connection.execute(query.order_by(incidents.c.first_seen, incidents.c.id))
        ]

    def totals(self, *, only_historic: bool = False) -> dict[Status, tuple[int, float]]:
        """The number and the hectares of each status."""
        query = select(incidents.c.status, func.count(), func.sum(incidents.c.area_ha)).where(
            incidents.c.merged_into.is_(None), incidents.c.historic if only_historic else true()
        )
        found = {
            row[0]: (row[1], row[2]) for row in self._connection.execute(query.group_by(incidents.c.status))
        }
        return {status: found.get(status, (0, 0.0)) for status in Status}

    def count_by_status(self) -> dict[str, int]:
        return {str(status): count for status, (count, _) in self.totals().items()}

    def save(self, changed: Sequence[Incident]) -> None:
        """An incident has to come before its aliases."""
        outlines = shapely.to_wkb([[getattr(incident, name) for name in _OUTLINES] for incident in changed])
        bounds = shapely.bounds([incident.outline for incident in changed]).tolist()
        rows = [
            vars(incident)
            | dict(zip((*_OUTLINES, *_BOUNDS), (*own, *edges), strict=True))
            | {"driver_grounds": incident.driver_grounds.model_dump()}
            for incident, own, edges in zip(changed, outlines, bounds, strict=True)
        ]
        upsert(self._connection, incidents, rows)
        if merges := [{"alias": i.id, "merged_into": i.merged_into} for i in changed if i.merged_into]:
            aliases = incidents.c.merged_into == bindparam("alias")
            self._connection.execute(update(incidents).where(aliases), merges)

    def observe(self, cell: Cell, seen: Iterable[tuple[str, Observation]]) -> None:
        """Record, by incident id, what a pass showed of its part in one cell."""
        rows = [{"incident_id": id_, "cell": str(cell), **vars(observation)} for id_, observation in seen]
        upsert(self._connection, observations, rows)

    def observations(self, incident_ids: Collection[str]) -> dict[str, list[Observation]]:
        """By incident id, in order of day."""
        keys = observations.c.incident_id, observations.c.day
        totals = (func.sum(observations.c[name]) for name in ("lost_ha", "standing_ha", "unseen_ha"))
        query, found = select(*keys, *totals).group_by(*keys).order_by(*keys), defaultdict(list)
        for ids in in_batches(incident_ids):
            for row in self._connection.execute(query.where(observations.c.incident_id.in_(ids))):
                found[row[0]].append(Observation(*row[1:]))
        return found
