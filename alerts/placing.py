"""Brings a layer to WGS 84, and says why when it lands where it cannot be."""

from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS
from pyproj.exceptions import CRSError
from shapely.geometry.base import BaseGeometry

from alerts.errors import LayerError
from alerts.geodesy import extent, normalised

# Agencies use a system well past its stated area, such as one UTM zone for a whole state.
_BEYOND_USE_DEG = 10
# An edge that is straight on a map is curved in longitude and latitude.
_EDGE_M = 5_000
_NEAR_DEG = 1
_MAX_COORDINATE_M = 1e8
_SET_CRS = 'correct its .prj, export it again, or set `crs`, such as "EPSG:4326"'
_SWAP = "latitude seems to come first; export it again, or set `swap_axes = true`"


class Elsewhere(NamedTuple):
    why: str
    far: bool


def in_wgs84(geometries: gpd.GeoSeries, path: Path, crs: str | None, swap_axes: bool) -> gpd.GeoSeries:
    if crs:
        try:
            geometries = geometries.set_crs(crs, allow_override=True)
        except CRSError as error:
            raise LayerError(f'{path}: `crs` "{crs}" is not known; write one such as "EPSG:31980"') from error
    if swap_axes:
        geometries = gpd.GeoSeries(_swapped(geometries.to_numpy()), geometries.index, geometries.crs)
    system = geometries.crs
    if not (points := shapely.get_coordinates(geometries)).size:
        return geometries
    if system is None or not (system.is_geographic or system.is_projected) or "Undefined" in system.name:
        # Points may come with columns of longitude and latitude, which their reader can fall back on.
        if shapely.get_dimensions(geometries).max() < 2:
            return geometries.set_crs(None, allow_override=True)
        raise LayerError(
            f'{path}: has no coordinate system; add its .prj file, or set `crs`, such as "EPSG:4326"'
        )

    unfit = f"{path}: its coordinates do not fit its coordinate system ({system.name})"
    if system.is_projected:
        if (np.abs(points) <= (180, 90)).all() and np.ptp(points, axis=0).max() < 60:
            raise LayerError(f"{unfit}: they seem to be degrees; {_SET_CRS}")
        if (np.abs(points) < _MAX_COORDINATE_M).all():
            geometries = _with_short_edges(geometries, _EDGE_M / system.axis_info[0].unit_conversion_factor)
    moved = geometries.to_crs(4326)
    landed = shapely.get_coordinates(moved)
    if not (np.abs(landed) <= (360, 90)).all():
        swapped = system.is_geographic and (np.abs(landed) <= (90, 360)).all()
        raise LayerError(f"{unfit}: {_SWAP if swapped else f'they may be in metres of another; {_SET_CRS}'}")
    if not _is_in_use(landed, system):
        turned = gpd.GeoSeries(shapely.points(points[:1000, ::-1]), crs=system).to_crs(4326)
        cure = _SWAP if _is_in_use(shapely.get_coordinates(turned), system) else _SET_CRS
        raise LayerError(
            f"{unfit}: it would lie at {_spot(*landed[0])}, outside that system's area of use; {cure}"
        )
    return moved


def why_elsewhere(outlines: NDArray[np.object_], watched: BaseGeometry) -> Elsewhere | None:
    """None if any of the outlines touches the watched ground."""
    if shapely.STRtree(outlines).query(watched, predicate="intersects").size:
        return None
    west, south, east, north = extent(outlines)
    span = normalised(shapely.box(west, south, east + 360 * (east < west), north))
    if span.dwithin(watched, _NEAR_DEG):
        return Elsewhere("no zone touches the watched ground, though the layer is near it", far=False)
    cure = _SWAP if _swapped(span).intersects(watched) else f"if that is wrong, {_SET_CRS}"
    here, there = (_spot(*each.representative_point().coords[0]) for each in (span, watched))
    why = f"no zone touches the watched ground: its coordinates put it at {here}, far from {there}; {cure}"
    return Elsewhere(why, far=True)


def _with_short_edges(geometries: gpd.GeoSeries, edge: float) -> gpd.GeoSeries:
    """Invalid rings are left as they are, because adding points would also drop lobes from them."""
    shapes = geometries.to_numpy().copy()
    long = shapely.length(shapes) > 2 * edge
    long[long] = shapely.is_valid(shapes[long])
    shapes[long] = shapely.segmentize(shapes[long], edge)
    return gpd.GeoSeries(shapes, geometries.index, geometries.crs)


def _swapped(geometries: NDArray[np.object_] | BaseGeometry) -> BaseGeometry:
    return shapely.transform(geometries, lambda points: points[:, ::-1])


def _is_in_use(points_deg: NDArray[np.float64], system: CRS) -> bool:
    """Whether at least half of the points are where the system is meant for, or if that is not stated."""
    use = system.area_of_use
    if use is None and (code := system.to_epsg(min_confidence=70)):
        use = CRS.from_epsg(code).area_of_use
    if use is None:
        return True
    longitudes, latitudes = points_deg[np.isfinite(points_deg).all(axis=1)].T
    width = use.east - use.west + 360 * (use.east < use.west) + 2 * _BEYOND_USE_DEG
    within = (longitudes - use.west + _BEYOND_USE_DEG) % 360 <= width
    within &= (latitudes >= use.south - _BEYOND_USE_DEG) & (latitudes <= use.north + _BEYOND_USE_DEG)
    return bool(2 * within.sum() >= len(points_deg))


def _spot(longitude: float, latitude: float) -> str:
    """Whole degrees, which give no place away in a log."""
    return f"{abs(latitude):.0f}° {'NS'[int(latitude < 0)]}, {abs(longitude):.0f}° {'EW'[int(longitude < 0)]}"
