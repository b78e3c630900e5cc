"""Five simulated years of a rainforest frontier. Nothing here is a real place or a real image."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from models import spectra
from models.arrays import Floats, Mask
from models.grid import Grid

SIDE_PX = 400
# In the open Atlantic, so that nobody takes the demo's alerts for a claim about real land.
GRID = Grid(epsg=32626, west_m=502_500, north_m=360_000, width_px=SIDE_PX, height_px=SIDE_PX)
RESERVE_PX = ((20, 20), (380, 20), (380, 215), (230, 240), (20, 190))
"""Corners as (column, row)."""

_FIRST_DAY, _PASSES, _DAYS_BETWEEN = date(2020, 1, 10), 46, 40
_ROWS, _COLUMNS = np.mgrid[:SIDE_PX, :SIDE_PX]
_SCL_SHADOW, _SCL_VEGETATION, _SCL_CLOUD = 3, 4, 9


@dataclass(frozen=True)
class Disturbance:
    story: str
    day: date
    where: Mask
    scar: Floats
    heals_days: float = 500
    """Until grass has covered it."""


def _block(row: int, column: int, height: int, width: int, tilt: float) -> Mask:
    down, across = _ROWS - row, _COLUMNS - column
    inside: Mask = (abs(down + tilt * across) < height / 2) & (abs(across - tilt * down) < width / 2)
    return inside


def _noise(rng: np.random.Generator, grain_px: float) -> Floats:
    field = ndimage.gaussian_filter(rng.standard_normal((SIDE_PX, SIDE_PX), np.float32), grain_px)
    scaled: Floats = (field - field.mean()) / field.std()
    return scaled


def disturbances() -> list[Disturbance]:
    ragged = np.hypot(_ROWS - 95, (_COLUMNS - 290) / 1.5) + 5 * _noise(np.random.default_rng(4), 4) < 27
    slash, soil = spectra.DEAD_WOOD["tropical_slash"], spectra.SOILS["red_soil"]
    burn = (spectra.BURNS["char"] + spectra.BURNS["scorch"]) / 2
    mine = np.hypot((_ROWS - 70) / 1.3, _COLUMNS - 150) + 3 * _noise(np.random.default_rng(5), 3) < 17
    ponds = mine & (_noise(np.random.default_rng(6), 2.5) > 0.4)
    track = (abs(_COLUMNS - 232 - 9 * np.sin(_ROWS / 21)) < 1.5) & (_ROWS > 225) & (_ROWS < 325)
    return [
        Disturbance("a clearing in the reserve", date(2020, 7, 1), mine, slash),
        Disturbance(
            "its mining, two years on", date(2021, 12, 1), mine, spectra.TAILINGS["yellow_sand"], math.inf
        ),
        Disturbance("the mine's ponds", date(2021, 12, 1), ponds, spectra.PONDS["silty_pond"], math.inf),
        Disturbance("a clearing outside the reserve", date(2021, 8, 1), _block(268, 300, 26, 44, 0.1), slash),
        Disturbance("a track towards the reserve", date(2022, 7, 1), track, soil, math.inf),
        Disturbance("a ranch in the reserve", date(2023, 5, 20), _block(160, 110, 24, 30, -0.2), slash),
        Disturbance("its extension", date(2023, 9, 10), _block(139, 114, 22, 36, -0.2), soil),
        Disturbance("a fire in the reserve", date(2024, 7, 25), ragged, burn),
        Disturbance("a clearing seen only once", date(2024, 11, 10), _block(195, 215, 12, 16, 0.3), slash),
    ]


def _blend(ground: Floats, surface: Floats, share: NDArray[np.floating] | Mask | float) -> Floats:
    blended: Floats = ground + (surface[:, None, None] - ground) * np.asarray(share, np.float32)
    return blended


def _soft(where: Mask) -> Floats:
    share: Floats = ndimage.gaussian_filter(where.astype(np.float32), 0.6)
    return share


def passes() -> Iterator[tuple[date, Floats, NDArray[np.uint8]]]:
    """Each pass's day, reflectance and scene classification."""
    rng = np.random.default_rng(1)
    crowns = 1 + 0.07 * _noise(rng, 0.8) + 0.04 * _noise(rng, 10)
    river = _soft(abs(_COLUMNS - 45 - 18 * np.sin(_ROWS / 33) - _ROWS / 25) < 5)
    road = _soft(abs(_ROWS - 345 + _COLUMNS / 14) < 1.5)
    farms = [
        _block(338 - c // 14 + side * 22, c, 40, 38, 0.07)
        for c, side in ((130, 1), (185, -1), (250, 1), (335, 1))
    ]
    pasture, field = _soft(np.any(farms[:3], axis=0)), _soft(farms[3])
    events = [(event, _soft(event.where)) for event in disturbances()]
    forest = np.broadcast_to(spectra.FORESTS["rainforest"][:, None, None], (6, SIDE_PX, SIDE_PX))

    for index in range(_PASSES):
        day = _FIRST_DAY + timedelta(index * _DAYS_BETWEEN)
        dryness = max(0.0, float(np.cos(2 * np.pi * (day.timetuple().tm_yday - 240) / 365)))
        grass = spectra.HERBS["pasture"] * (1 - dryness) + spectra.DRY_PLANTS["dry_grass"] * dryness
        ground = _blend(forest, grass, pasture)
        ground = _blend(ground, spectra.HERBS["maize"] if index % 4 > 1 else spectra.SOILS["red_soil"], field)
        for event, share in events:
            if day >= event.day:
                grassed = min((day - event.day).days / event.heals_days, 1)
                ground = _blend(ground, event.scar * (1 - grassed) + grass * grassed, share)
        ground = _blend(ground, spectra.SOILS["red_soil"], road) * crowns
        ground = _blend(ground, spectra.WATERS["green_water"], river)
        yield day, *_under_clouds(ground, 0 if dryness else rng.uniform(0.1, 1), rng)


def _under_clouds(
    ground: Floats, cloudiness: float, rng: np.random.Generator
) -> tuple[Floats, NDArray[np.uint8]]:
    opacity = np.clip(_noise(rng, 12) + 0.2 * _noise(rng, 3) - 2.8 + 2.5 * cloudiness, 0, 1)
    shadow = np.clip(3 * np.roll(opacity, (14, -20), axis=(0, 1)), 0, 1)
    lit = ground * (1 - shadow * (1 - spectra.SKYLIGHT[:, None, None])) * rng.normal(1, 0.03)
    seen = _blend(lit, spectra.CLOUD, opacity) + 0.0015 * rng.standard_normal(ground.shape, np.float32)
    # Like the real classification, this misses thin edges and most shadow.
    classes = np.where(opacity > 0.3, _SCL_CLOUD, np.where(shadow > 0.99, _SCL_SHADOW, _SCL_VEGETATION))
    return seen.astype(np.float32), classes.astype(np.uint8)
