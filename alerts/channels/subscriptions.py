"""Which alerts a channel is sent, and as what."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from alerts.attribution import NO_GROUNDS
from alerts.channels.config import SILENT_LEVELS, ChannelConfig
from alerts.contract import Alert, AlertEvent, Closure, EventType, Finding
from alerts.vocabulary import Activity, Driver, Level, Severity

# What a channel learns of an alert that has become other people's business.
_OUT_OF_SCOPE = {
    "closure": Closure.OUT_OF_SCOPE,
    "summary": "Closed for this channel: it is no longer of a level, or in a place, that it follows.",
    "findings": (),
    "geometry": {"type": "MultiPolygon", "coordinates": []},
    "driver": Driver.UNKNOWN,
    "driver_confidence": 0.0,
    "driver_grounds": NO_GROUNDS,
    "activity": Activity.UNKNOWN,
    "merged_into": None,
}


class Knowledge(StrEnum):
    """What a channel knows of an alert."""

    NONE = "none"
    MAYBE = "maybe"
    """Sending failed or was cut short, which does not prove that nothing arrived."""
    STANDING = "standing"
    CLOSED = "closed"

    @property
    def owed_the_rest(self) -> bool:
        return self in (Knowledge.MAYBE, Knowledge.STANDING)


@dataclass(frozen=True)
class Item:
    """An event, as it concerns one channel."""

    event: AlertEvent
    news: bool
    level: str
    findings: tuple[Finding, ...]
    """Gravest first."""


def item_for(channel: ChannelConfig, event: AlertEvent, knowledge: Knowledge) -> Item | None:
    """None if the channel is not to hear of it."""
    alert, wanted = event.data, matches(channel, event)
    if not wanted and not knowledge.owed_the_rest:
        return None
    if not _in_scope(channel, alert):
        closing = {"type": EventType.RETRACTED, "data": alert.model_copy(update=_OUT_OF_SCOPE)}
        return Item(event.model_copy(update=closing), False, alert.level, ())
    findings = tuple(f for f in alert.findings if _in_zones(channel, f) and _of_level(channel, f.level))
    level = findings[0].level if findings else alert.level
    return Item(event, wanted and knowledge is not Knowledge.STANDING, level, findings)


def matches(channel: ChannelConfig, event: AlertEvent) -> bool:
    """Whether the channel wants to hear of this, if it has heard nothing yet."""
    is_severe = severity_rank(event.data.severity) >= severity_rank(channel.min_severity)
    return event.standing and is_severe and _in_scope(channel, event.data)


def _in_scope(channel: ChannelConfig, alert: Alert) -> bool:
    """Severity has no say: an alert that has only become less severe is still true, and is followed on."""
    in_areas = channel.areas is None or not set(channel.areas).isdisjoint(alert.areas)
    return in_areas and any(_of_level(channel, level) for level in _levels_in_zones(channel, alert))


def _levels_in_zones(channel: ChannelConfig, alert: Alert) -> set[str]:
    levels: set[str] = {finding.level for finding in alert.findings if _in_zones(channel, finding)}
    return levels if channel.zones else levels | {alert.level}


def _in_zones(channel: ChannelConfig, finding: Finding) -> bool:
    if channel.zones is None:
        return True
    return len(zones_unmet(channel, (finding.zone_id, finding.zone_name))) < len(channel.zones)


def zones_unmet(channel: ChannelConfig, names: Iterable[str]) -> list[str]:
    """Those of its `zones` that are none of these names or ids."""
    # This brings pandas, which a run whose channels name no zones is spared.
    from alerts.layer_text import folded

    known = set(map(folded, names))
    return [zone for zone in channel.zones or () if folded(zone) not in known]


def _of_level(channel: ChannelConfig, level: str) -> bool:
    if channel.levels:
        return level in channel.levels
    # A notice is for the holders of the land, so a channel has to ask for it, by zone or by level.
    return level not in SILENT_LEVELS and (level != Level.NOTICE or channel.zones is not None)


def severity_rank(severity: str) -> int:
    """Least first; one that is new to this version passes every threshold."""
    return next((rank for rank, known in enumerate(Severity) if known == severity), len(Severity))
