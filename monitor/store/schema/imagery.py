"""Scenes, and the looks at them."""

from sqlalchemy import JSON, Boolean, Column, Date, Index, Integer, LargeBinary, Table

from monitor.store.schema.columns import Text, UtcTime, key, metadata, required

polls = Table(
    "polls",
    metadata,
    key("source"),
    key("area"),
    required("question"),
    Column("newest_scene_at", UtcTime),
    Column("succeeded_at", UtcTime),
    Column("problem", Text),
)

scenes = Table(
    "scenes",
    metadata,
    key("source"),
    key("name"),
    required("id", index=True),
    required("version"),
    required("acquired_at", UtcTime),
    required("body"),
)

set_aside = Table(
    "set_aside",
    metadata,
    key("source"),
    key("name"),
    required("cause"),
    required("tried_at", UtcTime),
    Column("failed_grid", JSON(none_as_null=True)),
)

coverage = Table(
    "coverage",
    metadata,
    key("source"),
    key("name"),
    key("cell"),
    required("day", Date),
    Index(None, "cell", "day"),
)

looks = Table(
    "looks",
    metadata,
    key("cell"),
    key("day", Date),
    required("id"),
    required("state"),
    required("scene_names", JSON),
    Column("model", Text),
    required("seen_px", Integer, server_default="0"),
    required("unanswered", Boolean),
    required("held", Boolean, server_default="0"),
    Column("evidence", LargeBinary),
    Column("fire_marks", LargeBinary),
    Column("fire_model", Text),
    required("alight_px", Integer, server_default="0"),
    Index(None, "state", "day"),
)

ledgers = Table("ledgers", metadata, key("cell"), required("through", Date), required("entries", LargeBinary))
