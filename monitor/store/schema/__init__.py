"""The tables. Any change to them needs a migration; a test compares the two."""

from monitor.store.schema import alerting, deliveries, drivers, imagery, incidents, messaging, reports
from monitor.store.schema.columns import metadata

__all__ = ["alerting", "deliveries", "drivers", "imagery", "incidents", "messaging", "metadata", "reports"]
