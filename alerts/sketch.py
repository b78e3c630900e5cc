"""A map that prints well: an incident among zones, as SVG paths in a square from 0 to 100."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from shapely.affinity import affine_transform, translate
from shapely.geometry.base import BaseGeometry

from alerts.case import Bounds
from alerts.geodesy import metres_per_degree, polygons_of
from alerts.tenure import Tenure, Zone
from alerts.viewport import bounds_around, halves

_DETAIL = 0.1
_MAX_ZONES = 150
_MAX_WIDTH_M = 600_000
# Wider than the square, so that the cut does not show as a boundary.
_CUT = (-2, -2, 102, 102)
_LABELLED = (14, 8, 96, 92)
_LABEL_ROOM = 5


@dataclass(frozen=True)
class DrawnZone:
    zone: Zone
    path: str
    label_at: tuple[float, float] | None
    """None if there is no room."""


@dataclass(frozen=True)
class Sketch:
    zones: Sequence[DrawnZone]
    zones_left_out: int
    outline_path: str
    middle: tuple[float, float]
    """Of the incident."""
    meridians: Sequence[tuple[float, str]]
    parallels: Sequence[tuple[float, str]]
    bar: tuple[float, str]
    """The scale bar's length and label."""


def svg_path(geometry: BaseGeometry) -> str:
    rings = shapely.get_rings(np.array(polygons_of(geometry), object))
    return "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in ring.coords) for ring in rings)


def sketch(
    outline: BaseGeometry, tenure: Tenure, around: Sequence[BaseGeometry], margin: float, min_width_m: float
) -> Sketch:
    """North is up. The view is `margin` times as wide as the outline and `around` need."""
    west, south, east, north = view = _square(bounds_around([outline, *around]), margin, min_width_m)
    if not south < outline.centroid.y < north or (outline.bounds[0] - west) % 360 > east - west:
        west, south, east, north = view = _square(bounds_around(outline), margin, _MAX_WIDTH_M)
    x_scale, y_scale = 100 / (east - west), 100 / (north - south)

    def placed(geometry: BaseGeometry) -> BaseGeometry:
        parts = [
            translate(part, 360 * round(((west + east) / 2 - part.centroid.x) / 360))
            for part in polygons_of(geometry)
        ]
        matrix = x_scale, 0, 0, -y_scale, -west * x_scale, north * y_scale
        return affine_transform(shapely.MultiPolygon(parts), matrix)

    near = tenure.touching(shapely.union_all([shapely.box(*half) for half in halves(view)]))
    # Where there are too many to draw, those that hold the incident come first.
    near = sorted(near, key=lambda zone: (not zone.outline.intersects(outline), -zone.outline.area))
    own, width_m = placed(outline), (north - south) * _metres_per_degree(south)[1]
    drawn, taken = [], own.envelope.buffer(_LABEL_ROOM)
    for zone in near[:_MAX_ZONES]:
        if shape := shapely.clip_by_rect(placed(zone.outline), *_CUT).simplify(_DETAIL):
            free = shapely.make_valid(shape) & shapely.box(*_LABELLED) - taken
            label = free.representative_point()
            taken |= label.buffer(_LABEL_ROOM, 2)
            label_at = (round(label.x, 1), round(label.y, 1)) if label else None
            drawn.append(DrawnZone(zone, svg_path(shape), label_at))
    bar_m = _round_step(width_m / 3)
    return Sketch(
        zones=drawn,
        zones_left_out=len(near[_MAX_ZONES:]),
        outline_path=svg_path(own.simplify(_DETAIL)),
        middle=(own.centroid.x, own.centroid.y),
        meridians=[((x - west) * x_scale, _degrees((x + 180) % 360 - 180, "EW")) for x in _ticks(west, east)],
        parallels=[((north - y) * y_scale, _degrees(y, "NS")) for y in _ticks(south, north)],
        bar=(100 * bar_m / width_m, f"{bar_m:g} m" if bar_m < 1000 else f"{bar_m / 1000:g} km"),
    )


def _metres_per_degree(latitude: float) -> tuple[float, float]:
    eastward, northward = metres_per_degree(np.array(latitude))
    return float(eastward), float(northward)


def _square(bounds: Bounds, margin: float, min_width_m: float) -> Bounds:
    west, south, east, north = bounds
    x, y = (west + east) / 2, (south + north) / 2
    x_m, y_m = _metres_per_degree(y)
    needed_m = max((east - west) * x_m, (north - south) * y_m) * margin
    half_m = min(max(needed_m, min_width_m), _MAX_WIDTH_M) / 2
    return x - half_m / x_m, y - half_m / y_m, x + half_m / x_m, y + half_m / y_m


def _round_step(most: float) -> float:
    power = 10.0 ** math.floor(math.log10(most))
    return max(digit * power for digit in (1, 2, 5) if digit * power <= most)


def _ticks(start: float, end: float) -> list[float]:
    """Round values, clear of the edges so that their labels fit."""
    step, edge = _round_step((end - start) / 2), (end - start) / 10
    return [n * step for n in range(math.ceil((start + edge) / step), math.floor((end - edge) / step) + 1)]


def _degrees(value: float, sides: str) -> str:
    return f"{round(abs(value), 4):.7g}°{sides[value < 0]}"
