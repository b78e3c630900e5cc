"""Incidents, what they are made of, and verdicts on them."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
)

from monitor.store.schema.columns import Text, UtcTime, incident_id, key, metadata, required, serial

incidents = Table(
    "incidents",
    metadata,
    key("id"),
    required("status"),
    required("area_ha", Float),
    required("first_seen", Date),
    Column("confirmed_on", Date),
    required("driver"),
    required("driver_confidence", Float),
    required("activity"),
    required("driver_grounds", JSON),
    Column("last_grown", Date),
    required("historic", Boolean),
    required("scenes", JSON),
    required("models", JSON),
    required("feeds", JSON),
    required("vouched", Boolean),
    required("burn_severity_ha", JSON),
    Column("verdict", Text),
    Column("merged_into", Text, ForeignKey("incidents.id"), index=True),
    *(required(name, Float) for name in ("west", "south", "east", "north")),
    required("outline", LargeBinary),
    Column("new_outline", LargeBinary),
    Column("sure_outline", LargeBinary),
    # The map reads only this.
    Index(
        "ix_incidents_on_map",
        *("south", "north", "west", "east"),
        *("status", "driver", "first_seen", "verdict", "merged_into", "id"),
    ),
)

patches = Table(
    "patches",
    metadata,
    key("id"),
    required("cell", index=True),
    incident_id(index=True),
    required("kind", Integer),
    required("first_day", Date),
    required("last_day", Date),
    required("sightings", JSON),
    Column("confirmed_day", Date),
    required("vouched", Boolean),
    required("new", Boolean),
    required("feeds", JSON),
    required("burn_probability", Float),
    required("severity_px", JSON),
    required("pixels", LargeBinary),
    required("days", LargeBinary),
    required("outline", LargeBinary),
)

observations = Table(
    "observations",
    metadata,
    incident_id(primary_key=True),
    key("day", Date),
    key("cell"),
    required("lost_ha", Float),
    required("standing_ha", Float),
    required("unseen_ha", Float),
)

verdicts = Table(
    "verdicts",
    metadata,
    serial("position"),
    incident_id(nullable=False, index=True),
    required("outcome"),
    required("outline", LargeBinary),
    required("first_seen", Date),
    required("visited_on", Date),
    required("kinds", JSON),
    Column("driver", Text),
    Column("note", Text),
    Column("reporter", Text),
    required("recorded_at", UtcTime),
)

verdict_cells = Table(
    "verdict_cells",
    metadata,
    key("cell"),
    Column("verdict", BigInteger, ForeignKey("verdicts.position"), primary_key=True),
)
