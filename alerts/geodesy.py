"""Polygons in longitude and latitude: true areas, repair, and the antimeridian."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from pyproj import Geod
from shapely import MultiPolygon, Polygon
from shapely.affinity import translate
from shapely.errors import GEOSException
from shapely.geometry.base import BaseGeometry

_WGS84 = Geod(ellps="WGS84")
_WORLD = shapely.box(-180, -90, 180, 90)
_MAX_CROSSING_DEG = 60
_METRES_PER_DEG = 111_320
# Long edges are straight in longitude and latitude, not along great circles.
_EDGE_DEG = 0.05
_CIRCLE_POINTS = 128
# A pixel's side on the ground differs a little from that on the map, and one pixel must count as one.
_SCALE_SLACK = 1.02


def polygons_of(geometry: BaseGeometry) -> list[Polygon]:
    """The polygons in any geometry, without its points and lines."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return [part for part in parts if isinstance(part, Polygon) and not part.is_empty]


def area_ha(geometry: BaseGeometry) -> float:
    return float(areas_ha([geometry])[0])


def areas_ha(geometries: ArrayLike) -> NDArray[np.float64]:
    """True areas on the ellipsoid."""
    given = np.array(geometries, object)
    _, south, _, north = shapely.bounds(given).T
    # Over so little latitude, the scale at the centroid holds for the whole to a millionth.
    low, tall = north - south <= _EDGE_DEG, north - south > _EDGE_DEG
    areas_m2: NDArray[np.float64] = shapely.area(given)
    areas_m2[low] *= np.multiply(*metres_per_degree(shapely.get_y(shapely.centroid(given[low]))))
    if tall.any():
        dense = shapely.segmentize(given[tall], _EDGE_DEG)
        areas_m2[tall] = shapely.area(shapely.transform(dense, _equal_area, interleaved=False))
    return areas_m2 / 10_000


def _equal_area(
    longitudes: NDArray[np.float64], latitudes: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Lambert's cylindrical projection, written out because PROJ would wrap longitudes past 180."""
    sine, eccentricity = np.sin(np.radians(latitudes)), np.sqrt(_WGS84.es)
    stretched = sine / (1 - _WGS84.es * sine**2) + np.arctanh(eccentricity * sine) / eccentricity
    return _WGS84.a * np.radians(longitudes), _WGS84.a * (1 - _WGS84.es) / 2 * stretched


def metres_per_degree(latitudes: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Eastward and northward."""
    radians = np.radians(latitudes)
    narrowing = 1 - _WGS84.es * np.sin(radians) ** 2
    across_m = np.radians(_WGS84.a) / np.sqrt(narrowing)
    return across_m * np.cos(radians), across_m * (1 - _WGS84.es) / narrowing


def boxes_around(geometries: ArrayLike, margins_m: ArrayLike) -> NDArray[np.object_]:
    """Each holds everything within the margin of its geometry."""
    west, south, east, north = shapely.bounds(geometries).T
    scales = metres_per_degree(np.maximum(-south, north))
    across, up = (np.asarray(margins_m) * _SCALE_SLACK / scale + 1e-9 for scale in scales)
    boxes: NDArray[np.object_] = shapely.box(west - across, south - up, east + across, north + up)
    return boxes


def clipped(geometries: ArrayLike, windows: Sequence[Sequence[float]]) -> NDArray[np.object_]:
    """Each one's part within a box. Clipping is far quicker than an intersection, but not always sound."""
    given = np.array(geometries, object)
    parts = np.full(len(given), None)
    for number, (geometry, window) in enumerate(zip(given, windows, strict=True)):
        try:
            parts[number] = shapely.clip_by_rect(geometry, *window)
        except GEOSException:
            continue
    for unsound in np.flatnonzero(~shapely.is_valid(parts)).tolist():
        parts[unsound] = given[unsound].intersection(shapely.box(*windows[unsound]))
    return parts


class Surroundings:
    """Measures in metres within a margin of a small piece of ground, however large the zones are."""

    def __init__(self, ground: BaseGeometry, margin_m: float) -> None:
        west, south, east, north = ground.bounds
        self._scale = _scale_at(round((south + north) / 2, 2))
        self._margin_m = margin_m * _SCALE_SLACK
        across, up = ((1.5 * margin_m + 1) / self._scale).tolist()
        self._window = west - across, south - up, east + across, north + up
        self._ground = self._in_metres(ground)

    def distance_m(self, zone: BaseGeometry) -> float:
        """Not a number if the zone is far away."""
        return float(self._ground.distance(self._nearby(zone)))

    def reaches_into(self, zones: Sequence[BaseGeometry]) -> bool:
        """Whether any of the ground is more than the margin inside the zones, taken as one."""
        return bool(self._joined(zones).buffer(-self._margin_m, quad_segs=4).intersects(self._ground))

    def outside_ha(self, zones: Sequence[BaseGeometry], least_ha: float) -> float:
        """How much of the ground is outside them all; zero if it is too little, or only hugs their edge."""
        joined = self._joined(zones)
        rest = self._ground - joined
        if (rest_ha := float(rest.area) / 10_000) < least_ha:
            return 0
        if rest_ha - self._widest_fringe_ha(joined) > least_ha / 2:
            return rest_ha
        clear = rest - joined.buffer(self._margin_m, quad_segs=4)
        return rest_ha if clear.area / 10_000 > least_ha / 2 else 0

    def _widest_fringe_ha(self, zone: BaseGeometry) -> float:
        corners_m2 = shapely.get_num_geometries(zone) * np.pi * self._margin_m**2
        return float(zone.length * self._margin_m + corners_m2) / 10_000

    def _joined(self, zones: Sequence[BaseGeometry]) -> BaseGeometry:
        return self._nearby(zones[0]) if len(zones) == 1 else shapely.union_all([*map(self._nearby, zones)])

    def _nearby(self, zone: BaseGeometry) -> BaseGeometry:
        return self._in_metres(clipped([zone], [self._window])[0])

    def _in_metres(self, geometry: BaseGeometry) -> BaseGeometry:
        scaled = shapely.transform(geometry, lambda points: (points - self._window[:2]) * self._scale)
        return scaled if scaled.is_valid else shapely.make_valid(scaled, method="structure")


@cache
def _scale_at(latitude: float) -> NDArray[np.float64]:
    return np.array(metres_per_degree(np.array(latitude)))


def circle(longitude: float, latitude: float, radius_m: float) -> BaseGeometry:
    bearings = np.linspace(0, 360, _CIRCLE_POINTS, endpoint=False)
    ones = np.ones(_CIRCLE_POINTS)
    longitudes, latitudes, _ = _WGS84.fwd(longitude * ones, latitude * ones, bearings, radius_m * ones)
    return normalised(Polygon(np.c_[longitudes, latitudes]))


def extent(geometries: ArrayLike) -> tuple[float, float, float, float]:
    """West, south, east, north, the narrower way round: across the antimeridian, west exceeds east."""
    wests, souths, easts, norths = shapely.bounds(shapely.get_parts(geometries)).T
    turn = 360 * (wests < 0)
    west, east = wests.min(), easts.max()
    if (easts + turn).max() - (wests + turn).min() < east - west - 1e-6:
        west, east = (wests + turn).min(), (easts + turn).max() - 360
    return float(west), float(souths.min()), float(east), float(norths.max())


def all_normalised(geometries: ArrayLike) -> NDArray[np.object_]:
    """As `normalised`, but quick for the many that need nothing. What is missing comes back empty."""
    flat: NDArray[np.object_] = shapely.force_2d(np.array(geometries, object))
    west, _, east, _ = shapely.bounds(flat).T
    kinds = shapely.get_type_id(flat)
    several = (kinds == shapely.GeometryType.MULTIPOLYGON) & (shapely.get_num_geometries(flat) > 1)
    single = (kinds == shapely.GeometryType.MULTIPOLYGON) & ~several
    flat[single] = shapely.get_geometry(flat[single], 0)
    polygonal = (kinds == shapely.GeometryType.POLYGON) | single | several
    sound = polygonal & (west >= -180) & (east <= 180) & (east - west <= 180) & shapely.is_valid(flat)
    for number in np.flatnonzero(~sound):
        flat[number] = normalised(flat[number] or Polygon())
    return flat


def normalised(geometry: BaseGeometry) -> BaseGeometry:
    """Valid flat polygons within 180 degrees west and east, cut where they cross that line."""
    pieces = []
    for polygon in polygons_of(shapely.force_2d(geometry)):
        # Unlike a zero buffer, this keeps both lobes of a ring that crosses itself.
        valid = shapely.make_valid(_unwrapped(polygon), method="structure", keep_collapsed=False)
        if _WORLD.covers(valid):
            pieces.append(valid)
        else:
            pieces += [translate(valid, turn).intersection(_WORLD) for turn in (-360, 0, 360)]
    polygons = polygons_of(pieces[0] if len(pieces) == 1 else shapely.union_all(pieces))
    return polygons[0] if len(polygons) == 1 else MultiPolygon(polygons)


def coarsened(geometry: BaseGeometry, max_vertices: int) -> tuple[BaseGeometry, int]:
    """The geometry itself if it is small enough; else without detail finer than the returned metres."""
    coarse, step_m = geometry, 0
    while shapely.get_num_coordinates(coarse) > max_vertices:
        step_m = max(2 * step_m, 20)
        step_deg = step_m / _METRES_PER_DEG
        # Simplifying keeps every ring, so specks and pinholes have to go first.
        polygons = polygons_of(coarse)
        smallest = min(4 * step_deg**2, max(polygon.area for polygon in polygons))
        kept = [
            Polygon(polygon.exterior, [hole for hole in polygon.interiors if Polygon(hole).area > smallest])
            for polygon in polygons
            if polygon.area >= smallest
        ]
        coarse = shapely.make_valid(MultiPolygon(kept).simplify(step_deg), method="structure")
    return (shapely.orient_polygons(coarse), step_m) if step_m else (geometry, 0)


def _unwrapped(polygon: Polygon) -> Polygon:
    """A small polygon that jumps from 180 east to 180 west, redrawn past 180; a world-wide box as it is."""
    west, south, east, north = polygon.bounds
    if east - west <= 180 or north - south > _MAX_CROSSING_DEG:
        return polygon
    eastward = shapely.transform(polygon, lambda points: np.c_[points[:, 0] % 360, points[:, 1]])
    return eastward if 0 < eastward.bounds[2] - eastward.bounds[0] < _MAX_CROSSING_DEG else polygon
