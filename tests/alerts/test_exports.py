"""Exports, read back by GDAL and by plain parsers."""

import csv
import html
import io
from dataclasses import replace
from datetime import date
from xml.etree import ElementTree

import pyogrio
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from alerts.exports import Format, Record, render
from alerts.plain_text import one_line
from alerts.vocabulary import Level, Severity, Status
from tests.support.alert_events import INCIDENT, finding

RING = shapely.box(-63.01, -9.01, -63, -9) - shapely.box(-63.009, -9.009, -63.001, -9.001)
ACROSS = shapely.box(179.999, 60, 180, 60.001) | shapely.box(-180, 60, -179.999, 60.001)
NAMES = st.text() | st.sampled_from(
    ["<script>x</script>", "=1+1", " @A1", "a;=1", "]]>", "\x1b[2J\0", "\t-1"]
)


def record(*findings, **changes):
    level, severity = (Level.VIOLATION, Severity.HIGH) if findings else (None, None)
    return Record(replace(INCIDENT, **changes), level, severity, bool(findings), ("north",), findings)


RECORDS = [
    record(finding(zone_name="Araribóia"), outline=RING),
    record(id="b", outline=ACROSS, status=Status.PROVISIONAL, confirmed_on=None),
]


def read_back(folder, records, format):
    path = folder / f"incidents{format.suffix}"
    path.write_bytes(render(records, format))
    return pyogrio.read_dataframe(path, layer="waypoints" if format is Format.GPX else None)


def csv_rows(records, format, **dialect):
    return list(csv.reader(io.StringIO(render(records, format).decode("utf-8-sig")), **dialect))


@pytest.mark.parametrize("format", [Format.GEOJSON, Format.GPKG])
def test_a_gis_gets_outlines_and_typed_fields(tmp_path, format):
    frame = read_back(tmp_path, RECORDS, format)
    assert frame.crs == "EPSG:4326"
    assert shapely.equals(frame.geometry.values, [RING, ACROSS]).all()
    first = frame.iloc[0]
    assert (first["rank"], first.level, first.severity, first.area_ha) == (1, "violation", "high", 4.2)
    assert first.zones == "Araribóia (protected, violation, 3.10 ha)"
    assert first.first_seen.date() == INCIDENT.first_seen
    assert frame.confirmed_on.isna().tolist() == frame.level.isna().tolist() == [False, True]


def test_kml_keeps_holes_and_both_sides_of_the_antimeridian(tmp_path):
    frame = read_back(tmp_path, RECORDS, Format.KML)
    for read, outline in zip(frame.geometry, (RING, ACROSS), strict=True):
        pin, *polygons = read.geoms
        assert shapely.union_all(polygons).equals(outline)
        assert outline.contains(pin)


def test_a_loss_that_is_not_in_a_zone_is_not_said_to_be():
    findings = [finding(zone_kind="permit", place=place) for place in ("beyond", "outside", "near")]
    header, row = csv_rows([record(*findings)], Format.CSV)
    assert row[header.index("zones")].split("; ") == [
        "beyond Rio Verde (permit, violation, 3.10 ha)",
        "outside every valid permit (permit, violation, 3.10 ha)",
        "near Rio Verde (permit, violation)",
    ]


def test_waypoints_and_rows_point_inside_the_loss(tmp_path):
    waypoints, rows = read_back(tmp_path, RECORDS, Format.GPX), read_back(tmp_path, RECORDS, Format.CSV)
    assert waypoints["name"].tolist() == rows["id"].tolist() == ["a", "b"]
    assert shapely.contains([RING, ACROSS], waypoints.geometry.values).all()
    assert rows.longitude.astype(float).tolist() == waypoints.geometry.x.tolist()
    assert "Araribóia" in waypoints.desc[0]


@pytest.mark.parametrize("format", Format)
def test_no_incidents_make_a_valid_file(tmp_path, format):
    if format is Format.KML:
        assert ElementTree.fromstring(render([], format)).find(".//{*}Placemark") is None
    else:
        assert read_back(tmp_path, [], format).empty


@given(NAMES)
def test_any_name_stays_text(name):
    records = [record(finding(zone_name=name), driver=name)]
    balloon = ElementTree.fromstring(render(records, Format.KML)).findtext(".//{*}description")
    assert "<" not in balloon.replace("<br>", "")
    assert one_line(name) in html.unescape(balloon)
    assert "<" not in ElementTree.fromstring(render(records, Format.GPX)).findtext(".//{*}desc")
    for format in (Format.CSV, Format.TOTALS):
        for delimiter in ",;":
            cells = [cell for row in csv_rows(records, format, delimiter=delimiter) for cell in row]
            risky = {cell for cell in cells if cell.strip().startswith(tuple("=+-@"))}
            assert risky <= {"-63.0405", "-9.9375"}


def test_totals_count_overlapping_zones_once_and_leave_out_false_alarms():
    twice = [finding(overlap_ha=1.1), finding(rule="rest"), finding(zone_id="2", overlap_ha=4)]
    records = [
        record(*twice, finding(zone_id="3", zone_kind="indigenous", overlap_ha=1)),
        record(finding(overlap_ha=1), finding(zone_id="2", overlap_ha=2)),
        record(finding(zone_kind="permit", place="outside"), first_seen=date(2023, 5, 1), driver="fire"),
        record(status=Status.RETRACTED),
    ]
    assert [",".join(row) for row in csv_rows(records, Format.TOTALS)] == [
        "year,driver,tenure,incidents,area_ha,area_ha_at_most",
        "2023,fire,all,1,4.2,4.2",
        "2023,fire,none,1,4.2,4.2",
        "2024,unknown,all,2,8.4,8.4",
        "2024,unknown,indigenous,1,1.0,1.0",
        "2024,unknown,protected,2,6.2,7.2",
    ]
