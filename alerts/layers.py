"""Reads the vector files that agencies publish into tables in WGS 84."""

import codecs
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import geopandas as gpd
import pyarrow as pa
import pyogrio
from pyarrow import parquet
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import ProjError
from shapely.errors import GEOSException
from shapely.geometry.base import BaseGeometry

from alerts.archives import FORMATS, PARQUET_SUFFIXES, files_of, layers_in, require_within_limit
from alerts.errors import LayerError
from alerts.geodesy import all_normalised
from alerts.kml_fields import read_kml
from alerts.placing import in_wgs84

_UNREADABLE = (DataSourceError, DataLayerError, GEOSException, ProjError, pa.ArrowException, ValueError)
_SHX_HEADER_BYTES, _SHX_RECORD_BYTES = 100, 8


@dataclass(frozen=True)
class Overrides:
    """What the user knows better than the file does."""

    layers: Sequence[str] = ()
    crs: str | None = None
    swap_axes: bool = False
    encoding: str | None = None


def read_polygons(path: Path) -> list[BaseGeometry]:
    """Every polygon in every layer of the file, repaired."""
    outlines = [each for table in read_tables(path) for each in all_normalised(table.geometry) if each]
    if not outlines:
        raise LayerError(f"{path}: holds no polygons; give outlines, not points or lines")
    return outlines


def read_tables(path: Path) -> list[gpd.GeoDataFrame]:
    """Every layer of the file that has geometry."""
    return [table for _, table in read_named_tables(path, Overrides())]


def read_named_tables(path: Path, overrides: Overrides) -> list[tuple[str, gpd.GeoDataFrame]]:
    try:
        with layers_in(path) as files, warnings.catch_warnings(action="ignore"):
            return [
                (name, table.set_geometry(in_wgs84(table.geometry, path, overrides.crs, overrides.swap_axes)))
                for file, name in _chosen(path, files, overrides.layers)
                for table in [_read(path, file, name, overrides.encoding)]
            ]
    except _UNREADABLE as error:
        # GDAL repeats the path, which for a zip is a temporary one.
        cause = re.sub(r"'[^']*[/\\][^']*' |\S*canopyd-\w+/", "", str(error).partition("; It might help")[0])
        raise LayerError(
            f"{path}: cannot be read ({' '.join(cause.split()).rstrip('.')}). If it is cut short, copy it "
            f"again; otherwise give {FORMATS}"
        ) from error
    except OSError as error:
        raise LayerError(f"{path}: {error.strerror or error}; check the file and its permissions") from error


def _chosen(path: Path, files: Sequence[Path], wanted: Sequence[str]) -> list[tuple[Path, str]]:
    found = [(file, name) for file in files for name in _layer_names(path, file)]
    if missing := set(wanted) - {name for _, name in found}:
        names = ", ".join(name for _, name in found)
        raise LayerError(f"{path}: has no layer named {min(missing)}; in `layers`, choose from {names}")
    return [(file, name) for file, name in found if name in wanted or not wanted]


def _layer_names(path: Path, file: Path) -> Iterator[str]:
    if file.suffix.lower() in PARQUET_SUFFIXES:
        yield file.stem
        return
    if file.suffix.lower() == ".shp":
        _require_whole_shapefile(path, file)
    yield from (name for name, geometry_type in pyogrio.list_layers(file) if geometry_type)


def _read(path: Path, file: Path, layer: str, encoding: str | None) -> gpd.GeoDataFrame:
    suffix = file.suffix.lower()
    if suffix in PARQUET_SUFFIXES:
        facts = parquet.read_metadata(file)
        require_within_limit(
            path, sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups))
        )
        return gpd.read_parquet(file).reset_index(drop=True)
    # Left to itself, GDAL reads 01/02/24 as a day in 2001.
    options = {"DATE_AS_STRING": "YES"} if (is_json := suffix.endswith("json")) else {}
    read = partial(pyogrio.read_dataframe, layer=layer, on_invalid="fix", **options)
    if suffix == ".shp" and not encoding:
        return _read_shapefile(file, partial(read, file))
    try:
        read = partial(read, encoding=encoding)
        table = read_kml(file, read) if suffix == ".kml" else read(file)
    except UnicodeError as error:
        cure = "correct `encoding`" if encoding else 'save it as UTF-8, or set `encoding`, such as "CP1252"'
        raise LayerError(f"{path}: its text is not in {encoding or 'UTF-8'}; {cure}") from error
    if is_json:
        _require_whole_json(path, file.read_bytes(), len(table))
    return table


def _side_files(file: Path) -> dict[str, Path]:
    return {side.suffix.lower(): side for side in files_of(file)}


def _read_shapefile(file: Path, read: Callable[..., gpd.GeoDataFrame]) -> gpd.GeoDataFrame:
    """What it declares is often missing or wrong, and text in another encoding is seldom valid UTF-8."""
    with suppress(UnicodeError):
        return read(encoding="UTF-8")
    sides = _side_files(file)
    # GeoServer names the encoding in a .cst file, which GDAL does not read.
    if ".cst" in sides and ".cpg" not in sides:
        with suppress(UnicodeError, LookupError):
            codecs.lookup(name := sides[".cst"].read_text("ascii").strip())
            return read(encoding=name)
    with suppress(UnicodeError):
        return read()
    return read(encoding="ISO-8859-1")


def _require_whole_shapefile(path: Path, file: Path) -> None:
    """GDAL reads a Shapefile that is half copied without complaint, as fewer or emptier features."""
    sides, cure = _side_files(file), "copy all of its files again"
    if ".shx" not in sides:
        raise LayerError(f"{path}: {file.stem}.shx is missing; {cure}")
    with file.open("rb") as shapes:
        stated_bytes = 2 * int.from_bytes(shapes.read(28)[24:], "big")
    if file.stat().st_size < stated_bytes:
        raise LayerError(f"{path}: {file.name} is cut short; {cure}")
    if table := sides.get(".dbf"):
        with table.open("rb") as rows:
            header = rows.read(12)
        count, start, width = (int.from_bytes(header[a:b], "little") for a, b in ((4, 8), (8, 10), (10, 12)))
        indexed = (sides[".shx"].stat().st_size - _SHX_HEADER_BYTES) // _SHX_RECORD_BYTES
        if table.stat().st_size < start + count * width or count != indexed:
            raise LayerError(
                f"{path}: {table.name} is cut short, or of another edition than its shapes; {cure}"
            )


def _require_whole_json(path: Path, content: bytes, rows: int) -> None:
    """GDAL passes over both faults without a word."""
    if re.search(rb'"exceededTransferLimit"\s*:\s*true', content):
        raise LayerError(
            f"{path}: the server cut this download short at {rows:,} features; get the whole layer"
        )
    if (lost := len(re.findall(rb'"geometry"\s*:\s*\{', content)) - rows) > 0:
        raise LayerError(f'{path}: {lost} of its features lack "type": "Feature"; correct them')
