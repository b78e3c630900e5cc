"""Finds the layers in a file or a zip, within limits, and puts them where GDAL can open them."""

import json
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from alerts.errors import LayerError

FORMATS = "GeoJSON, GeoPackage, GeoParquet, KML, KMZ or a Shapefile with its side files"
MAX_BYTES = 2 * 1024**3
MAX_TEXT_BYTES = 512 * 1024**2
MAX_MEMBERS = 10_000
MAX_RATIO = 300
"""Of unzipped to zipped size. Padded tables reach about 100, and a run of zeros 1,000."""
PARQUET_SUFFIXES = (".parquet", ".geoparquet")
_ANY_RATIO_BYTES = 32 * 1024**2
_MAX_NESTING = 2
_ZIPS = (".zip", ".kmz")
_TEXTS = (".geojson", ".json", ".kml")
_LAYERS = (".shp", ".gpkg", ".gdb", ".fgb", *_TEXTS, *PARQUET_SUFFIXES)
_SHAPEFILE = (".shp", ".shx", ".dbf", ".prj", ".cpg", ".cst")
# pyogrio takes these for parts of a URL.
_MISREAD = re.compile(r"[!?;]")


def files_of(path: Path) -> list[Path]:
    """All that a layer is read from: a Shapefile's side files too, or what a folder holds."""
    if path.is_dir():
        return sorted(file for file in path.iterdir() if file.is_file() and file.suffix != ".lock")
    if path.suffix.lower() == ".shp":
        beside = (path.with_suffix(case) for suffix in _SHAPEFILE[1:] for case in (suffix, suffix.upper()))
        return [path, *(file for file in beside if file.exists())]
    log = path.with_name(f"{path.name}-wal")
    return [path, log] if log.exists() and log.stat().st_size else [path]


@contextmanager
def layers_in(path: Path) -> Iterator[list[Path]]:
    """The file itself, or the layers anywhere in a folder, in a zip, or in the zips within that."""
    if not path.exists():
        raise LayerError(f"{path}: no such file; check the path")
    if path.suffix.lower() in _SHAPEFILE[1:]:
        raise LayerError(f"{path}: is only part of a Shapefile; give the .shp beside it")
    files = files_of(path)
    require_within_limit(path, size := sum(file.stat().st_size for file in files))
    if not size:
        raise LayerError(f"{path}: is empty; download or export it again")
    with tempfile.TemporaryDirectory(prefix="canopyd-") as name:
        work = Path(name)
        if path.suffix.lower() in _ZIPS:
            found = _Unzipper(path, size, work).layers()
        else:
            own = _copied(path, files, work) if _MISREAD.search(str(path)) else path
            is_folder = own.is_dir() and own.suffix.lower() != ".gdb"
            found = _layers_among(files_of(own)) if is_folder else [own]
        if not found:
            raise LayerError(f"{path}: holds no layer; give {FORMATS}")
        for file in found:
            if file.suffix.lower() in _TEXTS and file.stat().st_size > MAX_TEXT_BYTES:
                raise LayerError(
                    f"{path}: GeoJSON or KML over {MAX_TEXT_BYTES // 1024**2} MB is refused; "
                    "clip it to the watched region, or save it as a GeoPackage"
                )
        yield [_as_utf8(file, work / f"utf-8 {number}") for number, file in enumerate(found)]


def require_within_limit(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise LayerError(
            f"{path}: larger than {MAX_BYTES // 1024**3} GB when unpacked; clip it to the watched region"
        )


def _plain(name: str) -> str:
    return _MISREAD.sub("_", name).replace(":", "_")


def _copied(path: Path, files: list[Path], work: Path) -> Path:
    copy = work / _plain(path.absolute().name)
    folder = copy if path.is_dir() else work
    folder.mkdir(exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / _plain(file.name))
    return copy


def _as_utf8(file: Path, folder: Path) -> Path:
    """GDAL does not know the JSON that Windows tools write as UTF-16."""
    if not file.suffix.lower().endswith("json"):
        return file
    with file.open("rb") as start:
        encoding = json.detect_encoding(start.read(4))
    if encoding.startswith("utf-8"):
        return file
    folder.mkdir()
    (folder / file.name).write_text(file.read_text(encoding), "utf-8")
    return folder / file.name


def _layers_among(files: list[Path]) -> list[Path]:
    # A File Geodatabase is a folder.
    paths = {file.parent if file.parent.suffix.lower() == ".gdb" else file for file in files}
    layers = sorted(path for path in paths if path.suffix.lower() in _LAYERS and path.name[0] != ".")
    # Beside other layers, a file named .json is more likely to describe them.
    return [path for path in layers if path.suffix.lower() != ".json"] or layers


@dataclass
class _Unzipper:
    """A zip's listing is checked before anything is written, and `zipfile` writes no more than is listed."""

    path: Path
    zipped_bytes: int
    work: Path
    listed: list[zipfile.ZipInfo] = field(default_factory=list)

    def layers(self) -> list[Path]:
        try:
            return _layers_among(list(self._unzipped(self.path, self.work, nesting=1)))
        except (zipfile.BadZipFile, zlib.error, EOFError, FileExistsError, NotADirectoryError) as error:
            raise LayerError(f"{self.path}: not a whole zip ({error}); download or copy it again") from error
        except (RuntimeError, NotImplementedError) as error:
            raise LayerError(
                f"{self.path}: has a password or an unusual compression; unzip it, and give the layer in it"
            ) from error

    def _unzipped(self, source: Path, folder: Path, nesting: int) -> Iterator[Path]:
        with zipfile.ZipFile(source) as archive:
            self._admit(archive.infolist(), nesting)
            for member in archive.infolist():
                name = PurePosixPath(member.filename.replace("\\", "/"))
                suffix, parts = name.suffix.lower(), [_plain(p) for p in name.parts if p not in ("/", "..")]
                wanted = suffix in (*_LAYERS, *_SHAPEFILE, *_ZIPS) or name.parent.suffix.lower() == ".gdb"
                if not wanted or member.filename[-1] in "/\\" or "__MACOSX" in parts or name.name[0] == ".":
                    continue
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    # The other methods unpack a block at a time, however large.
                    raise NotImplementedError
                target = folder.joinpath(*parts).with_suffix(suffix)
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, target.open("wb") as file:
                    shutil.copyfileobj(packed, file)
                if suffix in _ZIPS:
                    yield from self._unzipped(target, target.with_name(f"{target.name}.d"), nesting + 1)
                else:
                    yield target

    def _admit(self, members: list[zipfile.ZipInfo], nesting: int) -> None:
        self.listed += members
        require_within_limit(self.path, size := sum(member.file_size for member in self.listed))
        faults = {
            f"holds over {MAX_MEMBERS:,} files": len(self.listed) > MAX_MEMBERS,
            f"has zips nested over {_MAX_NESTING} deep": nesting > _MAX_NESTING,
            f"unzips to over {MAX_RATIO} times its size, as a zip bomb does": (
                size > max(_ANY_RATIO_BYTES, MAX_RATIO * self.zipped_bytes)
            ),
        }
        for fault in (fault for fault, found in faults.items() if found):
            raise LayerError(f"{self.path}: {fault}; if you trust it, unzip it and give the layer in it")
