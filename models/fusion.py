"""One answer from a driver model's scores of several years. All must be of the same model."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import softmax

from models.arrays import Floats


def highest_logit(logits_by_year: Mapping[int, Sequence[float]]) -> tuple[int, int]:
    """The class with the largest logit of any year, and that year; of equals, the earliest.

    This is the rule of Debus, Beauchamp and Lines (2026).
    """
    table = _table(logits_by_year)
    row, winner = np.unravel_index(table.argmax(), table.shape)
    return int(winner), sorted(logits_by_year)[row]


def calibrated_average(logits_by_year: Mapping[int, Sequence[float]], temperature: float) -> Floats:
    """Each class's calibrated probability, averaged over the years.

    Years show the same ground and err alike, so a product would count one mistake several times.
    """
    probabilities: Floats = softmax(_table(logits_by_year) / temperature, axis=1).mean(axis=0)
    return probabilities


def _table(logits_by_year: Mapping[int, Sequence[float]]) -> Floats:
    if not logits_by_year:
        raise ValueError("there is no year to fuse")
    return np.array([logits_by_year[year] for year in sorted(logits_by_year)], float)
