"""The `[web]` section."""

import re
from ipaddress import ip_address
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from alerts.sections import ConfigPath, Section

_TILE_URL = r"https?://(\{s\}\.)?([\w.-]+|\[[0-9a-f:]+\])(:\d+)?/\S*"


class WebConfig(Section):
    enabled: bool = True
    host: str = "127.0.0.1"
    port: int = Field(8464, ge=0, le=65_535)
    read_token_file: ConfigPath | None = None
    write_token_file: ConfigPath | None = None
    tls_cert_file: ConfigPath | None = None
    tls_key_file: ConfigPath | None = None
    tile_url: str | None = None
    tile_credit: str = ""

    @field_validator("host")
    @classmethod
    def _is_an_address(cls, host: str) -> str:
        try:
            return str(ip_address("127.0.0.1" if host == "localhost" else host))
        except ValueError:
            raise ValueError(
                "write an IP address: 127.0.0.1 for this machine alone, 0.0.0.0 for all"
            ) from None

    @field_validator("tile_url")
    @classmethod
    def _is_a_tile_template(cls, url: str | None) -> str | None:
        if url is not None and not (re.fullmatch(_TILE_URL, url, re.ASCII) and "{z}" in url and "{x}" in url):
            raise ValueError("write it as https://HOST/{z}/{x}/{y}.png")
        return url

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("`tls_key_file` needs a `tls_cert_file`")
        return self

    @property
    def tile_origin(self) -> str:
        """As a content security policy names it; empty without tiles."""
        parts = urlsplit(self.tile_url or "")
        return f"{parts.scheme}://{parts.netloc.replace('{s}', '*')}" if self.tile_url else ""
