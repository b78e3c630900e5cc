"""The `[web]` section."""

from alerts.sections import Section


class WebConfig(Section):
    host: str = "127.0.0.1"
