"""The part of the globe that a map shows, and outlines with no more detail than it can draw."""

import math
from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from alerts.case import Bounds

_MAX_DOUBLINGS = 8


def halves(bounds: Bounds) -> list[Bounds]:
    """One or two boxes within 180 degrees. The given east may run past 180, or be less than the west."""
    west, south, east, north = bounds
    if east - west >= 360:
        return [(-180, south, 180, north)]
    start = (west + 180) % 360 - 180
    end = start + (east - west) % 360
    if end <= 180:
        return [(start, south, end, north)]
    return [(start, south, 180, north), (-180, south, end - 360, north)]


def width_deg(bounds: Bounds) -> float:
    return sum(east - west for west, _, east, _ in halves(bounds))


def bounds_around(outlines: BaseGeometry | Sequence[BaseGeometry]) -> Bounds:
    """The narrower way round the globe; east may exceed 180."""
    longitudes, latitudes = shapely.get_coordinates(outlines).T
    longitudes = min(longitudes, longitudes % 360, key=lambda values: round(float(np.ptp(values)), 6))
    return float(longitudes.min()), float(latitudes.min()), float(longitudes.max()), float(latitudes.max())


def thinned(outlines: Sequence[BaseGeometry], detail_deg: float, max_vertices: int) -> NDArray[np.object_]:
    """For drawing only: rings may cross. Finer detail goes, and more if they are still too large."""
    whole = np.array(outlines, object)
    thin = shapely.simplify(whole, detail_deg, preserve_topology=False)
    for _ in range(_MAX_DOUBLINGS):
        if shapely.get_num_coordinates(thin).sum() <= max_vertices:
            break
        detail_deg *= 2
        thin = shapely.simplify(thin, detail_deg, preserve_topology=False)
    # What is thinner than the detail, such as a road, would otherwise vanish.
    gone = shapely.is_empty(thin)
    thin[gone] = shapely.simplify(whole[gone], detail_deg)
    decimals = min(math.ceil(-math.log10(detail_deg)) + 1, 7)
    rounded: NDArray[np.object_] = shapely.transform(thin, lambda points: points.round(decimals))
    return rounded
