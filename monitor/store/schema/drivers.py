"""What each year showed of a loss, and the drivers named."""

from sqlalchemy import JSON, Boolean, Column, Date, Float, Integer, Table

from monitor.store.schema.columns import Text, UtcTime, incident_id, key, metadata, required, serial

revisits = Table(
    "revisits", metadata, incident_id(primary_key=True), key("year", Integer), required("glances", JSON)
)
"""Each pass tried in a year."""

driver_models = Table("driver_models", metadata, key("scorer"), required("card", JSON))

driver_scores = Table(
    "driver_scores",
    metadata,
    incident_id(primary_key=True),
    key("scorer"),
    key("glance"),
    required("year", Integer),
    Column("score", JSON),
    required("unread", Boolean),
)

readings = Table(
    "readings", metadata, incident_id(primary_key=True), Column("scorer", Text), required("readings", JSON)
)
"""What the driver rests on: the passes that counted when none was left to try, all read by one model."""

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
