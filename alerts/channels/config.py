"""A `[[channels]]` section."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from alerts.sections import ConfigPath, Section
from alerts.vocabulary import Level, Severity

Language = Literal["en", "pt", "es", "fr", "id"]
SILENT_LEVELS = (Level.INCONCLUSIVE, Level.AUTHORISED)
_ONLY_FOR_PEOPLE = {"language", "map_url", "digest_hours_utc", "max_per_hour", "max_listed"}


class ChannelConfig(Section):
    name: str
    kind: Literal["webhook", "apprise"]
    url_file: ConfigPath | None = None
    secret_file: ConfigPath | None = None
    allow_unencrypted: bool = False
    timeout_s: float = Field(15, gt=0, le=300)

    areas: tuple[str, ...] | None = None
    zones: tuple[str, ...] | None = None
    levels: tuple[Level, ...] | None = None
    min_severity: Severity = Severity.LOW

    language: Language = "en"
    map_url: str = "geo:{latitude},{longitude}?q={latitude},{longitude}"
    digest_hours_utc: tuple[Annotated[int, Field(ge=0, le=23)], ...] = ()
    max_per_hour: int = Field(10, ge=1, le=3_600)
    max_listed: int = Field(10, ge=1, le=500)

    def variable(self, what: Literal["URL", "SECRET"]) -> str:
        """Where in the environment a secret is, if no file is named."""
        return f"CANOPYD_CHANNEL_{self.name.upper().replace('-', '_')}_{what}"

    @model_validator(mode="before")
    @classmethod
    def _holds_no_secret(cls, given: Any) -> Any:
        for key in ("url", "secret"):
            if isinstance(given, dict) and key in given:
                raise ValueError(
                    f"`{key}` does not belong here; put it in a file, and name that in `{key}_file`"
                )
        return given

    @field_validator("name")
    @classmethod
    def _fits_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", name):
            raise ValueError("use up to 40 small letters, digits and hyphens, as in park-rangers")
        return name

    @field_validator("areas", "zones", "levels")
    @classmethod
    def _can_match(cls, wanted: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if wanted == ():
            raise ValueError("an empty list matches nothing; fill it, or remove the key")
        return wanted

    @field_validator("levels")
    @classmethod
    def _raise_alerts(cls, levels: tuple[Level, ...] | None) -> tuple[Level, ...] | None:
        if silent := set(levels or ()).intersection(SILENT_LEVELS):
            raise ValueError(f"`{min(silent)}` raises no alert; remove it")
        return levels

    @field_validator("map_url")
    @classmethod
    def _names_the_place(cls, url: str) -> str:
        rest = url.replace("{latitude}", "").replace("{longitude}", "")
        if url and ("{latitude}" not in url or "{longitude}" not in url or re.search(r"[{}\s]", rest)):
            raise ValueError('write a link with {latitude} and {longitude} in it, or "" for none')
        return url

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        foreign = _ONLY_FOR_PEOPLE if self.kind == "webhook" else {"secret_file"}
        if unused := self.model_fields_set & foreign:
            raise ValueError(f"`{min(unused)}` does not apply to the kind {self.kind}; remove it")
        return self
