import json
import subprocess
import sys
from datetime import date

import numpy as np
import pytest

from models.bands import SPECTRAL
from models.bundle import MANIFEST_FILE, load_bundle
from models.chip import Chip
from models.driver_model import DriverModel
from models.driver_picture import View, context_vector, picture_of, stretched, unstretched
from models.driver_traits import PictureFormat
from models.errors import BundleError
from models.fusion import calibrated_average, highest_logit
from models.grid import Grid
from models.reflectance import NODATA, to_reflectance
from models.spectra import BURNS, FORESTS, HERBS
from tests.support.driver_bundles import write_driver_bundle

SIDE_PX = 32
LOSS = np.pad(np.ones((8, 8), bool), 12)
WEIGHTS = [[0, 0, 0, -10, 0, 10], [0, 0, 0, 10, 0, 0]]


def write(folder, **changes):
    usual = {"classes": ("fire", "oil_palm"), "activities": ("fire", "plantation"), "weights": WEIGHTS}
    return write_driver_bundle(folder, **usual | changes)


def model(folder, **changes):
    return DriverModel(load_bundle(write(folder, **changes), "driver"))


def chip(around=FORESTS["rainforest"]):
    pixels = to_reflectance(np.where(LOSS, BURNS["char"][:, None, None], around[:, None, None]))
    return Chip(Grid(32720, 0, 0, SIDE_PX, SIDE_PX), date(2024, 1, 1), pixels, np.ones_like(LOSS))


def test_the_classes_belong_to_the_bundle_and_the_score_is_of_the_loss_alone(tmp_path):
    driver = model(tmp_path, bias=[1, 0], checked=["fire"], fusion="highest_logit")
    assert (driver.card.classes, driver.card.checked) == (("fire", "oil_palm"), ("fire",))
    assert (driver.card.activities["oil_palm"], driver.card.fusion) == ("plantation", "highest_logit")
    score = driver.score(chip(), LOSS, {})
    assert score.logits == pytest.approx((1.7, 0.75), abs=1e-4)
    assert not score.novel


def test_a_chip_is_novel_if_it_is_strange_or_mostly_missing_or_its_loss_is_hidden(tmp_path):
    assert model(tmp_path, max_novelty=0.1).score(chip(), LOSS, {}).novel
    driver, edged, hidden = model(tmp_path), chip(), chip()
    edged.pixels[:, :8] = NODATA
    assert driver.score(edged, LOSS, {}) == driver.score(chip(), LOSS, {})
    edged.pixels[:, :18] = NODATA
    hidden.clear[LOSS] = False
    assert driver.score(edged, LOSS, {}).novel
    assert driver.score(hidden, LOSS, {}).novel
    edged.pixels[:] = NODATA
    assert driver.score(edged, LOSS, {}).novel


def test_a_tropical_model_applies_only_from_its_year_and_under_tropical_canopy(tmp_path):
    tropical = model(tmp_path, first_year=1, scope="humid_tropics")
    assert tropical.applies(1, -10, chip())
    assert not tropical.applies(0, -10, chip())
    assert not tropical.applies(1, 51, chip(FORESTS["spruce"]))
    assert not tropical.applies(1, -10, chip(HERBS["pasture"]))
    assert model(tmp_path).applies(0, 51, chip(HERBS["pasture"]))


def test_output_that_is_not_a_number_is_an_error(tmp_path):
    with pytest.raises(BundleError, match="not numbers"):
        model(tmp_path, bias=[np.nan, 0]).score(chip(), LOSS, {})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"outputs": ["fire", "Oil palm"]}, "snake_case"),
        ({"outputs": ["fire", "mining"]}, "needs an activity"),
        ({"inputs": ["B05"]}, "inputs must be among"),
        ({"driver": None}, "has a `driver` section"),
    ],
)
def test_a_manifest_whose_parts_do_not_fit_is_refused(tmp_path, change, cause):
    path = write(tmp_path) / MANIFEST_FILE
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(BundleError, match=cause):
        load_bundle(tmp_path)


def test_a_picture_keeps_the_ground_in_place_at_another_pixel_size():
    region = np.zeros((48, 48), bool)
    region[6:12, 30:42] = True
    view = View(np.where(region, 0.2, 0.1)[None], ("B04",), 10, region)
    pixels, loss = picture_of(view, ["B04"], PictureFormat(side_px=32, pixel_m=15, white=0.4))
    assert np.argwhere(loss[0])[[0, -1]].tolist() == [[4, 20], [7, 27]]
    assert (pixels[0, 5, 24], pixels[0, 24, 5]) == pytest.approx((0.5, 0.25))


def test_a_picture_taken_per_chip_ignores_each_bands_gain_and_offset():
    reflectance = np.random.default_rng(0).uniform(0.02, 0.3, (6, SIDE_PX, SIDE_PX))
    recoloured = reflectance * np.linspace(0.7, 2, 6)[:, None, None] + 0.05
    form = PictureFormat(side_px=SIDE_PX, per_chip=True)
    first, second = (
        picture_of(View(r, SPECTRAL, 10, LOSS), SPECTRAL, form)[0] for r in (reflectance, recoloured)
    )
    assert first == pytest.approx(second, abs=0.01)


def test_a_published_picture_comes_back_from_its_reflectance():
    form, values = (
        PictureFormat(white=0.5, gamma=1.8, haze={"B02": 0.06}),
        np.linspace(0.1, 1, 4).reshape(1, 2, 2),
    )
    assert stretched(unstretched(values, ["B02"], form), ["B02"], form) == pytest.approx(values)


def test_missing_context_is_imputed():
    known, imputed = {"peat": np.nan, "road_km": 0, "other": 9}, {"water_km": 2, "road_km": 3, "peat": 1}
    assert context_vector(known, imputed).tolist() == [2, 0, 1]


def test_one_loud_year_wins_the_highest_logit_but_not_the_average():
    years = {3: [0, 2.0], 1: [3.0, 2.9], 2: [0, 2.0]}
    assert highest_logit(years) == (0, 1)
    assert calibrated_average(years, 1).argmax() == 1
    assert highest_logit({2: [0, 1], 1: [0, 1]}) == (1, 1)
    assert calibrated_average({1: [0, 2 * np.log(3)], 2: [5, 5]}, 2) == pytest.approx([0.375, 0.625])


def test_serving_drivers_imports_neither_torch_nor_rasterio():
    code = "import sys, models.driver_model, models.fusion, models.context; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "rasterio"} & set(loaded.split())
