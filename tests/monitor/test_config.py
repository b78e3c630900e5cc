from datetime import date
from pathlib import Path

import pytest

from monitor.config import load_config
from monitor.errors import ConfigError
from monitor.first_config import Choices, write_first_config
from monitor.keys import read_key

AREA = '[[areas]]\nname = "a"\nbbox = [1, 1, 2, 2]\n'
SOURCE = AREA + "[[imagery]]\n"


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "canopyd.toml").write_text(text, encoding=encoding)
    return load_config(tmp_path / "canopyd.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('datadir = "x"\n' + AREA, "unknown key `datadir`; did you mean `data_dir`?"),
        (AREA + "watch_form = 2024-01-01", "unknown key `areas[1].watch_form`; did you mean `watch_from`?"),
        (AREA + "[metric]", "unknown key `metric`; did you mean `metrics`?"),
        (AREA + 'watch_from = "01/02/2024"', "`areas[1].watch_from`: write a date without quotes"),
        (AREA + 'file = "a.gpkg"', "give either `file` or `bbox`"),
        (AREA + AREA, "two `areas` are named a"),
        (AREA + '[[tenure]]\nkind = "park"\nfile = "a"', "`tenure[1].kind`"),
        (AREA + '[[tenure]]\nkind = "protected"\nfile = "a"\ncomplete = true', "applies only to concession"),
        (AREA + '[[tenure]]\nkind = "permit"\nfile = "a"\ncomplete = "b"', "no area is named b"),
        (AREA + '[[tenure]]\nkind = "permit"\nfile = "a"\nend_feld = "b"', "did you mean `end_field`"),
        (AREA + '[[tenure]]\nkind = "permit"\nfile = "a"\nallows = "fire"', "`allows` lists some of"),
        (AREA + "[detection]\nmin_area_ha = nan", "`detection.min_area_ha`"),
        ('data_dir = "C:\\Users\\me"\n' + AREA, "write Windows paths with /"),
        ("", "`areas`"),
        ('imagery = ["earthsearch"]\n' + AREA, "`imagery[1]`: `provider` is one of earth-search, "),
        ('imagery = ["landsat", "landsat"]\n' + AREA, "two sources are named landsat"),
        (SOURCE + 'name = "a"', "give a `provider`, a `stac_url` or a `folder`"),
        (SOURCE + 'provider = "landsat"\nmonthly_units = 5', "`monthly_units` does not apply to landsat"),
        (SOURCE + 'provider = "copernicus"\nfolder = "a"', "`folder` does not apply to copernicus"),
        (SOURCE + 'provider = "copernicus"\ntoken_url = "http://a.example"', "unencrypted; use https"),
        (SOURCE + 'provider = "copernicus"\nclient_secret = "HUSH"', "keys do not belong here"),
        (SOURCE + 'name = "a"\nstac_url = "https://me:HUSH@a.example"', "keys do not belong"),
        (SOURCE + 'name = "a"\nstac_url = "https://a.example?key=HUSH"', "keys do not belong"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(ConfigError) as raised:
        load(tmp_path, text)
    assert message in str(raised.value)
    assert "HUSH" not in str(raised.value)


def test_a_provider_is_named_in_one_line(tmp_path):
    first, second, third = load(
        tmp_path, 'imagery = ["earth-search-legacy", "copernicus", "landsat"]\n' + AREA
    ).imagery
    assert (first.name, first.collection) == ("earth-search-legacy", "sentinel-2-l2a")
    assert (second.service_url.host, second.monthly_units) == ("sh.dataspace.copernicus.eu", 10_000)
    assert (third.stac_url.host, third.collection) == ("planetarycomputer.microsoft.com", "landsat-c2-l2")


def test_a_first_config_lists_providers_in_order_and_names_their_keys(tmp_path):
    choices = Choices(["1,1,1.1,1.1"], [], ["sentinel-hub", "earth-search"], None, None, tmp_path, None)
    write_first_config(path := tmp_path / "canopyd.toml", choices, date(2024, 1, 1))
    assert [source.name for source in load_config(path).imagery] == ["folder", "sentinel-hub", "earth-search"]
    assert "CANOPYD_SENTINEL_HUB_CLIENT_SECRET" in path.read_text()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_comes_from_its_file_or_else_the_environment(tmp_path, monkeypatch, encoding):
    (file := tmp_path / "key").write_text("filed\r\n", encoding=encoding)
    monkeypatch.setenv("A_KEY", " ")
    assert read_key("A_KEY", None) is None
    monkeypatch.setenv("A_KEY", "set")
    assert [read_key("A_KEY", place).get_secret_value() for place in (file, None)] == ["filed", "set"]


@pytest.mark.parametrize(
    ("text", "cause"), [(None, "No such file"), ("\n", "is empty"), ("HUSH\nb", "more than a key")]
)
def test_a_faulty_key_file_is_named_but_not_shown(tmp_path, text, cause):
    if text:
        (tmp_path / "key").write_text(text)
    with pytest.raises(ConfigError, match=f"key: .*{cause}") as raised:
        read_key("A_KEY", tmp_path / "key")
    assert "HUSH" not in str(raised.value)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert load(tmp_path, AREA.replace("\n", "\r\n"), "utf-8-sig") == load(tmp_path, AREA)


def test_paths_are_relative_to_the_file(tmp_path):
    assert load(tmp_path, AREA).data_dir == tmp_path / "canopyd-data"
    assert load(tmp_path, 'data_dir = "~/forest"\n' + AREA).data_dir == Path.home() / "forest"


def test_metrics_are_served_on_loopback_by_default(tmp_path):
    assert load(tmp_path, AREA).metrics.host == "127.0.0.1"
