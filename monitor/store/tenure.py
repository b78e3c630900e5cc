"""The zones and rules in force. Every process judges and draws from these, not from its own files."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime

import shapely
from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, insert, select, update

from alerts.tenure import Zone, ZoneKind
from alerts.terms import Terms
from monitor.store.database import upsert
from monitor.store.schema.alerting import tenure_layers, zones

_TERMS = TypeAdapter(Terms)


@dataclass(frozen=True)
class Edition:
    """The state of a layer that is in force."""

    name: str
    settings: str
    """A digest of its section of the config."""
    selection: str
    """A digest of those settings that choose its zones."""
    version: str
    accepted_at: datetime
    origin: str
    """The machine and the path that it was read from."""
    changed_at_s: float
    """When its file last changed there."""
    zones: int
    area_ha: float
    watched_zones: int
    watched: str
    """A digest of the ground that `watched_zones` touch."""
    dates: int
    """The starts and ends that are known."""
    empty_shapes: int
    roles: list[str]
    """What its fields give: start, end, phase and so on."""
    guesses: list[str]
    """The fields that no setting names, each with its role."""
    notices: list[str] = field(default_factory=list)
    held: str | None = None
    """Why what the file holds now is not in force."""
    held_key: str | None = None
    """Of the candidate that was held, if the file could be read."""


@dataclass(frozen=True)
class TenureRecords:
    _connection: Connection

    def editions(self) -> dict[str, Edition]:
        query = select(*(tenure_layers.c[each.name] for each in fields(Edition))).order_by(
            tenure_layers.c.name
        )
        return {row.name: Edition(*row) for row in self._connection.execute(query)}

    def save(self, edition: Edition) -> None:
        upsert(self._connection, tenure_layers, [vars(edition)])

    def replace_zones(self, layer: str, new: Sequence[Zone]) -> None:
        self._connection.execute(delete(zones).where(zones.c.layer == layer))
        distinct = list({zone.id: zone for zone in new}.values())
        rows = [
            {"layer": layer, "id": z.id, "kind": z.kind, "name": z.name, "outline": outline}
            | {"terms": _TERMS.dump_json(z.terms).decode()}
            for z, outline in zip(distinct, shapely.to_wkb([z.outline for z in distinct]), strict=True)
        ]
        self._connection.execute(insert(zones), rows)

    def hold(self, layer: str, reason: str, key: str | None) -> None:
        self._connection.execute(
            update(tenure_layers).where(tenure_layers.c.name == layer).values(held=reason, held_key=key)
        )

    def keep_only(self, layers: Collection[str]) -> None:
        self._connection.execute(delete(zones).where(zones.c.layer.not_in(layers)))
        self._connection.execute(delete(tenure_layers).where(tenure_layers.c.name.not_in(layers)))

    def zones_of(self, edition: Edition) -> list[Zone]:
        rows = self._connection.execute(select(zones).where(zones.c.layer == edition.name)).all()
        terms = {text: _TERMS.validate_json(text) for text in {row.terms for row in rows}}
        return [
            Zone(row.id, ZoneKind(row.kind), row.name, outline, row.layer, edition.version, terms[row.terms])
            for row, outline in zip(rows, shapely.from_wkb([row.outline for row in rows]), strict=True)
        ]
