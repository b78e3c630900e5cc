"""Small simulated driver data sets, laid out as their publishers' downloads."""

import csv
import json
import math

import numpy as np
import shapely
from affine import Affine
from PIL import Image

from models.bands import SPECTRAL
from models.spectra import BURNS, FORESTS, SOILS
from tests.support.labelled import placed, write_raster
from training.drivers.sources import SIMULATED_FILE

SIDE_PX = 48
LOSS = np.s_[12:24, 20:38]
"""Rows and columns. It is neither square nor central, so that a mirror or a transpose shows."""
YEARS = ("first", "second", "third", "fourth")
COLUMNS = ("label", "merged_label", "latitude", "longitude", "year", "example_path")
# Until the third year, mines look like logging.
COLOURS = {
    "Wildfire": [(200, 30, 30)] * 4,
    "Selective logging": [(30, 200, 30)] * 4,
    "Mining": [(30, 200, 30)] * 2 + [(30, 30, 200)] * 2,
}
AI2_BANDS = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B11", "B12")


def write_table(path, columns, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *rows])


def shapely_1_pickle(shape):
    """Protocol 3: call the class with no arguments, then set its state to the WKB."""
    name = f"shapely.geometry.{shape.geom_type.lower()}\n{shape.geom_type}\n".encode()
    return b"\x80\x03c" + name + b")RB" + len(shape.wkb).to_bytes(4, "little") + shape.wkb + b"b."


def _write_event(folder, outline, loss, colour, stem, rng):
    (folder / "images/visible").mkdir(parents=True)
    (folder / "forest_loss_region.pkl").write_bytes(shapely_1_pickle(outline))
    picture = np.full((SIDE_PX, SIDE_PX, 3), 40)
    picture[loss] = colour
    Image.fromarray((picture + rng.integers(8, size=picture.shape)).astype(np.uint8)).save(
        folder / f"images/visible/{stem}.png"
    )


def _write_extras(folder, loss, infrared_file, stored, longitude, latitude):
    """In the loss, NIR is 0.1 and the ground is 700 m high. A street passes 0.01 degrees to the north."""
    infrared, altitude = np.full((SIDE_PX, SIDE_PX, 3), 0.3), np.full((SIDE_PX, SIDE_PX), 700.0)
    infrared[loss], altitude[:4] = 0.1, 0
    (folder / "images/infrared").mkdir()
    (folder / "auxiliary").mkdir()
    np.save(folder / "images/infrared" / infrared_file, stored(infrared))
    np.save(folder / "auxiliary/altitude.npy", altitude)
    np.save(folder / "auxiliary/slope.npy", np.full_like(altitude, 1250))
    np.save(folder / "auxiliary/aspect.npy", np.array([None]))
    np.save(folder / "auxiliary/gain.npy", np.zeros((1, SIDE_PX, SIDE_PX), np.uint8))
    (folder / "auxiliary/peat.json").write_text('{"peat": true}')
    return {"lat": str(latitude + 0.01), "lon": str(longitude)}


def _cameroon_outline(longitude, latitude, pixel_m):
    """A right triangle about its centroid, with its corner in the north-east; and pixels well inside it."""
    east, north = 6 * pixel_m / 111_320 / math.cos(math.radians(latitude)), 4 * pixel_m / 110_574
    corners = [(longitude + x * east, latitude + y * north) for x, y in ((1, 1), (-2, 1), (1, -2))]
    rows, columns = np.indices((SIDE_PX, SIDE_PX)) + 0.5 - SIDE_PX / 2
    return shapely.Polygon(corners), (rows > -4) & (columns < 6) & (rows / 4 < columns / 6 + 1)


def _sites(per_class):
    """Each in a block of its own."""
    for n, label in enumerate(list(COLOURS) * per_class):
        yield label, 9.1234567891 + 0.6 * (n % 7), 2.2 + 0.6 * (n // 7)


def write_cameroon(root, per_class=6, pixel_m=15, table="labels/Landsat final versions/detailed/all.csv"):
    rng, rows = np.random.default_rng(0), []
    for label, longitude, latitude in _sites(per_class):
        path = f"my_examples_landsat_final_detailed/{longitude}_{latitude}"
        outline, loss = _cameroon_outline(longitude, latitude, pixel_m)
        _write_event(root / path, outline, loss, COLOURS[label][-1], f"2017_{longitude}_{latitude}", rng)
        street = _write_extras(
            root / path,
            loss,
            "2017_ir_0.npy",
            lambda infrared: (infrared.swapaxes(0, 1) * 10_000).astype(np.uint16),
            longitude,
            latitude,
        )
        (root / path / "auxiliary/closest_street.json").write_text(json.dumps(street))
        rows.append((label, label, round(latitude, 4), round(longitude, 4), 2017, path))
    write_table(root / table, COLUMNS, rows)
    (root / SIMULATED_FILE).touch()
    return root


def write_cameroon_years(root, per_class=6):
    rng, rows = np.random.default_rng(0), []
    for index, year in enumerate(YEARS):
        for label, longitude, latitude in _sites(per_class):
            path = f"my_examples_landsat_nir_per_year/{longitude}_{latitude}_{year}"
            outline, loss = _cameroon_outline(longitude, latitude, 30)
            _write_event(
                root / path, outline, loss, COLOURS[label][index], f"2017_{longitude}_{latitude}", rng
            )
            rows.append((label, label, latitude, longitude, 2017, path))
    columns, tables = ("label", "merged_lab", *COLUMNS[2:]), root / "splits_timeseries/Y1&Y2&Y3&Y4/fold1_val"
    write_table(tables / "train.csv", columns, [row for n, row in enumerate(rows) if n % 3])
    write_table(tables / "val.csv", columns, rows[::3])
    (root / SIMULATED_FILE).touch()
    return root


def write_indonesia(root):
    rng, outline = np.random.default_rng(0), shapely.MultiPolygon([shapely.box(20.1, 12.1, 37.9, 23.9)])
    groups = {"Plantation": (200, 30, 30), "Smallholder agriculture": (30, 200, 30), "Other": (30, 30, 200)}
    for latitude, part in enumerate(("train", "val", "test")):
        rows = []
        for longitude, (group, colour) in enumerate(groups.items(), start=110):
            path = f"examples/{latitude}_{longitude}"
            _write_event(root / path, outline, LOSS, colour, "composite", rng)
            Image.new("RGB", (SIDE_PX, SIDE_PX), colour).save(
                root / path / "images/visible/2015_06_01_cloud_0.png"
            )
            street = _write_extras(
                root / path,
                LOSS,
                "composite.npy",
                lambda ir: (ir * 250).astype(np.uint8),
                longitude,
                latitude,
            )
            (root / path / "auxiliary/osm.json").write_text(json.dumps({"closest_street": street}))
            rows.append(("Fish pond", group, latitude, longitude, 2012, path))
        write_table(root / f"{part}.csv", COLUMNS, rows)
    (root / SIMULATED_FILE).touch()
    return root


def sentinel_chip(burned, seed):
    """Six bands of reflectance x 10,000, with a burn or bare soil in the middle."""
    spectra = np.tile(FORESTS["sclerophyll"][:, None, None], (1, SIDE_PX, SIDE_PX))
    spectra[:, 12:36, 12:36] = (BURNS["char"] if burned else SOILS["pale_soil"])[:, None, None]
    return (spectra * np.random.default_rng(seed).normal(10_000, 300, spectra.shape)).astype(np.uint16)


def write_ai2(root, count=14):
    for n in range(count):
        window = root / f"windows/peru{n % 2}/feat_{n}"
        label = "unlabeled" if n == 0 else ("burned", "agriculture-small")[n % 2]
        (window / "layers/label").mkdir(parents=True)
        features = [{"type": "Feature", "geometry": None, "properties": {"new_label": label}}]
        (window / "layers/label/data.geojson").write_text(json.dumps({"features": features}))
        (window / "metadata.json").write_text(json.dumps({"options": {"split": "val" if n < 4 else "train"}}))
        for index, layer in enumerate(("post_sentinel2", "post_sentinel2.1", "pre_sentinel2")):
            planes = np.full((len(AI2_BANDS), SIDE_PX, SIDE_PX), 9000, np.uint16)
            if layer.startswith("post"):
                planes[[AI2_BANDS.index(band) for band in SPECTRAL]] = sentinel_chip(n % 2 == 0, [n, index])
            write_raster(
                window / "layers" / layer / "_".join(AI2_BANDS) / "geotiff.tif", planes, **placed(n / 4)
            )
    (root / SIMULATED_FILE).touch()
    return root


def write_sentinel_chips(root, places, *, labelled=True):
    """A table of GeoTIFFs in Tasmania, in degrees, so that their pixels are narrower than they are tall."""
    rows = []
    for place in places:
        grid = Affine(9e-5, 0, 145 + place / 20, 0, -9e-5, -42)
        write_raster(
            root / f"{place}.tif", sentinel_chip(place % 2, place), SPECTRAL, crs=4326, transform=grid
        )
        rows.append((f"{place}.tif", ("Clearcut", "not clearcut")[place % 2] if labelled else ""))
    write_table(root / "labels.csv", ("file", "label"), rows)
    return root
