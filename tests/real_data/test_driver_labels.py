"""The published Cameroon label tables. Their images are not among the test data."""

from collections import Counter

import numpy as np
import pytest
from pyproj import Transformer
from scipy.spatial import KDTree

from training.drivers.folds import make_folds
from training.drivers.label_tables import read_listings
from training.drivers.recipe import load_driver_recipe
from training.drivers.scores import coordinates_macro_f1

PUBLISHED_COUNTS = [192, 493, 63, 135, 127, 97, 271, 147, 385, 215, 546, 53, 152, 132, 100]


def listed(data, name, table, *settings):
    recipe = load_driver_recipe(name, [f"events.tables=['{table}']", *settings])
    return recipe, [listing.event for listing in read_listings(recipe, data / "drivers/cam-forestnet-labels")]


def test_the_detailed_tables_hold_the_published_classes(data):
    recipe, events = listed(data, "cam-forestnet", "landsat_detailed/*.csv")
    counts = Counter(event.label for event in events)
    assert [counts[name] for name in recipe.class_names] == PUBLISHED_COUNTS
    assert Counter(event.fold for event in events) == {"train": 1860, "val": 458, "test": 790}


def test_folds_of_the_time_series_are_apart_and_blocks_take_the_locations_advantage(data):
    recipe, events = listed(data, "cam-forestnet-years", "timeseries_year1_folds.csv")
    folds = make_folds(events, recipe.split)
    assert sum(map(len, folds.parts.values())) == len(events) == 2090
    to_metres = Transformer.from_crs(4326, "+proj=aeqd +lon_0=12 +lat_0=4", always_xy=True).transform
    for fold, held_out in folds.parts.items():
        assert len(held_out) == pytest.approx(418, rel=0.25)
        assert len(held_out) + len(folds.rest(fold)) == len(events)
        ours, theirs = (
            np.array([to_metres(event.site.longitude, event.site.latitude) for event in part])
            for part in (held_out, folds.rest(fold))
        )
        assert KDTree(theirs).query(ours)[0].min() >= 1000 * folds.gap_km >= 100
    blocks = make_folds(events, recipe.split.model_copy(update={"method": "blocks"}))
    near, far = (coordinates_macro_f1(each, list(each.parts), recipe.class_names) for each in (folds, blocks))
    assert near > far + 0.1
