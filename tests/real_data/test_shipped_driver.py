"""The shipped driver model, through the daemon's own way in."""

import csv
from datetime import date

import numpy as np
import pytest
from PIL import Image

from models.bundle import SHIPPED_DRIVER_BUNDLE, load_bundle
from models.chip import Chip
from models.driver_model import DriverModel
from models.grid import Grid


@pytest.fixture(scope="module")
def model():
    return DriverModel(load_bundle(SHIPPED_DRIVER_BUNDLE, "driver"))


def score(model, blue_green_red):
    pixels = np.concatenate([blue_green_red, blue_green_red]).astype(np.int16)
    everywhere = np.ones(pixels.shape[1:], bool)
    return model.score(
        Chip(Grid(32750, 0, 0, *everywhere.shape), date(2024, 1, 1), pixels, everywhere), everywhere, {}
    )


def test_it_claims_no_check_on_sentinel_2(model):
    assert model.card.classes == ("plantation", "smallholder_agriculture", "grassland_shrubland")
    assert not model.card.checked
    assert "not on Sentinel-2" in model.card.caveat


def test_it_knows_its_own_chips_at_10_m_and_in_other_colours(model, data):
    """They were learned from, so this checks resampling, band order and stretch. It is no score."""
    folder = data / "drivers/forestnet-3class"
    with (folder / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))[::72]
    right = 0
    for row in rows:
        picture = Image.open(folder / row["file"]).convert("RGB").resize((model.side_px,) * 2, Image.BICUBIC)
        recoloured = np.asarray(picture)[..., ::-1] * (9.0, 14.0, 11.0) + (250, 60, 120)
        right += (
            model.card.classes[np.argmax(score(model, recoloured.transpose(2, 0, 1)).logits)] == row["label"]
        )
    assert right >= 0.75 * len(rows)


def test_what_is_no_landscape_is_novel(model):
    shape = (3, model.side_px, model.side_px)
    noise = np.random.default_rng(0).integers(100, 900, shape)
    checks = np.broadcast_to(300 + 500 * ((np.indices(shape[1:]) // 12).sum(axis=0) % 2), shape)
    assert [score(model, pixels).novel for pixels in (noise, checks, np.full(shape, 400))] == [True] * 3
