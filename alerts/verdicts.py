"""What a person found in the field. It outranks the models."""

from dataclasses import dataclass, replace
from datetime import date, datetime

from shapely.geometry.base import BaseGeometry

from alerts.attribution import Basis, Grounds
from alerts.geodesy import area_ha
from alerts.incident import Incident
from alerts.vocabulary import Driver, Outcome, Status


@dataclass(frozen=True)
class Verdict:
    incident_id: str
    outcome: Outcome
    outline: BaseGeometry
    """What the alert was about at the time. The verdict says nothing of other ground, or of later events."""
    first_seen: date
    visited_on: date
    kinds: tuple[int, ...]
    """The kinds of report that it answers, in the monitor's codes."""
    recorded_at: datetime
    driver: Driver | None = None
    note: str | None = None
    reporter: str | None = None


def _unvisited_ha(incident: Incident, verdict: Verdict) -> float:
    return round(area_ha((incident.new_outline or incident.outline) - verdict.outline), 2)


def driver_found(incident: Incident, verdict: Verdict) -> Driver | None:
    """The verdict's driver, unless the loss has since more than doubled."""
    return verdict.driver if _unvisited_ha(incident, verdict) <= area_ha(verdict.outline) else None


def with_verdict(incident: Incident, verdict: Verdict | None, min_area_ha: float) -> Incident:
    """Rejected ground has been taken out of incidents before this."""
    if verdict is None or incident.merged_into:
        return incident
    if verdict.outcome is not Outcome.CONFIRMED:
        return replace(incident, verdict=verdict.outcome if incident.status is Status.RETRACTED else None)
    if driver := driver_found(incident, verdict):
        incident = replace(
            incident,
            driver=driver,
            driver_confidence=1.0,
            activity=driver.activity,
            driver_grounds=Grounds(
                basis=Basis.FIELD, checked=True, evidence=f"Found in the field on {verdict.visited_on}."
            ),
        )
    return replace(
        incident,
        status=Status.CONFIRMED,
        vouched=False,
        confirmed_on=incident.confirmed_on or verdict.visited_on,
        verdict=verdict.outcome if _unvisited_ha(incident, verdict) < min_area_ha else None,
    )
