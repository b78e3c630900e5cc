"""When an incident's alert is raised, updated or retracted. An incident has at most one alert."""

from datetime import datetime

from shapely.geometry import Point, mapping

from alerts.captions import driver_name
from alerts.contract import Alert, AlertEvent, Closure, EventType
from alerts.geodesy import coarsened
from alerts.incident import Incident
from alerts.ranking import Assessment
from alerts.rulebook import ALERTING
from alerts.rules import sure_ground
from alerts.summaries import summary_of
from alerts.vocabulary import Activity, Driver, Level, Severity

_NOTABLE_SHARE = 0.1
_NOTABLE_HA = 0.1
# These keep an event to about half of the megabyte that Kafka allows by default.
_MAX_VERTICES = 10_000
_MAX_LISTED = 200


def next_revision(
    incident: Incident, assessment: Assessment, last: AlertEvent | None, now: datetime
) -> AlertEvent | None:
    """What subscribers need to hear, given the last thing that they were told."""
    revision = last.data.revision + 1 if last else 1
    # With the time in it, an installation that starts afresh repeats no id that subscribers have seen.
    alert_id = last.data.alert_id if last else f"alert-{incident.id}-{int(now.timestamp()):x}"
    if last is None or not last.standing:
        if assessment.severity is None:
            return None
        return _event(EventType.RAISED, incident, _alert(incident, assessment, alert_id, revision), now)
    if assessment.severity is None:
        return _event(EventType.RETRACTED, incident, _closed(last.data, incident, assessment), now)
    alert = _alert(incident, assessment, alert_id, revision)
    if _differs(alert, last.data) or _points_elsewhere(last.data, alert, incident):
        return _event(EventType.UPDATED, incident, alert, now)
    return None


def _event(kind: EventType, incident: Incident, alert: Alert, now: datetime) -> AlertEvent:
    return AlertEvent(
        id=f"{alert.alert_id}.{alert.revision}", type=kind, subject=incident.id, time=now, data=alert
    )


def _alert(incident: Incident, assessment: Assessment, alert_id: str, revision: int) -> Alert:
    inside, findings = sure_ground(incident).representative_point(), assessment.findings
    outline, tolerance_m = coarsened(incident.outline, _MAX_VERTICES)
    return Alert(
        alert_id=alert_id,
        revision=revision,
        summary=summary_of(incident, findings[0]) + _after_fire(incident),
        level=findings[0].level,
        severity=assessment.severity or Severity.LOW,
        areas=assessment.areas,
        area_ha=incident.area_ha,
        first_seen=incident.first_seen,
        confirmed_on=incident.confirmed_on,
        driver=incident.driver,
        driver_confidence=incident.driver_confidence,
        driver_grounds=incident.driver_grounds,
        activity=incident.activity,
        longitude=round(inside.x, 6),
        latitude=round(inside.y, 6),
        geometry=mapping(outline),
        geometry_tolerance_m=tolerance_m,
        findings=findings[:_MAX_LISTED],
        tenure_version=assessment.tenure_version,
        scenes=incident.scenes[:_MAX_LISTED],
        feeds=incident.feeds,
        models=incident.models,
        burn_severity_ha=incident.burn_severity_ha,
        verdict=incident.verdict,
    )


def _after_fire(incident: Incident) -> str:
    """A later year can name a driver while the rules still see a fire."""
    if incident.activity is not Activity.FIRE or incident.driver in (Driver.FIRE, Driver.UNKNOWN):
        return ""
    doubt = "" if incident.driver_grounds.checked else " (unverified)"
    return f" Later imagery suggests {driver_name(incident.driver)}{doubt}."


def _closed(last: Alert, incident: Incident, assessment: Assessment) -> Alert:
    """It keeps its findings and severity, so that it reaches everyone whom the alert did."""
    if incident.merged_into:
        closure, summary = Closure.MERGED, f"Continues as part of incident {incident.merged_into}."
    elif incident.actionable and incident.historic:
        closure, summary = (
            Closure.EVIDENCE_CHANGED,
            "Withdrawn: only loss from before the watch began is left.",
        )
    elif incident.actionable:
        closure, summary = Closure.RULE_CLEARED, "Withdrawn: the loss stands, but it breaks no tenure rule."
        if assessment.level == Level.INCONCLUSIVE:
            closure = Closure.INCONCLUSIVE
            summary = "Withdrawn: the loss stands, but it is not clear whether it breaks a tenure rule."
        summary += "".join(f" {finding.zone_name}: {finding.detail}" for finding in assessment.findings[:1])
    elif incident.verdict:
        closure, summary = Closure.REJECTED, "Withdrawn: no loss was found in the field."
    else:
        closure, summary = Closure.EVIDENCE_CHANGED, "Withdrawn: the evidence does not bear this loss out."
    changes = {"revision": last.revision + 1, "closure": closure, "merged_into": incident.merged_into}
    return last.model_copy(update={**changes, "summary": summary, "verdict": incident.verdict})


def _points_elsewhere(old: Alert, new: Alert, incident: Incident) -> bool:
    """A patrol that follows the old alert would not find the loss."""
    told = Point(old.longitude, old.latitude)
    return bool(told != Point(new.longitude, new.latitude) and not incident.outline.intersects(told))


def _differs(new: Alert, old: Alert) -> bool:
    """Zones go by name, so that redrawing a far corner of one is no news."""

    def gist(alert: Alert) -> object:
        rules = {(f.rule, f.level, f.zone_kind, f.zone_name) for f in alert.findings if f.level in ALERTING}
        evidence = alert.first_seen, alert.confirmed_on is None, alert.verdict
        return alert.driver, alert.activity, alert.severity, evidence, rules

    def at_fault_ha(alert: Alert) -> float:
        return sum(f.overlap_ha for f in alert.findings if f.rule == alert.findings[0].rule)

    return (
        gist(new) != gist(old)
        or not set(new.areas) <= set(old.areas)
        or _is_notable(new.area_ha, old.area_ha)
        or _is_notable(at_fault_ha(new), at_fault_ha(old))
    )


def _is_notable(new_ha: float, old_ha: float) -> bool:
    return round(abs(new_ha - old_ha), 2) >= max(_NOTABLE_SHARE * old_ha, _NOTABLE_HA)
