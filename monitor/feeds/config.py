"""The `[[feeds]]` sections of the config."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, model_validator

from alerts.hosts import is_loopback
from alerts.sections import ConfigPath
from monitor.detections import FEED_NAME
from monitor.feed_options import DateOrder, Encoding, FeedKind

_ONLY_FOR = {
    "key_file": ("gfw", "firms"),
    "origin": ("gfw",),
    "products": ("firms",),
    "region": ("firms",),
    "url": ("gfw", "glad", "deter", "firms"),
    **dict.fromkeys(("folder", "encoding", "date_order", "forest_mask"), ("folder",)),
}
_POLL_MINUTES = {FeedKind.FOLDER: 1, FeedKind.FIRMS: 30}


class FeedConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    kind: FeedKind
    name: str = Field(default_factory=lambda given: str(given.get("kind")), pattern=FEED_NAME)
    areas: tuple[str, ...] | None = Field(None, min_length=1)
    poll_minutes: float = Field(
        default_factory=lambda given: _POLL_MINUTES.get(given.get("kind", ""), 240), gt=0, le=10_080
    )
    url: HttpUrl | None = None
    key_file: ConfigPath | None = None
    origin: HttpUrl | None = None
    products: tuple[str, ...] | None = Field(None, min_length=1)
    region: str = Field("Global", pattern=r"^\w+$")
    folder: ConfigPath | None = None
    encoding: Encoding | None = None
    date_order: DateOrder | None = None
    forest_mask: ConfigPath | None = None

    def serves(self, area_name: str) -> bool:
        return self.areas is None or area_name in self.areas

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        for key in sorted(self.model_fields_set & _ONLY_FOR.keys()):
            if not self.kind.startswith(_ONLY_FOR[key]):
                raise ValueError(f"`{key}` means nothing for a feed of kind {self.kind}; remove it")
        may_have_key = self.kind.startswith(_ONLY_FOR["key_file"])
        if may_have_key and self.url and self.url.scheme != "https" and not is_loopback(self.url.host or ""):
            raise ValueError(f"its key would go to {self.url.host} unencrypted; use https")
        if self.kind is FeedKind.FOLDER and not self.folder:
            raise ValueError("name its `folder`")
        return self
