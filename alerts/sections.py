"""What every section of the config has in common."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True, allow_inf_nan=False)


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context or "", path.expanduser())


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
"""A relative path starts from the folder that is given as the validation's context."""
