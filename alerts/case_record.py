"""A case as JSON: for the API, `canopyd incidents show` and the evidence report's attachment."""

from datetime import date, datetime
from typing import Any, Self

from pydantic import BaseModel, Field
from shapely.geometry import mapping

from alerts.attribution import DriverRevision, Grounds, YearSeen
from alerts.captions import cause, driver_source, finding_lead, where
from alerts.case import Case
from alerts.contract import EventType, Finding
from alerts.geodesy import area_ha
from alerts.incident import Observation
from alerts.vocabulary import Activity, Driver, Level, Outcome, Severity, Status


class Summary(BaseModel):
    """An incident as a row of a list."""

    id: str
    status: Status
    level: Level | None = Field(description="Of its gravest finding.")
    severity: Severity | None
    alerted: bool = Field(description="Whether its alert stands.")
    area_ha: float
    first_seen: date
    driver: str
    driver_confidence: float
    cause: str = Field(description="The driver in words, marked if it is only a hint.")
    historic: bool
    verdict: Outcome | None
    longitude: float = Field(description="Of a point inside the loss, in WGS 84.")
    latitude: float
    where: str | None = Field(description="How it lies to the zone of its gravest finding, in words.")

    @classmethod
    def of(cls, case: Case) -> Self:
        return cls.model_validate(_fields(case))


class FindingRecord(Finding):
    lead: str = Field(description="A sentence for a person, which `zone_name` completes.")


class VerdictRecord(BaseModel):
    incident_id: str
    outcome: Outcome
    area_ha: float = Field(description="Of the ground that it speaks for.")
    visited_on: date
    recorded_at: datetime
    driver: Driver | None
    note: str | None = Field(description="Null also where it is withheld.")
    reporter: str | None = Field(description="Null also where it is withheld.")


class AlertRecord(BaseModel):
    id: str
    subject: str
    type: EventType
    time: datetime
    revision: int
    summary: str


class Record(Summary):
    """An incident with its evidence and history."""

    version: str = Field(description="To be sent with a verdict, to show what it was given on.")
    areas: list[str]
    confirmed_on: date | None
    last_grown: date | None
    activity: Activity
    driver_grounds: Grounds
    driver_source: str = Field(description="What gave the driver, and whether that was tested, in words.")
    burn_severity_ha: dict[str, float]
    findings: list[FindingRecord] = Field(description="Gravest first, with the permits considered.")
    timeline: list[YearSeen]
    driver_revisions: list[DriverRevision]
    observations: list[Observation]
    verdicts: list[VerdictRecord]
    alerts: list[AlertRecord]
    scenes: list[str]
    feeds: list[str]
    models: list[str]
    merged_ids: list[str] = Field(description="Incidents that continue as this one.")
    geometry: dict[str, Any] = Field(description="A GeoJSON Polygon or MultiPolygon.")
    new_geometry: dict[str, Any] | None = Field(description="Where older loss has grown, the new part.")

    @classmethod
    def of(cls, case: Case, *, with_notes: bool = False) -> Self:
        """Notes and names can put a witness at risk, so they are left out unless asked for."""
        incident, withheld = case.incident, {} if with_notes else {"note": None, "reporter": None}
        more = {
            "version": case.version,
            "driver_source": driver_source(incident.driver_grounds),
            "findings": [vars(finding) | {"lead": finding_lead(finding)} for finding in case.findings],
            "driver_revisions": case.revisions,
            "verdicts": [
                vars(v) | {"area_ha": round(area_ha(v.outline), 2)} | withheld for v in case.verdicts
            ],
            "alerts": [vars(event.data) | vars(event) for event in case.events],
            "geometry": mapping(incident.outline),
            "new_geometry": incident.new_outline and mapping(incident.new_outline),
        }
        return cls.model_validate(_fields(case) | more)


def _fields(case: Case) -> dict[str, Any]:
    return {
        **vars(case.incident),
        **vars(case),
        "cause": cause(case.incident),
        "longitude": round(case.point.x, 6),
        "latitude": round(case.point.y, 6),
        "where": next((f"{where(f)} {f.zone_name}".strip() for f in case.findings), None),
    }
