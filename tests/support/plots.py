"""Zones and incidents drawn in metres, for testing the rules without a store."""

from dataclasses import replace
from datetime import date

import numpy as np
import shapely

from alerts.geodesy import area_ha, metres_per_degree
from alerts.incident import Incident
from alerts.ranking import Assessment, rank
from alerts.rules import findings_for
from alerts.tenure import Tenure, Zone, ZoneKind
from alerts.terms import Days, Terms
from alerts.vocabulary import Driver, Status

SEEN = date(2024, 6, 1)


def plot(west_m=0, east_m=200, south_m=0, north_m=100, latitude=0):
    """By default, two hectares."""
    across_m, up_m = metres_per_degree(np.array(latitude))
    return shapely.box(
        west_m / across_m, latitude + south_m / up_m, east_m / across_m, latitude + north_m / up_m
    )


def on(text):
    return Days(*[date.fromisoformat(text)] * 2)


def zone(kind="protected", west_m=-5_000, east_m=5_000, name="Reserve", latitude=0, **terms):
    outline = plot(west_m, east_m, -5_000, 5_000, latitude)
    return Zone(
        f"{kind} {west_m} {east_m} {terms}", ZoneKind(kind), name, outline, "layer", "v1", Terms(**terms)
    )


def loss(outline=None, **changes):
    outline = outline or plot()
    facts = (round(area_ha(outline), 2), SEEN, SEEN, Driver.UNKNOWN, 0, False, ("one", "two"), ("loss-1",))
    return replace(Incident("a", Status.CONFIRMED, outline, *facts), **changes)


def assess(incident, *zones, rules=None, timeline=None):
    tenure = Tenure(zones, rules)
    (findings,) = findings_for([incident], tenure, timeline)
    return Assessment(findings, *rank(incident, findings, tenure.rules))
