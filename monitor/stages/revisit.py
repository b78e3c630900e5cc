"""inspect, for the years after a loss: finds each year's clearest pass, and scores it. It has no database."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from models.arrays import Mask
from models.chip import NOT_CLEAR, Chip, mosaic
from models.clouds import haze
from models.driver_model import DriverModel, DriverScore
from models.grid import PIXEL_M, Grid
from models.layout import HALO_PX
from models.reflectance import NODATA
from models.season import TROPICS_EDGE_DEG
from models.surfaces import surface_of
from monitor.cells import Cell
from monitor.chips import ChipCache, StoredPass
from monitor.lost_ground import LostGround
from monitor.messages import Revisit, YearAnswered, YearsSeen
from monitor.years import CHIP_PX, MAX_CLOUD_PERCENT, Glance, best_of, cannot_be_bettered

_LEAST_CLEAR_SHARE_OF_LOSS = 0.8
_HAZY_UNITS = 450


@dataclass(frozen=True)
class _Loss:
    """As it was on one day."""

    cell: Cell
    ground: LostGround
    day: date

    def chip_grid(self, side_px: int) -> Grid:
        rows, columns = self.ground.on(self.day)
        top, left = ((int(along.min()) + int(along.max()) + 1 - side_px) // 2 for along in (rows, columns))
        grid = self.cell.grid
        return replace(
            grid,
            west_m=grid.west_m + left * PIXEL_M,
            north_m=grid.north_m - top * PIXEL_M,
            width_px=side_px,
            height_px=side_px,
        )

    def mask(self, grid: Grid) -> Mask:
        in_cell, on_grid = np.zeros(self.cell.grid.shape, bool), np.zeros(grid.shape, bool)
        in_cell[self.ground.on(self.day)] = True
        on_grid[grid.window(self.cell.grid)] = in_cell[self.cell.grid.window(grid)]
        return on_grid


def revisit(asked: Revisit, chips: ChipCache, model: DriverModel) -> list[YearsSeen]:
    cell = Cell.parse(asked.cell)
    grounds = {id_: LostGround.unpacked(loss.ground) for id_, loss in asked.losses.items()}
    answers = {
        id_: {year: YearAnswered(glances={}, scores={}) for year in loss.years}
        for id_, loss in asked.losses.items()
    }
    read: set[tuple[date, Grid]] = set()

    def stored(day: date, grid: Grid) -> StoredPass:
        read.add((day, grid))
        return chips.stored_pass(day, asked.passes[day], grid)

    # Day by day, so that each pass is loaded once for all the losses.
    untried = defaultdict(list)
    for id_, loss in asked.losses.items():
        for year, question in loss.years.items():
            for key, day in question.untried.items():
                untried[day].append((id_, year, key))
    for day in sorted(untried):
        for id_, year, key in untried[day]:
            glances = answers[id_][year].glances
            if not any(cannot_be_bettered(year, glance) for glance in glances.values()):
                glances[key] = _glance(_Loss(cell, grounds[id_], day), year, stored(day, asked.grid))

    unscored = []
    for id_, loss in asked.losses.items():
        for year, question in loss.years.items():
            glances = question.best | answers[id_][year].glances
            if (best := best_of(year, glances)) and not (
                best in question.best and model.card.version in question.scored_by
            ):
                unscored.append((glances[best].day, id_, year, best))
    for day, id_, year, best in sorted(unscored):
        lost = _Loss(cell, grounds[id_], day)
        answers[id_][year].scores[best] = _score(
            lost, year, asked.losses[id_].context, asked.grid, stored, model
        )

    faults = {
        fault.scene_id: fault
        for day, grid in sorted(read, key=str)
        for fault in chips.faults(asked.passes[day], grid)
    }
    return [YearsSeen(cell=asked.cell, model=model.card, losses=answers, faults=tuple(faults.values()))]


def _glance(loss: _Loss, year: int, seen: StoredPass) -> Glance:
    unusable = Glance(loss.day, 100, 100, None)
    if not len(loss.ground.on(loss.day)[0]):
        return unusable
    # The halo may lie beyond the edge of the imagery, which is not cloud.
    grid = seen.grid.padded(-HALO_PX).overlap(loss.chip_grid(CHIP_PX))
    window, lost = seen.grid.window(grid), loss.mask(grid)
    clear = seen.greenness_percent[window] != NOT_CLEAR
    if not lost.any() or clear[lost].mean() < _LEAST_CLEAR_SHARE_OF_LOSS:
        return unusable
    pixels = seen.pixels[:, *window]
    cloud_percent = int(100 - 100 * clear.sum() / np.count_nonzero(pixels[0] != NODATA))
    if year and cloud_percent >= MAX_CLOUD_PERCENT:
        return unusable
    hidden_percent = int(100 * np.mean(~clear | ((haze(pixels) > _HAZY_UNITS) & ~lost)))
    surface = surface_of(pixels[:, lost & clear], pixels[:, clear])
    # Char was learned in the tropics. Further out, damp slash under a low sun is as dark.
    if abs(loss.cell.centre_deg[1]) >= TROPICS_EDGE_DEG:
        surface = surface._replace(char=0)
    return Glance(loss.day, hidden_percent, cloud_percent, surface)


def _score(
    loss: _Loss,
    year: int,
    context: Mapping[str, float],
    grid: Grid,
    stored: Callable[[date, Grid], StoredPass],
    model: DriverModel,
) -> DriverScore | None:
    latitude_deg, wanted = loss.cell.centre_deg[1], loss.chip_grid(model.side_px)
    # This is asked of pixels that are at hand, before any are fetched.
    if not model.applies(year, latitude_deg, _chip(wanted, stored(loss.day, grid))):
        return None
    # One wider read serves every loss near the cell's edge.
    grid = grid if grid.overlap(wanted) == wanted else grid.padded(model.side_px // 2)
    return model.score(_chip(wanted, stored(loss.day, grid)), loss.mask(wanted), context)


def _chip(grid: Grid, seen: StoredPass) -> Chip:
    return mosaic(grid, seen.day, list(filter(None, [seen.clear_chip()])))
