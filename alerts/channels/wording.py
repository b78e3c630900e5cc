"""Messages for people, in plain text, from an alert's structured fields."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.resources import files

from babel.dates import format_date
from babel.numbers import format_decimal

from alerts.channels.config import ChannelConfig, Language
from alerts.channels.pacing import Page
from alerts.channels.subscriptions import Item
from alerts.contract import Alert, Closure, Finding
from alerts.finding_places import place_of
from alerts.plain_text import one_line
from alerts.terms import Phase
from alerts.vocabulary import Activity, Driver, Level, Outcome

_MAX_NAME_CHARACTERS = 60
_MAX_FINDINGS = 3
_CLOSING_TITLES: dict[str | None, str] = {Closure.MERGED: "merged", Closure.OUT_OF_SCOPE: "closed"}
# What some service reads as markup, a mention, an emoji code or a link becomes a look-alike.
_LOOK_ALIKES = {ord(sign): ord(sign) + 0xFEE0 for sign in "<>@#&*_~`|[]{}\\:"}
_DOT_OF_A_HOST = re.compile(r"(?<=\S)[.\u3002\uff0e\uff61](?=\S)")


@dataclass(frozen=True)
class Text:
    title: str
    body: str


@cache
def catalogue(language: Language) -> Mapping[str, Mapping[str, str]]:
    return tomllib.loads(files(__package__).joinpath(f"locales/{language}.toml").read_text("utf-8"))


def inert(name: str) -> str:
    """A name from outside, which no chat service or mail program will act on."""
    name = _DOT_OF_A_HOST.sub("\N{ONE DOT LEADER}", one_line(name)).translate(_LOOK_ALIKES)
    return name if len(name) <= _MAX_NAME_CHARACTERS else f"{name[: _MAX_NAME_CHARACTERS - 1]}…"


class Wording:
    def __init__(self, channel: ChannelConfig) -> None:
        self._channel, self._words = channel, catalogue(channel.language)
        self._locale = "en_GB" if channel.language == "en" else channel.language

    def test(self) -> Text:
        return self._text(self._say("test_title"), self._say("test_body", channel=self._channel.name))

    def page(self, page: Page) -> Text:
        if len(page.listed) == 1 and not page.to_follow and not page.counted:
            return self._text(self._headline(page.listed[0]), "\n".join(self._details(page.listed[0])))
        news = sum(item.news for item in page.listed)
        parts = ["\n".join([self._headline(item), *self._brief(item)]) for item in page.listed]
        for key, count in (("to_follow", page.to_follow), ("counted", len(page.counted))):
            if count:
                parts.append(self._say(key, count=self._number(count)))
        return self._text(self._say("digest", new=news, changed=len(page.listed) - news), "\n\n".join(parts))

    def _text(self, title: str, body: str) -> Text:
        return Text(title, "\n".join(filter(None, [body, self._say("translation")])))

    def _headline(self, item: Item) -> str:
        alert = item.event.data
        if not item.event.standing:
            return self._say(_CLOSING_TITLES.get(alert.closure, "withdrawn"), id=_id(item))
        headlines, activities = self._words["headline"], self._words["activity"]
        headline = headlines.get(Level.FIRE if _is_fire(item) else item.level, headlines["other"]).format(
            what=activities.get(alert.activity, activities[Activity.UNKNOWN]),
            area=self._size(item),
        )
        return headline if item.news else self._say("update", headline=headline)

    def _size(self, item: Item) -> str:
        """What the headline's level is about may be a small part of the loss."""
        whole_ha = item.event.data.area_ha
        own_ha = (
            whole_ha if place_of(f) == "near" else f.overlap_ha
            for f in item.findings
            if f.level == item.level
        )
        part, whole = self._number(min(max(own_ha, default=whole_ha), whole_ha)), self._number(whole_ha)
        return whole if part == whole else self._say("part", part=part, whole=whole)

    def _details(self, item: Item) -> Iterator[str]:
        alert = item.event.data
        if not item.event.standing:
            yield from self._brief(item)
            return
        yield from (self._zone(finding, alert) for finding in item.findings[:_MAX_FINDINGS])
        if more := item.findings[_MAX_FINDINGS:]:
            yield self._say("more_findings", count=len(more))
        yield self._standing(alert)
        if item.level == Level.NOTICE:
            yield self._say("notice")
        elif _is_fire(item):
            if alert.driver not in (Driver.UNKNOWN, Driver.FIRE):
                yield self._say("after_fire", cause=self._word("driver", alert.driver))
        elif alert.driver != Driver.UNKNOWN:
            cause = self._word("driver", alert.driver)
            yield self._say("cause" if alert.driver_grounds.checked else "unchecked_cause", cause=cause)
        yield from self._place(item)

    def _brief(self, item: Item) -> Iterator[str]:
        alert = item.event.data
        if item.event.standing:
            yield from (self._zone(finding, alert) for finding in item.findings[:1])
            yield self._standing(alert)
            yield from self._place(item)
        else:
            reasons = self._words["closure"]
            yield reasons.get(alert.closure or "", reasons["other"]).format(
                into=inert(alert.merged_into or "")
            )
            if alert.closure == Closure.OUT_OF_SCOPE:
                return
            # No link: nobody is to go there.
            zones = [inert(f.zone_name) for f in item.findings if place_of(f) == "inside"]
            yield " ".join([*zones[:1], f"({_coordinates(alert)})"])

    def _zone(self, finding: Finding, alert: Alert) -> str:
        about = kind = self._word("zone_kind", finding.zone_kind)
        if finding.zone_phase != Phase.GRANTED:
            about = self._say("phase", kind=kind, phase=self._word("phase", finding.zone_phase))
        elif finding.valid_until and finding.valid_until < alert.first_seen:
            about = self._say("ended", kind=kind, day=self._day(finding.valid_until))
        elif finding.valid_from and finding.valid_from > alert.first_seen:
            about = self._say("starts", kind=kind, day=self._day(finding.valid_from))
        zone, area = f"{inert(finding.zone_name)} ({about})", self._number(finding.overlap_ha)
        return self._words["place"][place_of(finding)].format(zone=zone, kind=kind, area=area)

    def _standing(self, alert: Alert) -> str:
        severity = self._word("severity", alert.severity)
        line = self._say("standing", severity=severity, day=self._day(alert.first_seen))
        if alert.verdict == Outcome.CONFIRMED:
            return f"{line} {self._say('visited')}"
        return line if alert.confirmed_on else f"{line} {self._say('unconfirmed')}"

    def _place(self, item: Item) -> Iterator[str]:
        alert = item.event.data
        yield self._say("place", id=_id(item), coordinates=_coordinates(alert))
        if url := self._channel.map_url:
            yield url.format(latitude=f"{alert.latitude:.5f}", longitude=f"{alert.longitude:.5f}")

    def _say(self, key: str, **values: object) -> str:
        return self._words["phrase"][key].format(**values)

    def _word(self, group: str, value: str) -> str:
        return self._words[group].get(value) or inert(value.replace("_", " "))

    def _number(self, value: float) -> str:
        return format_decimal(value, "#,##0.##" if value < 1 else "#,##0.#", locale=self._locale)

    def _day(self, day: date) -> str:
        return format_date(day, "d MMM y", locale=self._locale)


def _is_fire(item: Item) -> bool:
    return item.level == Level.FIRE or item.event.data.activity == Activity.FIRE


def _id(item: Item) -> str:
    return inert(item.event.subject)


def _coordinates(alert: Alert) -> str:
    """With points in every language, since map apps do not read decimal commas."""
    return f"{alert.latitude:.5f}, {alert.longitude:.5f}"
