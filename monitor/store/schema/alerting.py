"""What the tenure rules made of each incident, and the alerts published."""

from sqlalchemy import JSON, Boolean, Column, Date, Float, Integer, Table

from monitor.store.schema.columns import Text, UtcTime, incident_id, key, metadata, required

findings = Table(
    "findings",
    metadata,
    incident_id(primary_key=True),
    key("rule"),
    key("zone_id"),
    required("level"),
    required("detail"),
    Column("valid_from", Date),
    Column("valid_until", Date),
    required("zone_name"),
    required("zone_kind"),
    required("overlap_ha", Float),
    required("layer"),
    required("layer_version"),
)

assessments = Table(
    "assessments",
    metadata,
    incident_id(primary_key=True),
    Column("level", Text),
    Column("severity", Text),
    required("priority", Float, index=True),
    required("alerted", Boolean),
    required("areas", JSON),
)
"""One row for each incident. A higher `priority` ranks first; `level` is that of its gravest finding."""

alerts = Table(
    "alerts",
    metadata,
    incident_id(primary_key=True),
    key("revision", Integer),
    required("type"),
    required("event"),
    required("published_at", UtcTime, index=True),
)
