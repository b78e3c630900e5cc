"""What each year showed of a loss, and the drivers named."""

from sqlalchemy import JSON, Date, Float, Integer, Table

from monitor.store.schema.columns import UtcTime, incident_id, key, metadata, required, serial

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
