"""Which alerts a channel is sent, and as what."""

import unicodedata
from dataclasses import dataclass
from enum import StrEnum

from alerts.channels.config import SILENT_LEVELS, ChannelConfig
from alerts.contract import Alert, AlertEvent, Finding
from alerts.vocabulary import Level, Severity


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
    # Once nothing matches, the channel still hears of its own zones rather than of other people's.
    raising = [finding for finding in alert.findings if finding.level not in SILENT_LEVELS]
    own = [finding for finding in raising if _in_zones(channel, finding)]
    findings = [f for f in own if _of_level(channel, f.level)] or own or raising
    findings.sort(key=lambda finding: level_rank(finding.level))
    level = findings[0].level if findings else alert.level
    return Item(event, wanted and knowledge is not Knowledge.STANDING, level, tuple(findings))


def matches(channel: ChannelConfig, event: AlertEvent) -> bool:
    """Whether the channel wants to hear of this, if it has heard nothing yet."""
    alert = event.data
    return (
        event.standing
        and (channel.areas is None or not set(channel.areas).isdisjoint(alert.areas))
        and severity_rank(alert.severity) >= severity_rank(channel.min_severity)
        and any(_of_level(channel, level) for level in _levels_in_zones(channel, alert))
    )


def _levels_in_zones(channel: ChannelConfig, alert: Alert) -> set[str]:
    levels: set[str] = {finding.level for finding in alert.findings if _in_zones(channel, finding)}
    return levels if channel.zones else levels | {alert.level}


def _in_zones(channel: ChannelConfig, finding: Finding) -> bool:
    known_as = {finding.zone_id, folded(finding.zone_name)}
    return channel.zones is None or any(
        zone in known_as or folded(zone) in known_as for zone in channel.zones
    )


def _of_level(channel: ChannelConfig, level: str) -> bool:
    if channel.levels:
        return level in channel.levels
    # A notice is for the holders of the land, so a channel has to ask for it, by zone or by level.
    return level not in SILENT_LEVELS and (level != Level.NOTICE or channel.zones is not None)


def folded(name: str) -> str:
    """Without the differences of case, spacing and Unicode form that a person would not mind."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def level_rank(level: str) -> int:
    """Gravest first; one that is new to this version comes last."""
    return next((rank for rank, known in enumerate(Level) if known == level), len(Level))


def severity_rank(severity: str) -> int:
    """Least first; one that is new to this version passes every threshold."""
    return next((rank for rank, known in enumerate(Severity) if known == severity), len(Severity))
