"""Incidents in formats that other tools read."""

from collections.abc import Sequence

from alerts.export_formats import Format
from alerts.exports.devices import gpx, kml
from alerts.exports.gis import geojson, geopackage, ranked_geojson
from alerts.exports.records import Record
from alerts.exports.tables import table, totals

__all__ = ["Format", "Record", "geojson", "render"]

_WRITERS = {
    Format.GEOJSON: ranked_geojson,
    Format.GPKG: geopackage,
    Format.KML: kml,
    Format.GPX: gpx,
    Format.CSV: table,
    Format.TOTALS: totals,
}


def render(records: Sequence[Record], format: Format) -> bytes:
    """A whole file. The records come in order of rank."""
    return _WRITERS[format](records)
