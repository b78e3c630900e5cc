"""What each channel has yet to be sent."""

from sqlalchemy import Boolean, Column, Index, Integer, Table

from monitor.store.schema.columns import Text, UtcTime, key, metadata, required, serial

routed_alerts = Table("routed_alerts", metadata, key("alert_id"), required("revision", Integer))
"""The highest revision that channels were offered. Repeats and stragglers stop here."""

channels = Table(
    "channels",
    metadata,
    key("name"),
    required("configured", Boolean),
    Column("warning", Text),
    Column("problem", Text),
    Column("failing_since", UtcTime),
    required("failures_in_a_row", Integer),
    Column("retry_at", UtcTime),
    Column("allowance_full_at", UtcTime),
    required("sent", Integer),
    required("failed", Integer),
    required("passed_over", Integer),
)

channel_knowledge = Table(
    "channel_knowledge", metadata, key("alert_id"), key("channel"), required("knowledge")
)

deliveries = Table(
    "deliveries",
    metadata,
    serial("position"),
    required("channel"),
    required("alert_id"),
    required("revision", Integer),
    required("event"),
    required("due_at", UtcTime),
    required("failures", Integer),
    required("try_at", UtcTime),
    Index(None, "alert_id", "channel", "revision", unique=True),
    Index(None, "channel", "failures", "position"),
)
"""A row goes once it is sent. `due_at` is when it was first to go, and `try_at` when it is next to."""
