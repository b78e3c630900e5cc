"""Faults that a user can fix. Each message names the thing at fault, the cause and the cure."""


class AlertsError(Exception):
    pass


class LayerError(AlertsError):
    """A file cannot be read as polygons."""


class AccessError(AlertsError):
    """Kafka cannot be reached with the given settings."""


class RulesError(AlertsError):
    """A file cannot be read as tenure rules."""
