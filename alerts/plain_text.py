"""Names come from other people's files. These keep them text, wherever they are shown."""

import re

# Controls, overrides of direction, and what XML or UTF-8 cannot hold. Joiners stay: scripts need them.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+")
_NO_TAGS = str.maketrans(
    "<>", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}"
)


def one_line(text: str) -> str:
    """Without anything that could move a terminal's cursor, start a line or reorder what follows."""
    return _UNPRINTABLE.sub(" ", text).strip()


def without_tags(text: str) -> str:
    """For a field that some apps show as HTML and others as it is, so that no escaping suits both."""
    return one_line(text).translate(_NO_TAGS)


def spreadsheet_cell(text: str) -> str:
    """An apostrophe disarms a formula, also after a semicolon, where many locales split a row."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@])", r"\1'", one_line(text))
