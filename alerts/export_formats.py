"""The formats that incidents are exported in. This imports nothing, so that `--help` is quick."""

from enum import StrEnum


class Format(StrEnum):
    GEOJSON = "geojson"
    GPKG = "gpkg"
    KML = "kml"
    GPX = "gpx"
    CSV = "csv"
    TOTALS = "totals"

    @property
    def suffix(self) -> str:
        """With its dot."""
        return ".csv" if self is Format.TOTALS else f".{self}"

    @property
    def media_type(self) -> str:
        return _MEDIA_TYPES[self.suffix]


_MEDIA_TYPES = {
    ".geojson": "application/geo+json",
    ".gpkg": "application/geopackage+sqlite3",
    ".kml": "application/vnd.google-earth.kml+xml",
    ".gpx": "application/gpx+xml",
    ".csv": "text/csv; charset=utf-8",
}
