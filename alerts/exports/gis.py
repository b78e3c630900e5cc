"""GeoJSON and GeoPackage."""

import io
import json
from collections.abc import Iterable, Sequence

import numpy as np
import shapely

from alerts.exports.records import COLUMNS, Record, Row, properties_of, rows_of
from alerts.incident import Incident


def geojson(incidents: Iterable[Incident]) -> str:
    """A FeatureCollection in WGS 84, without what the tenure rules found."""
    return _collection((properties_of(incident), incident) for incident in incidents)


def ranked_geojson(records: Sequence[Record]) -> bytes:
    return _collection(zip(rows_of(records), (record.incident for record in records), strict=True)).encode()


def _collection(described: Iterable[tuple[Row, Incident]]) -> str:
    """Outlines go straight to text, which takes far less memory."""
    features = ",\n".join(
        f'{{"type": "Feature", "properties": {json.dumps(properties)}, '
        f'"geometry": {shapely.to_geojson(incident.outline)}}}'
        for properties, incident in described
    )
    return f'{{"type": "FeatureCollection", "features": [{features}]}}'


def geopackage(records: Sequence[Record]) -> bytes:
    # It brings a second copy of GDAL, which the other formats are spared.
    from pyogrio.raw import write

    rows, file = list(rows_of(records)), io.BytesIO()
    write(
        file,
        shapely.to_wkb(np.array([record.incident.outline for record in records], dtype=object)),
        [np.array([row[name] for row in rows], dtype=kind) for name, kind in COLUMNS.items()],
        list(COLUMNS),
        layer="incidents",
        driver="GPKG",
        geometry_type="MultiPolygon",
        promote_to_multi=True,
        crs="EPSG:4326",
        # Older releases of QGIS warn of any later version.
        dataset_options={"VERSION": "1.2"},
    )
    return file.getvalue()
