import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import Geod

from models.context import MAX_DISTANCE_KM, ContextLayers
from models.errors import ContextError
from tests.support.labelled import write_raster


def layer(path, *shapes, crs=4326):
    gpd.GeoSeries(shapes, crs=4326).to_crs(crs).to_file(path)
    return path


def true_km(*ends):
    return Geod(ellps="WGS84").inv(*ends)[2] / 1000


def test_distances_are_on_the_ground_and_from_the_edge(tmp_path):
    """So far north, the road to the east is the nearer, though it is more degrees away."""
    east, north = shapely.LineString([(20.11, 64), (20.11, 66)]), shapely.Point(20, 65.07)
    layers = ContextLayers(
        roads=layer(tmp_path / "roads.geojson", east, north),
        water=layer(tmp_path / "water.gpkg", shapely.Point(25, 60), crs=32634),
        concessions=layer(tmp_path / "concessions.geojson", shapely.box(10, 60, 30, 70)),
    )
    outline = shapely.box(20, 65, 20.01, 65.001)
    expected = {"road_km": true_km(20.01, 65, 20.11, 65), "water_km": MAX_DISTANCE_KM, "concession_km": 0}
    assert layers.features(outline) == pytest.approx(expected, abs=0.002)
    layers.roads.unlink()
    assert layers.features(outline) == pytest.approx(expected, abs=0.002)


def test_distances_cross_the_antimeridian(tmp_path):
    layers = ContextLayers(roads=layer(tmp_path / "roads.geojson", shapely.Point(-179.99, -17)))
    found = layers.features(shapely.Point(179.99, -17))
    assert found == pytest.approx({"road_km": true_km(179.99, -17, -179.99, -17)})


def test_terrain_is_measured_in_metres_from_a_raster_in_degrees(tmp_path):
    step_m = 1000 * true_km(20, 60, 20.001, 60)
    rising_eastwards = np.tile(np.arange(100, dtype=np.float32) * step_m / 10, (1, 100, 1))
    path = tmp_path / "heights.tif"
    write_raster(path, rising_eastwards, crs=4326, transform=Affine(0.001, 0, 19.95, 0, -0.001, 60.05))
    layers = ContextLayers(elevation=path)
    found = layers.features(shapely.box(19.998, 59.998, 20.003, 60.002))
    assert found["elevation_m_mean"] == pytest.approx(5 * step_m, abs=2)
    assert found["slope_deg_mean"] == pytest.approx(np.degrees(np.arctan(0.1)), abs=0.1)
    assert found["aspect_deg_mean"] == pytest.approx(-90, abs=1)
    assert layers.features(shapely.Point(21, 60)) == {}
    layers.check()


@pytest.mark.parametrize("kind", ["roads", "elevation"])
def test_a_faulty_layer_is_named_when_it_is_first_needed(tmp_path, kind):
    (tmp_path / "notes.txt").write_text("no map")
    for name in ("notes.txt", "absent.gpkg"):
        layers = ContextLayers(**{kind: tmp_path / name})
        with pytest.raises(ContextError, match=f"{name}: cannot be read"):
            layers.check()


def test_metres_that_pass_for_degrees_are_refused(tmp_path):
    with pytest.raises(ContextError, match="do not fit its coordinate system"):
        ContextLayers(water=layer(tmp_path / "water.geojson", shapely.Point(300_000, 8_900_000))).check()
