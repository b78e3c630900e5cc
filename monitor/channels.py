"""Opens the configured channels, and says what is wrong with them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import SecretStr

from alerts.channels.config import ChannelConfig
from alerts.channels.subscriptions import folded
from alerts.channels.transport import AddressError
from alerts.plain_text import one_line
from alerts.tenure import Zone
from monitor.errors import ConfigError
from monitor.keys import read_key
from monitor.store import Transaction

if TYPE_CHECKING:
    from alerts.channels.messenger import Messenger
    from alerts.channels.webhook import Webhook


def open_channel(channel: ChannelConfig) -> "Webhook | Messenger":
    """Reads and checks its secrets, and sends nothing."""
    url_source = channel, channel.variable("URL"), channel.url_file, "url_file"
    if channel.kind == "apprise":
        # It loads some two hundred services, which an installation without them is spared.
        from alerts.channels.messenger import Messenger

        with _secret(*url_source) as url:
            return Messenger(channel, url)
    from alerts.channels.webhook import Webhook, signers_of

    with _secret(channel, channel.variable("SECRET"), channel.secret_file, "secret_file") as secret:
        signers = signers_of(secret)
    with _secret(*url_source) as url:
        return Webhook(channel, url, signers)


@contextmanager
def _secret(channel: ChannelConfig, variable: str, file: Path | None, key: str) -> Iterator[SecretStr]:
    """A fault in it is reported by where it is kept."""
    if (secret := read_key(variable, file)) is None:
        raise ConfigError(f"channel {channel.name}: {variable} is not set; set it, or name a file in `{key}`")
    try:
        yield secret
    except AddressError as error:
        raise ConfigError(f"channel {channel.name}: {file or variable}: {error}") from None


def check_channels(channels: Sequence[ChannelConfig], areas: Collection[str]) -> None:
    if repeated := [name for name, count in Counter(each.name for each in channels).items() if count > 1]:
        raise ConfigError(f"two channels are named {min(repeated)}; give one another `name`")
    for channel in channels:
        if unknown := set(channel.areas or ()).difference(areas):
            raise ConfigError(f"channel {channel.name}: no area is named {min(unknown)}; correct its `areas`")


def register_channels(channels: Sequence[ChannelConfig], zones: Iterable[Zone], tx: Transaction) -> None:
    """Record which channels there are now. Their settings may have been mended, so none stays paused."""
    asked = any(channel.zones for channel in channels)
    known = {folded(name) for zone in zones for name in (zone.id, zone.name)} if asked else set()
    for state in tx.deliveries.states().values():
        tx.deliveries.save_state(replace(state, configured=False))
    for channel in channels:
        # Only a warning, since layers change while canopyd runs.
        unknown = ", ".join(one_line(zone) for zone in channel.zones or () if folded(zone) not in known)
        warning = f"no zone was named {unknown} at the start; correct its `zones`" if unknown else None
        state = tx.deliveries.state(channel.name)
        tx.deliveries.save_state(replace(state, configured=True, warning=warning, retry_at=None))


def channel_problems(tx: Transaction) -> Iterator[str]:
    """What keeps alerts from reaching their channels. No line holds a URL or a location."""
    for name, state in tx.deliveries.states().items():
        backlog = tx.deliveries.backlog(name)
        if not state.configured:
            if backlog.events:
                yield (
                    f"Channel {name} has left the config, with events waiting ({backlog.events:,}); "
                    f"put it back, or run `canopyd alerts forget {name}`."
                )
            continue
        if state.warning:
            yield f"Channel {name}: {state.warning}."
        if state.failing_since and backlog.events:
            yield (
                f"Channel {name} has failed since {state.failing_since:%Y-%m-%d %H:%M} UTC, with events "
                f"waiting ({backlog.events:,}): {state.problem}."
            )
        elif backlog.failing:
            yield f"Channel {name} has yet to take some events ({backlog.failing:,}): {state.problem}."
