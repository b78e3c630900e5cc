"""The fixed words that describe an incident. They import nothing, so that `--help` is quick."""

from enum import StrEnum


class Status(StrEnum):
    PROVISIONAL = "provisional"
    CONFIRMED = "confirmed"
    RETRACTED = "retracted"


class Activity(StrEnum):
    """What tenure rules know of a driver. Every class of every model maps to one of these."""

    FIRE = "fire"
    CLEARING = "clearing"
    """Trees were felled, for a purpose that is not known."""
    LOGGING = "logging"
    PLANTATION = "plantation"
    SMALLHOLDING = "smallholding"
    MINING = "mining"
    INFRASTRUCTURE = "infrastructure"
    NATURAL = "natural"
    UNKNOWN = "unknown"


class Driver(StrEnum):
    """Those that canopyd's rules and field verdicts can name. A model may bring others."""

    FIRE = "fire"
    MECHANICAL_CLEARING = "mechanical_clearing"
    SLASH_AND_BURN = "slash_and_burn"
    ROAD = "road"
    MINING = "mining"
    FLOODING = "flooding"
    LOGGING = "logging"
    PLANTATION = "plantation"
    SMALLHOLDER_AGRICULTURE = "smallholder_agriculture"
    GRASSLAND_SHRUBLAND = "grassland_shrubland"
    WIND_OR_LANDSLIDE = "wind_or_landslide"
    UNKNOWN = "unknown"

    @property
    def activity(self) -> Activity:
        return _ACTIVITIES[self]


_ACTIVITIES = {
    Driver.FIRE: Activity.FIRE,
    Driver.MECHANICAL_CLEARING: Activity.CLEARING,
    Driver.SLASH_AND_BURN: Activity.CLEARING,
    Driver.ROAD: Activity.INFRASTRUCTURE,
    Driver.MINING: Activity.MINING,
    Driver.FLOODING: Activity.NATURAL,
    Driver.LOGGING: Activity.LOGGING,
    Driver.PLANTATION: Activity.PLANTATION,
    Driver.SMALLHOLDER_AGRICULTURE: Activity.SMALLHOLDING,
    Driver.GRASSLAND_SHRUBLAND: Activity.CLEARING,
    Driver.WIND_OR_LANDSLIDE: Activity.NATURAL,
    Driver.UNKNOWN: Activity.UNKNOWN,
}


class Level(StrEnum):
    """What a finding amounts to, gravest first. The first four raise an alert."""

    VIOLATION = "violation"
    """Suspected, never proved."""
    FIRE = "fire"
    NOTICE = "notice"
    """For the holders of the land. It accuses nobody."""
    WARNING = "warning"
    INCONCLUSIVE = "inconclusive"
    AUTHORISED = "authorised"


GRAVITY: dict[str, int] = {level: number for number, level in enumerate(Level)}
"""For sorting: the gravest has the lowest number."""


class Severity(StrEnum):
    """Least first."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"


class Outcome(StrEnum):
    """Of a visit."""

    CONFIRMED = "confirmed"
    STANDING = "standing"
    NOT_FOREST = "not_forest"
