"""The zones and rules in force. Every process judges and draws from these, not from its own files."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

import shapely
from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, delete, exists, insert, select, update

from alerts.contract import AlertEvent
from alerts.tenure import Zone, ZoneKind
from alerts.terms import Terms
from monitor.store.database import in_batches, upsert
from monitor.store.schema.alerting import cited_zones, tenure_layers, zones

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
        return _zones(rows, edition.version)

    def keep_cited(self, events: Iterable[AlertEvent]) -> None:
        """To be called while the zones that these name are still in force."""
        is_kept = exists().where(cited_zones.c.layer == zones.c.layer, cited_zones.c.id == zones.c.id)
        for layer, ids in _citations(events):
            new = select(zones).where(zones.c.layer == layer, zones.c.id.in_(ids), ~is_kept)
            self._connection.execute(insert(cited_zones).from_select(zones.c.keys(), new))

    def cited_by(self, events: Iterable[AlertEvent]) -> list[Zone]:
        """As they were then. They have no `layer_version`, since a zone can outlast many."""
        own = cited_zones.c
        queries = (
            select(cited_zones).where(own.layer == layer, own.id.in_(ids)).order_by(own.id)
            for layer, ids in _citations(events)
        )
        return _zones([row for query in queries for row in self._connection.execute(query)], "")


def _citations(events: Iterable[AlertEvent]) -> list[tuple[str, Sequence[str]]]:
    """Layers, each with a batch of ids."""
    cited = {(finding.layer, finding.zone_id) for event in events for finding in event.data.findings}
    return [
        (layer, ids)
        for layer in sorted({layer for layer, _ in cited})
        for ids in in_batches(sorted(id_ for own, id_ in cited if own == layer))
    ]


def _zones(rows: Sequence[Row[*tuple[Any, ...]]], version: str) -> list[Zone]:
    terms = {text: _TERMS.validate_json(text) for text in {row.terms for row in rows}}
    return [
        Zone(row.id, ZoneKind(row.kind), row.name, outline, row.layer, version, terms[row.terms])
        for row, outline in zip(rows, shapely.from_wkb([row.outline for row in rows]), strict=True)
    ]
