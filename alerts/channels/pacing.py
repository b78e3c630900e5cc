"""When a channel is sent something, and how much goes in one message."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from alerts.channels.subscriptions import Item, severity_rank
from alerts.vocabulary import GRAVITY

_HOUR = timedelta(hours=1)
_FIRST_DELAY = timedelta(seconds=5)
_MAX_SINGLY = 3
_MAX_PAGES = 5


def due_time(digest_hours_utc: Sequence[int], now: datetime) -> datetime:
    if not digest_hours_utc:
        return now
    midnight = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    slots = (midnight + timedelta(days=day, hours=hour) for day in (0, 1) for hour in digest_hours_utc)
    return min(slot for slot in slots if slot >= now)


def back_off(failures: int, longest: timedelta) -> timedelta:
    return min(_FIRST_DELAY * (1 << min(failures - 1, 16)), longest)


@dataclass(frozen=True)
class Allowance:
    """A token bucket that holds an hour's messages, kept as the time at which it is full again."""

    per_hour: int
    full_at: datetime | None

    def left(self, now: datetime) -> int:
        return self.per_hour + (now - max(self.full_at or now, now)) // (_HOUR // self.per_hour)

    def full_after_one_more(self, now: datetime) -> datetime:
        return max(self.full_at or now, now) + _HOUR // self.per_hour


@dataclass(frozen=True)
class Page:
    """One message to people."""

    listed: Sequence[Item]
    to_follow: int = 0
    """Alerts that are left for the next messages."""
    counted: Sequence[Item] = ()
    """New alerts of a burst too large to list. People learn only their number."""


def next_page(items: Sequence[Item], max_listed: int, *, messages_left: int) -> Page:
    """The most urgent part of what waits. News and changes each have their own room."""
    ordered = sorted(items, key=_urgency)
    if len(ordered) <= min(_MAX_SINGLY, messages_left):
        return Page(ordered[:1])
    news, changes = [item for item in ordered if item.news], [item for item in ordered if not item.news]
    listed, counted = news[:max_listed] + changes[:max_listed], news[max_listed * _MAX_PAGES :]
    return Page(listed, len(ordered) - len(listed) - len(counted), counted)


def _urgency(item: Item) -> tuple[object, ...]:
    """A retraction leads, since a patrol may be on its way."""
    alert, gravity = item.event.data, GRAVITY.get(item.level, len(GRAVITY))
    return item.event.standing, -severity_rank(alert.severity), gravity, -alert.area_ha
