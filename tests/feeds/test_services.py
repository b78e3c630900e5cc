"""The clients of GLAD's tiles, DETER and FIRMS."""

import logging
from datetime import date

import numpy as np
import pytest
import shapely

from monitor.logs import configure_logs
from tests.support.alert_files import BLOCK_HA, NORTH_DEG, WEST_DEG, days_after, deter_feature, write_raster
from tests.support.feed_servers import KEY, hotspot_table
from tests.support.following import Following, ago
from tests.support.ground import Ground

TILE = "070W_10S_060W_00N"
MIDDLE = Ground().outline().centroid.coords[0]


def seen(results):
    return [
        (incident["first_seen"], round(incident["area_ha"] / BLOCK_HA, 1)) for incident in results.incidents
    ]


def put_landsat(bucket, tmp_path, folder, year, level, day_of_year, names=("alert", "alertDate")):
    for name, value in zip(names, (level, day_of_year), strict=False):
        content = write_raster(tmp_path / "tile.tif", value, pixel_deg=0.00025).read_bytes()
        bucket.files[f"/GLADalert/C2/{folder}/{name}{year}_{TILE}.tif"] = content


@pytest.fixture
def landsat(bucket, tmp_path):
    put_landsat(bucket, tmp_path, "2023/final", 23, 0, 0)
    return Following(tmp_path, {"kind": "glad-l", "url": bucket.url})


@pytest.mark.parametrize("folder", ["2024/final", "2024/12_30", "2025/01_01", "current"])
def test_glad_l_is_found_and_dated_in_the_year_of_its_file(bucket, landsat, tmp_path, folder):
    put_landsat(bucket, tmp_path, folder, 24, 3, 60)
    found = landsat.run()
    assert (seen(found), found.event_kinds) == ([("2024-02-29", 1)], ["raised"])
    assert landsat.problem == ""


def test_glad_l_passes_over_an_incomplete_day_and_reads_both_live_years(bucket, landsat, tmp_path):
    put_landsat(bucket, tmp_path, "2025/02_10", 25, 3, 0, names=["alert"])
    put_landsat(bucket, tmp_path, "2025/02_09", 25, 3, 20)
    put_landsat(bucket, tmp_path, "2024/02_09", 24, 0, 0)
    assert seen(landsat.run(40)) == [("2025-01-20", 1)]


def test_glad_l_that_stops_publishing_is_a_failure(landsat):
    assert landsat.poll()[0] == [False]
    assert "has no tile of 2024" in landsat.problem


@pytest.fixture
def put_sentinel(bucket, tmp_path):
    def put(levels, days, uploaded="2025-01-01", **profile):
        for name, values in (("alert", levels), ("alertDate", days)):
            content = write_raster(tmp_path / "tile.tif", values, **profile).read_bytes()
            bucket.files[f"/S2alert/{name}/{TILE}.tif"] = content
        bucket.files["/S2alert/uploadDate.txt"] = uploaded.encode()

    return put


@pytest.fixture
def sentinel(bucket, tmp_path):
    return Following(tmp_path, {"kind": "glad-s2", "url": bucket.url})


def test_glad_s2_overwritten_in_place_is_read_again_once_its_upload_date_changes(put_sentinel, sentinel):
    put_sentinel(1, days_after(ago(9), 2018))
    found = sentinel.run()
    assert (seen(found), found.events) == ([(str(ago(9)), 1)], [])
    put_sentinel(2, days_after(ago(9), 2018))
    assert sentinel.poll() == ([True], [])
    put_sentinel(2, days_after(ago(9), 2018), uploaded="later")
    assert sentinel.run().event_kinds == ["raised"]


def test_glad_files_caught_in_mid_update_neither_misdate_nor_withdraw(put_sentinel, sentinel):
    put_sentinel(4, days_after(ago(9), 2018))
    sentinel.run()
    put_sentinel(4, 0, uploaded="later")
    found = sentinel.run()
    assert (seen(found), found.event_kinds) == ([(str(ago(9)), 1)], ["raised"])
    assert "400 records left out" in found.said


def test_a_tile_that_goes_missing_withdraws_nothing(bucket, put_sentinel, sentinel):
    put_sentinel(4, days_after(ago(9), 2018))
    sentinel.run()
    del bucket.files[f"/S2alert/alert/{TILE}.tif"]
    assert [sentinel.run(day).event_kinds for day in (1, 20)] == [["raised"]] * 2


def test_only_the_window_over_the_area_is_fetched(bucket, put_sentinel, sentinel):
    levels = np.zeros((2_048, 2_048), np.uint16)
    levels[1_000:1_020, 1_000:1_020] = 4
    put_sentinel(
        levels, levels // 4 * days_after(ago(9), 2018), corner=(WEST_DEG - 0.1, NORTH_DEG + 0.1), tiled=True
    )
    assert seen(sentinel.run()) == [(str(ago(9)), 1)]
    assert bucket.bytes_sent < sum(map(len, bucket.files.values())) / 4


@pytest.fixture
def amazon(deter, tmp_path):
    return Following(tmp_path, {"kind": "deter-amazon", "url": deter.url})


@pytest.mark.parametrize("latitude_first", [False, True])
def test_deter_pages_are_all_read_though_gids_repeat_and_next_links_lie(deter, amazon, latitude_first):
    deter.features = [deter_feature(ago(days), east=10 * days, side=8, gid="7_hist") for days in range(5)]
    deter.cap, deter.latitude_first = 2, latitude_first
    assert len(amazon.run().standing_alerts) == 5
    assert [request.query["startIndex"] for request in deter.requests[:4]] == ["0", "2", "4", "0"]


def test_deter_ids_that_roll_over_change_nothing(deter, amazon):
    deter.features = [deter_feature(ago(5))]
    amazon.run()
    deter.features = [deter_feature(ago(5), gid="9_hist")]
    assert amazon.poll(9) == ([True], [])


def test_a_renamed_area_still_hears_of_withdrawals(deter, amazon):
    deter.features = [deter_feature(ago(5))]
    amazon.run()
    deter.features = []
    amazon.config.write_text(amazon.config.read_text().replace('"forest"', '"renamed"'))
    assert [amazon.run(day).event_kinds[-1] for day in (1, 8)] == ["updated", "retracted"]


def test_deter_cerrado_has_its_own_layer_and_geometry_field(deter, tmp_path):
    ground = Ground.around(-47, -12, 32723)
    deter.features = [deter_feature(ago(5), outline=ground.outline(np.s_[:20, :20]))]
    found = Following(tmp_path, {"kind": "deter-cerrado", "url": deter.url}, ground=ground).run()
    assert [incident["area_ha"] for incident in found.incidents] == [4]


def test_a_deter_ring_that_crosses_itself_keeps_both_lobes(deter, amazon):
    east, south = WEST_DEG + 0.004, NORTH_DEG - 0.002
    bow_tie = shapely.Polygon([(WEST_DEG, NORTH_DEG), (east, south), (east, NORTH_DEG), (WEST_DEG, south)])
    deter.features = [deter_feature(ago(5), outline=bow_tie)]
    assert sum(incident["area_ha"] for incident in amazon.run().incidents) == pytest.approx(
        BLOCK_HA, rel=0.03
    )


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([(200, '<ows:Exception exceptionCode="NoApplicableCode">at -62.97')], "200 (NoApplicableCode)"),
        ([(200, '<wfs:FeatureCollection numberMatched="4" numberReturned="0"/>')], "not with alerts"),
        ([(503, "")] * 4, "answered 503"),
        ([None, (200, {"features": [], "numberMatched": 2})], "changed while they were read"),
    ],
)
def test_a_bad_deter_reply_names_its_cause_and_records_nothing(deter, amazon, replies, cause):
    deter.features, deter.cap = [deter_feature(ago(5)), deter_feature(ago(6))], 1
    deter.replies += replies
    assert amazon.poll() == ([False], [])
    assert cause in amazon.problem


@pytest.fixture
def fires(firms, tmp_path):
    return Following(
        tmp_path, {"kind": "firms", "url": firms.url, "products": ["VIIRS_SNPP_NRT", "MODIS_NRT"]}
    )


def test_a_hotspot_alerts_at_once_and_stays_when_the_feed_moves_on(firms, fires):
    firms.hotspots = [(*MIDDLE, ago(1), "n")]
    (alert,) = (event["data"] for event in fires.run().events)
    assert (alert["driver"], alert["findings"][0]["rule"]) == ("fire", "fire_in_protected_zone")
    assert shapely.Point(alert["longitude"], alert["latitude"]).distance(shapely.Point(MIDDLE)) < 2e-4
    firms.hotspots = []
    assert [fires.run(day).event_kinds for day in (1, 20)] == [["raised"]] * 2


def test_firms_is_asked_in_spans_of_five_days_that_leave_no_gap(firms, fires):
    fires.run()
    firms.hotspots = [(*MIDDLE, ago(-days), "h") for days in range(1, 18)]
    (message,) = fires.poll(17)[1]
    assert message["added"] == 2 * 17


@pytest.mark.parametrize("status", [200, 400])
def test_a_firms_error_in_plain_text_is_no_empty_table(firms, fires, monkeypatch, status):
    firms.error_status = status
    monkeypatch.setenv("FIRMS_MAP_KEY", "wrong")
    assert fires.poll()[0] == [False]
    assert "(Invalid MAP_KEY); check FIRMS_MAP_KEY" in fires.problem


def test_days_that_one_satellite_was_refused_for_are_asked_for_again(firms, fires):
    fires.run()
    firms.replies += [(400, "Exceeding allowed transaction limit.")]
    assert fires.poll(8)[0] == [False]
    firms.hotspots = [(*MIDDLE, ago(-1), "n")]
    assert fires.run(8).event_kinds == ["raised"]


def test_a_retired_satellite_does_not_silence_the_others(firms, fires):
    firms.hotspots, firms.retired = [(*MIDDLE, ago(1), "n")], ("VIIRS_SNPP_NRT",)
    found = fires.run()
    assert found.event_kinds == ["raised"]
    assert "VIIRS_SNPP_NRT: 127.0.0.1 answered 400" in found.said


@pytest.mark.parametrize(
    "replies",
    [
        [(500, KEY)] * 8,
        [(404, f"No page /api/area/csv/{KEY}")] * 2,
        [(999_999, "")] * 8,
        [(302, "", ("Location", KEY))] * 2,
    ],
)
def test_the_firms_key_is_in_no_log_error_or_database(firms, fires, capsys, caplog, replies):
    configure_logs(logging.DEBUG)
    firms.replies += replies
    assert fires.poll()[0] == [False]
    logged = capsys.readouterr().err + caplog.text
    configure_logs(logging.CRITICAL)
    assert "poll_failed" in logged
    assert KEY not in logged
    assert not any(KEY.encode() in file.read_bytes() for file in fires.config.parent.glob("*/canopyd.db*"))


def test_without_a_key_the_open_files_serve_and_the_weeks_file_bridges_a_gap(bucket, tmp_path):
    path = "/data/active_fire/noaa-20-viirs-c2/csv/J1_VIIRS_C2_South_America_{}.csv".format
    bucket.files[path("24h")] = hotspot_table([(10, 50, ago(0), "nominal")]).encode()
    feed = {"kind": "firms", "url": bucket.url, "products": ["VIIRS_NOAA20_NRT"], "region": "South_America"}
    watch = Following(tmp_path, feed, watch_from=date(2024, 12, 1))
    assert watch.run().events == []
    bucket.files[path("7d")] = hotspot_table([(*MIDDLE, ago(-1), "nominal")]).encode()
    assert watch.run(4).event_kinds == ["raised"]
    bucket.requests.clear()
    assert watch.poll(4) == ([True], [])
    assert [request.path for request in bucket.requests] == [path("24h")]
