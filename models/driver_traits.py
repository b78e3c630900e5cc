"""What a driver model's manifest says beyond any other's: what it sees, and how far to trust it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

CLASS_PATTERN = r"^[a-z][a-z0-9_]*$"

Activity = Literal[
    "fire",
    "clearing",
    "logging",
    "plantation",
    "smallholding",
    "mining",
    "infrastructure",
    "natural",
    "unknown",
]
"""All that tenure rules know of a driver, so that a model may bring any classes."""
Fusion = Literal["average", "highest_logit"]
Scope = Literal["anywhere", "humid_tropics"]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class PictureFormat(_Part):
    """The square that a network sees, and how surface reflectance becomes its values of 0 to 1."""

    side_px: int = Field(160, ge=8, le=1024)
    pixel_m: float = Field(10, ge=1, le=100)
    white: float = Field(1, gt=0, description="The reflectance that becomes 1.")
    gamma: float = Field(1, gt=0)
    haze: dict[str, float] = Field({}, description="Reflectance to add, by band, to mimic the atmosphere.")
    per_chip: bool = Field(False, description="Take each band against its own median and spread.")


class DriverTraits(_Part):
    picture: PictureFormat
    context: dict[str, float] = Field({}, description="The features in order, with values to impute.")
    activities: dict[str, Activity]
    groups: dict[str, str] = {}
    checked: tuple[str, ...] = ()
    temperature: float = Field(1, gt=0)
    min_confidence: float = Field(0.5, ge=0, le=1)
    max_novelty: float
    fusion: Fusion = "average"
    first_year: int = Field(0, ge=0, description="Year 0 is the first clear look after the loss.")
    scope: Scope = "anywhere"
    caveat: str = ""
