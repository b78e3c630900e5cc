"""A `[[channels]]` section."""

from alerts.sections import Section


class ChannelConfig(Section):
    name: str
