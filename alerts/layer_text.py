"""The text of a layer's cells, as its publisher meant it."""

import codecs
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache

import pandas as pd

_BLANKS = frozenset({"", "null", "<null>", "none", "nan", "n/a", "#n/a", "-"})
# Both Windows-1252 and Latin-1 turn UTF-8 into mojibake; they differ only in these.
_AS_LATIN_1 = {ord(bytes([n]).decode("cp1252", errors="ignore") or chr(n)): n for n in range(0x80, 0xA0)}


def text_of(cell: object) -> str:
    """Empty for a missing value. Whole numbers have no decimals, however they are stored."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if pd.isna(cell) is True:
        return ""
    text = " ".join(re.sub(r"[\x00-\x1f\x7f\ufeff\u200b]", " ", _decoded(str(cell))).split())
    return "" if text.lower() in _BLANKS else unicodedata.normalize("NFC", text)


@lru_cache(maxsize=4_096)
def folded(text: str) -> str:
    """Lower-case words without accents or punctuation, with one space between."""
    letters = (c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", "".join(letters)))


def _decoded(text: str) -> str:
    """Undoes UTF-8 that was read as Latin-1, once or more. Real Latin-1 is next to never valid UTF-8."""
    with suppress(UnicodeError):
        while not text.isascii():
            # A field's width may have cut the last letter in half, which this decoder leaves off.
            once = codecs.getincrementaldecoder("utf-8")().decode(
                text.translate(_AS_LATIN_1).encode("latin-1")
            )
            if once.isascii():
                break
            text = once
    return text
