"""Dates as layers hold them. One that is not exact becomes the span of days that it may stand for."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from functools import cache

from babel.dates import get_month_names

from alerts.layer_config import DateOrder
from alerts.layer_text import folded
from alerts.terms import ANY_DAY, Days

_EPOCH = date(1970, 1, 1)
_DAY_S = 86_400
_FIRST_YEAR, _LAST_BARE_YEAR = 1800, 2200
# What databases and spreadsheets write for no date at all.
_NO_DATE = frozenset({date.min, date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1), _EPOCH})
_NO_NUMBER = re.compile(r"[0/.\- :]+|-1|-?9999|2147483647")
_TIME = r"(?:[T ,]+\d{1,2}[:h].*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.](\d{{1,2}})(?:[-/.](\d{{1,2}})Z?{_TIME})?")
_YEAR_LAST = re.compile(rf"(\d{{1,2}})[-/.](\d{{1,2}})[-/.](\d{{4}}){_TIME}")
_IN_WORDS = re.compile(r"(?:(\d{1,2})(?:er|st|nd|rd|th)? (?:de )?)?([a-z]+) (?:(\d{1,2}) )?(?:del? )?(\d{4})")


def order_shown_by(texts: Iterable[str]) -> DateOrder | None:
    """None unless some of the dates can be read only one way, and none only the other."""
    pairs = [(int(match[1]), int(match[2])) for text in texts if (match := _YEAR_LAST.fullmatch(text))]
    day_first, month_first = (any(pair[n] > 12 >= pair[1 - n] for pair in pairs) for n in (0, 1))
    return None if day_first == month_first else "day-first" if day_first else "month-first"


def is_ambiguous(text: str) -> bool:
    match = _YEAR_LAST.fullmatch(text)
    return bool(match and int(match[1]) != int(match[2]) and max(int(match[1]), int(match[2])) <= 12)


def days_of(text: str, order: DateOrder | None) -> Days | None:
    """None for no date, and `ANY_DAY` for one that cannot be read."""
    if not text or _NO_NUMBER.fullmatch(text):
        return None
    with suppress(ValueError, OverflowError):
        if days := _parsed(text, order):
            if days.earliest == days.latest and days.earliest in _NO_DATE:
                return None
            return days if days.earliest.year >= _FIRST_YEAR else ANY_DAY
    return ANY_DAY


def _parsed(text: str, order: DateOrder | None) -> Days | None:
    if re.fullmatch(r"-?\d+", text):
        return _of_number(int(text))
    if match := _YEAR_FIRST.fullmatch(text):
        return _span(int(match[1]), int(match[2]), match[3])
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, match.groups())
        ways = {"day-first": (second, first), "month-first": (first, second)}
        days = [date(year, *way) for name, way in ways.items() if order in (name, None) and way[0] <= 12]
        return Days(min(days), max(days))
    if (match := _IN_WORDS.fullmatch(folded(text))) and (month := _months().get(match[2])):
        return _span(int(match[4]), month, match[1] or match[3])
    return None


def _of_number(number: int) -> Days | None:
    if _FIRST_YEAR <= number <= _LAST_BARE_YEAR:
        return Days(date(number, 1, 1), date(number, 12, 31))
    if _FIRST_YEAR <= number // 10_000 <= _LAST_BARE_YEAR or number == 9999_12_31:
        return _span(number // 10_000, number // 100 % 100, str(number % 100))
    if abs(number) < 1e8:
        return None
    # Milliseconds, unless that would fall in the first months of 1970.
    day = _EPOCH + timedelta(number // (_DAY_S * 1_000 if abs(number) >= 1e10 else _DAY_S))
    return Days(day, day)


def _span(year: int, month: int, day: str | None) -> Days:
    first = date(year, month, int(day or 1))
    return Days(first, first if day else first.replace(day=calendar.monthrange(year, month)[1]))


@cache
def _months() -> dict[str, int]:
    return {
        folded(name): number
        for language in ("en", "pt", "fr", "es", "id")
        for names in (
            get_month_names("wide", locale=language),
            get_month_names("abbreviated", locale=language),
        )
        for number, name in names.items()
    }
