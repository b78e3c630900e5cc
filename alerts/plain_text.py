"""Names come from other people's files. These keep them text, wherever they are shown."""

import re
from functools import lru_cache

# Controls, overrides of direction, and what XML or UTF-8 cannot hold. Joiners stay: scripts need them.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+")
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@])")
_NO_TAGS = str.maketrans(
    "<>", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}"
)


def one_line(text: str) -> str:
    """Without anything that could move a terminal's cursor, start a line or reorder what follows."""
    return (text if text.isprintable() else _UNPRINTABLE.sub(" ", text)).strip()


def without_tags(text: str) -> str:
    """For a field that some apps show as HTML and others as it is, so that no escaping suits both."""
    return one_line(text).translate(_NO_TAGS)


@lru_cache(maxsize=1024)
def spreadsheet_cell(text: str) -> str:
    """An apostrophe disarms a formula, also after a semicolon, where many locales split a row."""
    return _FORMULA.sub(r"\1'", one_line(text))
