"""Several sources for one place."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from monitor.assembly import open_configured
from monitor.config import load_config
from monitor.imagery.fallback import Sources
from monitor.roles import Role
from tests.support.daemon_process import Daemon
from tests.support.deliveries import GRID, Pass, a_clearing, publish
from tests.support.ground import CLOUD, EVERYWHERE, FOREST, NO_DATA, PLOT, SLASH, Ground, day
from tests.support.running import NOW, run_once, wait_until
from tests.support.sources import START, configure, listed, opened, stac_keys

pytestmark = pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
BUDGET = 0.3


def standing_forest():
    return [Pass.of(index) for index in range(5)]


def read(sources, grid=GRID):
    scenes = [scene for source in sources for scene in listed(source).scenes]
    return Sources(sources, lambda: NOW).read_pass(scenes, grid)


def test_a_later_source_is_not_paid_for_what_an_earlier_one_has(catalogue, hub, tmp_path):
    for taken in a_clearing():
        hub.passes.append(taken)
        if taken.day != day(3):
            publish(catalogue, taken)
    found = run_once(configure(tmp_path, stac_keys(catalogue), hub.config()))
    assert found.having("confirmed")[0]["first_seen"] == str(day(3))
    assert [order["input"]["data"][0]["dataFilter"]["timeRange"]["to"][:10] for order in hub.orders] == [
        str(day(3))
    ]


def test_only_the_gap_is_bought_and_the_first_sources_pixels_stay(catalogue, hub, tmp_path):
    publish(catalogue, Pass.of(0, (PLOT, NO_DATA), (np.s_[50:, :], CLOUD)))
    hub.passes.append(Pass.of(0, (EVERYWHERE, SLASH)))
    chip = read([opened(stac_keys(catalogue)), opened(hub.config(), tmp_path)], GRID.padded(16))
    bought = np.zeros((64, 64), bool)
    bought[PLOT] = True
    red = chip.pixels[2, 16:-16, 16:-16][:50]
    np.testing.assert_array_equal(red > (FOREST[2] + SLASH[2]) * 5_000, bought[:50])
    assert not chip.clear[16 + 50 :].any()
    assert [(order["output"]["width"], order["output"]["height"]) for order in hub.orders] == [(32, 22)]


@pytest.mark.parametrize(("longitude", "latitude", "epsg"), [(180, -16.8, 32760), (-63, 0, 32620)])
def test_a_gap_is_filled_on_the_antimeridian_and_the_equator(
    catalogue, hub, images, longitude, latitude, epsg
):
    place = Ground.around(longitude, latitude, epsg)
    grid = replace(
        GRID, epsg=32600 + epsg % 100, west_m=place.west_m, north_m=place.north_m - (epsg > 32700) * 10**7
    )
    place.write(images / f"{day(0)}.tif", (PLOT, NO_DATA))
    hub.passes.append(Pass.of(0, ground=place))
    sources = [opened({"name": "files", "folder": images}), opened(hub.config(), images.parent)]
    everywhere = place.outline().buffer(1)
    scenes = [source.search(everywhere, START, NOW, {}).scenes[0] for source in sources]
    assert Sources(sources, lambda: NOW).read_pass(scenes, grid).clear.all()


def test_the_configured_order_decides_whichever_came_first_and_can_be_changed(catalogue, hub, tmp_path):
    hub.passes += standing_forest()
    config = configure(tmp_path, stac_keys(catalogue), hub.config())
    assert run_once(config).incidents == []
    for taken in a_clearing():
        publish(catalogue, taken)
    late = run_once(config)
    assert late.statuses == ["confirmed"]
    assert (
        late.essence == run_once(configure(tmp_path / "at once", stac_keys(catalogue), hub.config())).essence
    )
    bought = len(hub.orders)
    assert run_once(configure(tmp_path, hub.config(), stac_keys(catalogue))).statuses == ["retracted"]
    assert len(hub.orders) == bought


def test_one_pass_from_two_sources_does_not_confirm_itself(catalogue, hub, tmp_path):
    for taken in a_clearing()[:4]:
        hub.passes.append(taken)
        # One gives the tile's time, the other the start of the datatake.
        publish(catalogue, taken)["properties"]["datetime"] = f"{taken.day}T14:37:12Z"
    assert run_once(configure(tmp_path, stac_keys(catalogue), hub.config())).statuses == ["provisional"]


def test_sources_that_cannot_be_listed_stop_no_other(catalogue, hub, images, tmp_path, monkeypatch):
    monkeypatch.delenv("CANOPYD_SENTINEL_HUB_CLIENT_SECRET")
    catalogue.replies += [(500, b"")] * 4
    hub.passes += a_clearing()
    broken = hub.config("sentinel-hub"), stac_keys(catalogue), {"name": "files", "folder": images / "gone"}
    found = run_once(configure(tmp_path, *broken, hub.config()))
    assert found.event_kinds == ["raised"]
    for cause in ("CLIENT_SECRET is not set", "answered 500", "not a folder"):
        assert cause in found.said


def test_late_passes_count_in_full_while_the_first_source_serves_no_pixels(catalogue, hub, tmp_path):
    """At first the plot seems to have always been bare. Only the late passes show that it was forest."""
    passes = [
        Pass.of(0, (PLOT, SLASH)),
        *(Pass.of(i) for i in (1, 2, 3)),
        *(Pass.of(i, (PLOT, SLASH)) for i in (4, 5)),
    ]
    for taken in passes:
        publish(catalogue, taken)
    catalogue.files_are_down, late = True, catalogue.items[1:4]
    del catalogue.items[1:4]
    hub.passes += [passes[0], *passes[4:]]
    config = configure(tmp_path, stac_keys(catalogue), hub.config())
    assert run_once(config).incidents == []
    catalogue.items += late
    hub.passes += passes[1:4]
    found = run_once(config)
    assert found.statuses == ["confirmed"]
    assert f"Set aside S2_{day(5)}: cannot be fetched" in found.said


def test_a_source_that_is_down_is_not_asked_for_every_scene(catalogue, hub, tmp_path):
    for taken in a_clearing():
        hub.passes.append(taken)
        publish(catalogue, taken)
    config = configure(tmp_path, hub.config(), stac_keys(catalogue))
    run_once(config, roles={Role.POLL, Role.TRACK, Role.DELIVER})
    hub.replies += [(503, b"", {})] * 99
    assert run_once(config, roles=set(Role) - {Role.POLL}).event_kinds == ["raised"]
    assert len(hub.orders) == 3


def test_when_the_budget_is_spent_the_next_source_takes_over_and_the_user_is_told(catalogue, hub, tmp_path):
    for taken in a_clearing():
        hub.passes.append(taken)
        publish(catalogue, taken, "planetary computer")
    config = configure(tmp_path, hub.config(monthly_units=BUDGET), stac_keys(catalogue, "planetary computer"))
    for _ in range(2):
        found = run_once(config)
        assert found.event_kinds == ["raised"]
        assert len(hub.orders) == 2
        assert f"copernicus: this month's {BUDGET} processing units are spent" in found.said
    with open_configured(load_config(config), set(Role), lambda: NOW) as monitor:
        registry, labels = monitor.worker.metrics.registry, {"source": "copernicus"}
        spent = registry.get_sample_value("canopyd_processing_units_spent", labels)
        assert spent == pytest.approx(sum(hub.charged_units), abs=1e-5)
        assert registry.get_sample_value("canopyd_processing_units_budget", labels) == BUDGET

    run_once(config, NOW + timedelta(31))
    assert "are spent" not in run_once(config, NOW + timedelta(62)).said
    assert len(hub.orders) == 5
    kept = [path for path in (tmp_path / "canopyd-data").rglob("*") if path.is_file()]
    assert [path.name for path in kept if b"HUSH" in path.read_bytes()] == []


def test_the_daemon_logs_and_exposes_no_key_or_signature(catalogue, hub, tmp_path):
    publish(catalogue, Pass.of(0), "planetary computer")
    hub.passes.append(Pass.of(0))
    catalogue.files = dict.fromkeys(catalogue.files, b"<Error>not an image</Error>")
    config = configure(tmp_path, stac_keys(catalogue, "planetary computer"), hub.config())
    config.write_text(config.read_text() + "\n[metrics]\nport = 0\n[web]\nport = 0")
    with Daemon(config) as daemon:
        wait_until(lambda: daemon.logged("scene_set_aside") and hub.charged_units)
        assert daemon.metric("canopyd_processing_units_spent", source="copernicus") > 0
        told = daemon.metrics_text()
        assert daemon.stop() == 0
    assert "hush" not in (told + daemon.log_path.read_text()).lower()


def test_cloud_is_judged_over_the_place_not_the_granule(catalogue, tmp_path):
    for taken in a_clearing():
        publish(catalogue, taken)["properties"]["eo:cloud_cover"] = 99.9
    for index in (5, 6):
        publish(catalogue, Pass.of(index), quality=9)["properties"]["eo:cloud_cover"] = 0
    assert run_once(configure(tmp_path, stac_keys(catalogue))).event_kinds == ["raised"]
    assert "cloud" not in str(catalogue.searches)
