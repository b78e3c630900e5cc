"""What caused a loss, why canopyd thinks so, and how that has changed."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field


class Basis(StrEnum):
    MODEL = "model"
    RULE = "rule"
    FEED = "feed"
    FIELD = "field"
    NONE = "none"


class Grounds(BaseModel):
    """Why the driver was named."""

    model_config = ConfigDict(frozen=True, extra="allow", json_schema_serialization_defaults_required=True)

    basis: Basis | str = Field(Basis.NONE, union_mode="left_to_right")
    checked: bool = Field(False, description="Whether answers of this kind were checked on real labels.")
    evidence: str = Field("No clear look yet.", description="For a person to read.")
    candidates: dict[str, float] = Field({}, description="The likeliest drivers, with their probabilities.")
    year: int = Field(0, description="The year after the loss that told most; 0 is the first clear look.")
    model: str | None = Field(None, description="The version of the model that gave it.")


NO_GROUNDS = Grounds()


@dataclass(frozen=True)
class YearSeen:
    """The look that stands for one year after a loss. Year 0 is the first clear look."""

    year: int
    day: date
    scenes: tuple[str, ...]
    cloud_percent: int
    regrowth_percent: int
    """The share of the loss that is as green as forest again."""
    driver: str
    confidence: float
    evidence: str
    """These three are the answer from the years up to this one."""


@dataclass(frozen=True)
class DriverRevision:
    driver: str
    confidence: float
    reason: str
    revised_at: datetime
