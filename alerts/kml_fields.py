"""The fields of a KML file that GDAL drops or rounds."""

import html
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import geopandas as gpd
import pandas as pd

# ArcGIS writes a placemark's attributes as a table in its balloon.
_BALLOON_ROW = re.compile(r"<t[dh][^<>]*>([^<>]+)</t[dh]>\s*<td[^<>]*>([^<>]*)</td>", re.IGNORECASE)
_PARTIAL_DATE = re.compile(rb"(<(?:\w+:)?(?:begin|end)>)\s*(\d{4})(-\d\d)?\s*(?=<)")
# GDAL drops a bare year and reads a month as its first day, so each passes through it as a telltale time.
_YEAR_MARK, _MONTH_MARK = "-01-01T11:47:13", "-01T11:47:29"


def read_kml(file: Path, read: Callable[[Path], gpd.GeoDataFrame]) -> gpd.GeoDataFrame:
    content, partial_dates = _PARTIAL_DATE.subn(_marked, file.read_bytes())
    if not partial_dates:
        return _with_balloon_fields(read(file))
    with tempfile.TemporaryDirectory(prefix="canopyd-") as folder:
        (copy := Path(folder, file.name)).write_bytes(content)
        table = read(copy)
    for name in {"begin", "end"}.intersection(table.columns):
        table[name] = [_unmarked(cell) for cell in table[name]]
    return _with_balloon_fields(table)


def _marked(match: re.Match[bytes]) -> bytes:
    tag, year, month = match.groups()
    return tag + year + (month + _MONTH_MARK.encode() if month else _YEAR_MARK.encode()) + b"Z"


def _unmarked(cell: object) -> str:
    text = "" if pd.isna(cell) else str(cell).replace(" ", "T")
    return text.partition(_YEAR_MARK)[0].partition(_MONTH_MARK)[0]


def _with_balloon_fields(table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    balloons = next((table[name] for name in table.columns if name.lower() == "description"), ())
    rows = [
        {
            html.unescape(name).strip(): html.unescape(value).replace("<Null>", "")
            for name, value in _BALLOON_ROW.findall(balloon if isinstance(balloon, str) else "")
        }
        for balloon in balloons
    ]
    fields = pd.DataFrame(rows)
    return table.join(fields[[name for name in fields.columns if name not in table.columns]])
