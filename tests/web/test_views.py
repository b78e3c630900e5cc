"""What a map's view holds: across the antimeridian, in both databases, and however crowded."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import shapely

from alerts.geodesy import normalised
from alerts.ranking import Assessment
from alerts.sketch import sketch
from alerts.tenure import Tenure, Zone, ZoneKind
from alerts.viewport import halves
from alerts.vocabulary import Severity
from benchmarks.web import MIDDLE, simulated_zones
from monitor.store import Store
from monitor.store.database import Database
from monitor.store.listing import Filters
from monitor.web import zones
from monitor.web.zones import ZoneAtlas
from tests.support.alert_events import INCIDENT, finding

WESTS = {"across": 179.995, "west-of-it": 179.5, "east-of-it": -179.5, "greenwich": 0}
ACROSS = Zone(
    "z", ZoneKind.PROTECTED, "Across", normalised(shapely.box(179.9, -17, 180.1, -16)), "layer", "1"
)


def square(west):
    return normalised(shapely.box(west, -16.5, west + 0.01, -16.49))


def check_listing(place):
    with closing(Database(place)) as database, Store(database).writing() as tx:
        tx.incidents.save([replace(INCIDENT, id=id_, outline=square(west)) for id_, west in WESTS.items()])
        named = {"greenwich": (finding(zone_name="Rio 100% Verde"),)}
        tx.alerting.save_assessments(
            {
                id_: Assessment(named.get(id_, ()), None if n else Severity.LOW, -n)
                for n, id_ in enumerate(WESTS)
            }
        )

        def ids(limit=None, offset=0, **filters):
            return [row.incident.id for row in tx.listing.ranked(Filters(**filters), limit, offset)]

        for west, east in ((179, 181), (179, -179), (-181, -179), (539, 541)):
            assert ids(bounds_deg=(west, -17, east, -16)) == ["across", "west-of-it", "east-of-it"]
        assert ids(bounds_deg=(-1, -17, 1, -16)) == ["greenwich"]
        assert ids(2, 1, bounds_deg=(-400, -90, 400, 90)) == ["west-of-it", "east-of-it"]
        assert [ids(text=text) for text in ("0% verde", "%", "_", "acr")] == [["greenwich"]] * 2 + [
            [],
            ["across"],
        ]
        clusters = tx.listing.clusters(Filters(), 0.1)
        assert sorted((round(c.longitude, 1), c.incidents, c.alerts) for c in clusters) == [
            (-179.5, 1, 0),
            (0, 1, 0),
            (179.5, 1, 0),
            (180, 1, 1),
        ]


def test_incidents_are_found_across_the_antimeridian(tmp_path):
    check_listing(tmp_path / "canopyd.db")


def test_and_in_postgres(postgres, unique):
    check_listing(postgres.new_database(unique))


def test_a_view_that_ends_on_the_antimeridian_is_one_box():
    assert halves((170, 0, 180, 1)) == [(170, 0, 180, 1)]
    assert halves((180, 0, 190, 1)) == [(-180, 0, -170, 1)]


def test_a_zone_across_the_antimeridian_is_drawn_whole_and_only_there():
    atlas = ZoneAtlas(Tenure([ACROSS]))
    drawn, _ = atlas.in_view((179, -18, 181, -15), 0.002)
    assert sum(piece.area for _, piece in drawn) == pytest.approx(0.2)
    assert atlas.in_view((-1, -18, 1, -15), 0.002)[0] == []


@pytest.mark.parametrize("west", [179.995, -179.99])
def test_a_printed_map_is_centred_and_to_scale_at_the_antimeridian(west):
    for around in ([], [ACROSS.outline]):
        drawn = sketch(square(west), Tenure([ACROSS]), around, 2, 1_500)
        assert [each.zone for each in drawn.zones] == [ACROSS]
        assert drawn.middle == pytest.approx((50, 50), abs=1)
        assert drawn.bar[1] == ("50 km" if around else "500 m")


def test_a_crowded_view_keeps_the_largest_zones_within_its_limits(monkeypatch):
    monkeypatch.setattr(zones, "MAX_ZONES", 20)
    monkeypatch.setattr(zones, "MAX_VERTICES", 1_000)
    made = simulated_zones(50, np.random.default_rng(0))
    drawn, left_out = ZoneAtlas(Tenure(made)).in_view((*MIDDLE - 5, *MIDDLE + 5), 0.0005)
    assert (len(drawn), left_out) == (20, 30)
    assert sum(shapely.get_num_coordinates(piece) for _, piece in drawn) <= 1_000
    assert max(made, key=lambda zone: zone.outline.area) in [zone for zone, _ in drawn]
    assert all(piece.area == pytest.approx(zone.outline.area, rel=0.1) for zone, piece in drawn)
