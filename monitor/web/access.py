"""Who may read and write, and which requests are refused before anything is done for them."""

import hashlib
import hmac
import re
import traceback
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Self

import structlog
from pydantic import SecretStr
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from alerts.hosts import is_loopback
from monitor.errors import ConfigError
from monitor.keys import read_key
from monitor.web.config import WebConfig

log = structlog.get_logger()

READ_TOKEN_VARIABLE = "CANOPYD_WEB_READ_TOKEN"
WRITE_TOKEN_VARIABLE = "CANOPYD_WEB_WRITE_TOKEN"
MIN_TOKEN_CHARACTERS = 20
MAX_URL_BYTES = 4_096
MAX_HEADER_BYTES = 16_384
MAX_BODY_BYTES = 16_384

_MAKE_A_TOKEN = "`openssl rand -hex 24` makes one"
_SET_A_TOKEN = f"set `web.read_token_file` or `web.write_token_file`, or {READ_TOKEN_VARIABLE}"
_PORT = re.compile(r":\d+$")
_PROXY_HEADERS = ("forwarded", "x-forwarded-", "x-real-ip", "via", "cf-connecting-ip", "x-envoy-")


class Right(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


@dataclass(frozen=True)
class Tokens:
    read: SecretStr | None
    write: SecretStr | None

    @classmethod
    def of(cls, config: WebConfig) -> Self:
        """Refuses settings that would publish the page."""
        tokens = cls(
            _token(READ_TOKEN_VARIABLE, config.read_token_file),
            _token(WRITE_TOKEN_VARIABLE, config.write_token_file),
        )
        if not (tokens.required or is_loopback(str(config.host))):
            raise ConfigError(
                f"`web.host`: on {config.host} other machines could read and change incidents; "
                f"{_SET_A_TOKEN} ({_MAKE_A_TOKEN})"
            )
        if tokens.read and tokens.read == tokens.write:
            raise ConfigError(
                f"the web page's two tokens are the same, so readers could write; {_MAKE_A_TOKEN}"
            )
        return tokens

    @property
    def required(self) -> bool:
        return bool(self.read or self.write)

    def right_of(self, offered: str) -> Right:
        reads, writes = _matches(offered, self.read), _matches(offered, self.write)
        return Right.WRITE if writes or not self.required else Right.READ if reads else Right.NONE


def _token(variable: str, file: Path | None) -> SecretStr | None:
    token = read_key(variable, file)
    if token and len(token) < MIN_TOKEN_CHARACTERS:
        raise ConfigError(
            f"{file or variable}: a token needs at least {MIN_TOKEN_CHARACTERS} characters; {_MAKE_A_TOKEN}"
        )
    return token


def _matches(offered: str, token: SecretStr | None) -> bool:
    """Digests are compared, so that the time taken tells nothing, not even the length."""
    if token is None:
        return False
    return hmac.compare_digest(
        *(hashlib.sha256(t.encode()).digest() for t in (offered, token.get_secret_value()))
    )


def _too_large(scope: Scope, headers: Headers) -> tuple[int, str] | None:
    if len(scope["raw_path"]) + len(scope["query_string"]) > MAX_URL_BYTES:
        return 414, f"the URL is over {MAX_URL_BYTES:,} bytes; use fewer filters"
    if sum(len(name) + len(value) for name, value in headers.raw) > MAX_HEADER_BYTES:
        return 431, f"the headers are over {MAX_HEADER_BYTES:,} bytes; clear this host's cookies"
    if "transfer-encoding" in headers:
        return 411, "a body needs a Content-Length; send it in one piece"
    if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return 413, f"the body is over {MAX_BODY_BYTES:,} bytes; shorten the note"
    return None


def _not_local(scope: Scope, headers: Headers) -> tuple[int, str] | None:
    """With no token, only this machine's programs and the page itself are served."""
    host = headers.get("host", "")
    # Left to its defaults, nginx rewrites Host and adds no header, but it speaks HTTP/1.0.
    proxied = scope["http_version"] == "1.0" or any(name.startswith(_PROXY_HEADERS) for name in headers)
    if proxied or not is_loopback(_PORT.sub("", host)):
        return 403, f"this came through a proxy or under another name, which needs a token; {_SET_A_TOKEN}"
    # A link from elsewhere may open the page, which holds no data by itself.
    if scope["path"] == "/" and scope["method"] == "GET":
        return None
    own = f"{scope['scheme']}://{host}/"
    named = [f"{headers[name]}/" for name in ("origin", "referer") if name in headers]
    from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if from_elsewhere or not all(url.startswith(own) for url in named):
        return 403, f"this came from another site, or through a proxy; behind a proxy, {_SET_A_TOKEN}"
    return None


@dataclass(frozen=True)
class Guard:
    """Around the whole application, so that no route can be left out."""

    app: ASGIApp
    tokens: Tokens
    tile_origin: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers(scope["path"]))
            await send(message)

        headers = Headers(scope=scope)
        refusal = _too_large(scope, headers) or (None if self.tokens.required else _not_local(scope, headers))
        if refusal:
            refuse = JSONResponse({"detail": refusal[1]}, refusal[0], {"Connection": "close"})
            return await refuse(scope, receive, send_guarded)
        try:
            return await self.app(scope, receive, send_guarded)
        except Exception as error:
            # Neither the URL nor the error's text is logged, since both can hold coordinates.
            frames = "".join(traceback.format_tb(error.__traceback__, -8))
            log.error("request_failed", error=type(error).__name__, frames=frames)

    def _headers(self, path: str) -> dict[str, str]:
        return {
            "Content-Security-Policy": (
                "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
                "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                f"img-src 'self' data: {self.tile_origin}"
            ).strip(),
            "Cross-Origin-Resource-Policy": "same-origin",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store" if path.startswith("/api/") else "no-cache",
        }
