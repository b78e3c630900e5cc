"""The zones in a map's view, with no more detail than it can draw."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from alerts.case import Bounds
from alerts.tenure import Tenure, Zone
from alerts.viewport import halves, thinned

MAX_ZONES = 1_500
MAX_VERTICES = 40_000
_ROUGH_SIDE_PX = 200
_SMALLEST_PX = 2


class ZoneAtlas:
    """Of one version of the tenure. Threads may share it."""

    def __init__(self, tenure: Tenure) -> None:
        self.version, self._zones = tenure.version, list(tenure.zones)
        self._outlines = np.array([zone.outline for zone in self._zones], object)
        self._bounds = shapely.bounds(self._outlines).reshape(-1, 4)
        self._sides_deg = (self._bounds[:, 2:] - self._bounds[:, :2]).max(axis=1)
        self._rough = np.full(len(self._zones), None)
        self.kinds = sorted({zone.kind for zone in self._zones})

    def in_view(self, view: Bounds, pixel_deg: float) -> tuple[list[tuple[Zone, BaseGeometry]], int]:
        """The largest zones first, cut to the view, and how many smaller ones are left out."""
        boxes, (wests, souths, easts, norths) = halves(view), self._bounds.T
        touching = [(wests <= e) & (easts >= w) & (souths <= n) & (norths >= s) for w, s, e, n in boxes]
        found = np.flatnonzero(np.any(touching, axis=0))
        shown = found[self._sides_deg[found] >= _SMALLEST_PX * pixel_deg]
        shown = shown[np.argsort(-self._sides_deg[shown], kind="stable")[:MAX_ZONES]]
        # Most zones of a crowded view are small in it, and a rough copy of each is worth keeping.
        small = self._sides_deg[shown] <= _ROUGH_SIDE_PX * pixel_deg
        new = shown[small & shapely.is_missing(self._rough[shown])]
        self._rough[new] = shapely.simplify(
            self._outlines[new], self._sides_deg[new] / _ROUGH_SIDE_PX, preserve_topology=False
        )
        small &= ~shapely.is_empty(self._rough[shown])
        outlines = np.where(small, self._rough[shown], self._outlines[shown])
        pieces = thinned(
            [piece for box in boxes for piece in shapely.clip_by_rect(outlines, *box)],
            pixel_deg,
            MAX_VERTICES,
        )
        drawn = zip([self._zones[index] for index in shown] * len(boxes), pieces, strict=True)
        return [(zone, piece) for zone, piece in drawn if not piece.is_empty], len(found) - len(shown)
