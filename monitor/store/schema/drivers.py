"""What each year showed of a loss, and the drivers named."""

from sqlalchemy import JSON, Column, Date, Float, Integer, Table

from monitor.store.schema.columns import Text, UtcTime, incident_id, key, metadata, required, serial

revisits = Table(
    "revisits",
    metadata,
    incident_id(primary_key=True),
    key("year", Integer),
    required("glances", JSON),
    Column("reading", JSON(none_as_null=True)),
    Column("model", Text),
)
"""Each pass tried in a year, and what the year says once none is left to try."""

driver_models = Table("driver_models", metadata, key("version"), required("card", JSON))

driver_scores = Table(
    "driver_scores",
    metadata,
    incident_id(primary_key=True),
    key("year", Integer),
    key("model"),
    required("glance"),
    Column("score", JSON),
)

years = Table(
    "years",
    metadata,
    incident_id(primary_key=True),
    key("year", Integer),
    required("day", Date),
    required("scenes", JSON),
    required("cloud_percent", Integer),
    required("regrowth_percent", Integer),
    required("driver"),
    required("confidence", Float),
    required("evidence"),
)

driver_revisions = Table(
    "driver_revisions",
    metadata,
    serial("position"),
    incident_id(nullable=False, index=True),
    required("driver"),
    required("confidence", Float),
    required("reason"),
    required("revised_at", UtcTime),
)
