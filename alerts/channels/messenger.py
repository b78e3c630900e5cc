"""Reaches people through Apprise: email, Telegram, Slack and the rest."""

import logging
import re
from datetime import datetime
from typing import Any, Literal

from apprise import Apprise, AppriseAsset, NotifyFormat
from apprise.plugins import url_to_dict
from pydantic import SecretStr

from alerts.channels.config import ChannelConfig
from alerts.channels.pacing import Page
from alerts.channels.transport import AddressError, SendError, refusal, unencrypted, within
from alerts.channels.wording import Text, Wording
from alerts.hosts import is_loopback

# Connecting, logging in and each part of a long message have `timeout_s` each.
_STEPS = 4


class Messenger:
    kind: Literal["apprise"] = "apprise"

    def __init__(self, config: ChannelConfig, url: SecretStr) -> None:
        # It logs addresses and replies.
        logging.getLogger("apprise").propagate = False
        self.config, self._wording = config, Wording(config)
        self._apprise = Apprise(_service(config, url.get_secret_value()))

    def send(self, page: Page) -> None:
        self._notify(self._wording.page(page))

    def send_test(self, now: datetime) -> None:
        self._notify(self._wording.test())

    def _notify(self, text: Text) -> None:
        said: list[str] = []

        def notify() -> object:
            return self._apprise.notify(
                text.body,
                text.title,
                body_format=NotifyFormat.TEXT,
                log_callback=lambda entry, _: said.append(entry.message),
                log_level=logging.WARNING,
            )

        if not within(self.config.timeout_s * _STEPS, notify):
            if status := re.search(r"error=([3-5]\d\d)\b", " ".join(said)):
                raise refusal(int(status[1]))
            raise SendError(
                "it cannot be reached, or refused the message; check the URL, its keys and the network"
            )


def _service(config: ChannelConfig, url: str) -> Any:
    asset = AppriseAsset(
        app_id="canopyd",
        app_desc="canopyd",
        # An icon or a link to Apprise's site would have each reader's device call there.
        app_url="",
        image_url_mask="",
        image_url_logo="",
        image_path_mask=False,
        # With these, it would send from a pool of threads that one hanging service can fill.
        async_mode=False,
        service_timeout=0,
    )
    forced = {
        "redirect": False,
        "include_image": False,
        "preview": False,
        "overflow": "split",
        "cto": config.timeout_s,
        "rto": config.timeout_s,
    }
    try:
        given = url_to_dict(url)  # type: ignore[no-untyped-call]
    except Exception:  # Each service parses its own URLs, and its error might quote one.
        given = None
    service = Apprise.instantiate(given | forced, asset=asset) if given else None
    if service is None:
        raise AddressError("not a URL that Apprise can use; see docs/delivery.md for the forms")
    if getattr(service, "detect_owner", False) and not getattr(service, "targets", None):
        raise AddressError("without a chat's id, alerts would go to whoever writes to the bot; add the id")
    if len(service) > 1:
        # Apprise does not say which failed, so one dead address would have the others sent repeats for ever.
        raise AddressError("names several recipients; use a group, `bcc=` for email, or a channel for each")
    if (host := _host_in_clear(service)) and not (is_loopback(host) or config.allow_unencrypted):
        raise unencrypted("use the secure scheme, such as mailtos:// or ntfys://")
    return service


def _host_in_clear(service: Any) -> str | None:
    """A hosted service has only a secure scheme. What can be self-hosted has a plain one too."""
    if hasattr(service, "smtp_host"):
        return service.smtp_host if getattr(service, "secure_mode", None) == "insecure" else None
    hosted = not service.protocol or getattr(service, "mode", None) == "cloud"
    return None if hosted or service.secure else service.host
