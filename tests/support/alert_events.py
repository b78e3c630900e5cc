"""Made-up incidents and alerts, for tests of what comes after the rules."""

from datetime import UTC, date, datetime

import shapely

from alerts.contract import Alert, AlertEvent, EventType, Finding
from alerts.incident import Incident
from alerts.vocabulary import Status

START = datetime(2024, 8, 20, 12, tzinfo=UTC)
INCIDENT = Incident(
    id="a",
    status=Status.CONFIRMED,
    outline=shapely.box(-63.041, -9.938, -63.04, -9.937),
    area_ha=4.2,
    first_seen=date(2024, 8, 14),
    confirmed_on=date(2024, 8, 19),
    driver="unknown",
    driver_confidence=0,
    historic=False,
    scenes=("one", "two"),
    models=("loss-1",),
)


def finding(**changes):
    fields = {"rule": "loss", "zone_id": "1", "zone_name": "Rio Verde", "zone_kind": "protected"}
    return Finding(**fields | {"overlap_ha": 3.1, "layer": "parks.gpkg", "layer_version": "v1"} | changes)


def event(incident="a", revision=1, time=START, **changes):
    """Raised at the first revision and updated after it; retracted if given a `closure`."""
    kind = EventType.RAISED if revision == 1 else EventType.UPDATED
    shared = (
        "area_ha",
        "first_seen",
        "confirmed_on",
        "driver",
        "driver_confidence",
        "scenes",
        "feeds",
        "models",
    )
    fields = {
        **{name: getattr(INCIDENT, name) for name in shared},
        "alert_id": f"alert-{incident}",
        "revision": revision,
        "summary": "Suspected forest loss.",
        "longitude": -63.0405,
        "latitude": -9.9375,
        "geometry": shapely.geometry.mapping(INCIDENT.outline),
        "geometry_tolerance_m": 0,
        "findings": [finding()],
    }
    return AlertEvent(
        id=f"alert-{incident}.{revision}",
        type=EventType.RETRACTED if changes.get("closure") else kind,
        subject=incident,
        time=time,
        data=Alert(**fields | changes),
    )
