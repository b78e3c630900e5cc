"""When an incident's alert is raised, updated or retracted. An incident has at most one alert."""

from collections.abc import Sequence
from datetime import datetime

from shapely.geometry import Point, mapping

from alerts.contract import Alert, AlertEvent, Closure, EventType, Finding
from alerts.geodesy import coarsened
from alerts.incident import Incident
from alerts.vocabulary import Activity

_NOTABLE_AREA_CHANGE = 0.1
# These keep an event to about half of the megabyte that Kafka allows by default.
_MAX_VERTICES = 10_000
_MAX_LISTED = 200
_WHAT = {Activity.FIRE: "Suspected fire", Activity.CLEARING: "Suspected clearing"}


def next_revision(
    incident: Incident, findings: Sequence[Finding], last: AlertEvent | None, now: datetime
) -> AlertEvent | None:
    """What subscribers need to hear, given the last thing that they were told."""
    revision = last.data.revision + 1 if last else 1
    # With the time in it, an installation that starts afresh repeats no id that subscribers have seen.
    alert_id = last.data.alert_id if last else f"alert-{incident.id}-{int(now.timestamp()):x}"
    if last is None or not last.standing:
        if incident.historic or not findings:
            return None
        return _event(EventType.RAISED, incident, _alert(incident, findings, alert_id, revision), now)
    if incident.historic or not findings:
        return _event(EventType.RETRACTED, incident, _closed(last.data, incident), now)
    alert = _alert(incident, findings, alert_id, revision)
    if _differs(alert, last.data) or _points_elsewhere(last.data, alert, incident):
        return _event(EventType.UPDATED, incident, alert, now)
    return None


def _event(kind: EventType, incident: Incident, alert: Alert, now: datetime) -> AlertEvent:
    return AlertEvent(
        id=f"{alert.alert_id}.{alert.revision}", type=kind, subject=incident.id, time=now, data=alert
    )


def _alert(incident: Incident, findings: Sequence[Finding], alert_id: str, revision: int) -> Alert:
    inside = (incident.sure_outline or incident.new_outline or incident.outline).representative_point()
    main = findings[0]
    since = f"{'beside older loss ' if incident.new_outline else ''}first seen {incident.first_seen}"
    outline, tolerance_m = coarsened(incident.outline, _MAX_VERTICES)
    return Alert(
        alert_id=alert_id,
        revision=revision,
        summary=(
            f"{_WHAT.get(incident.activity, 'Suspected forest loss')}: "
            f"{'within ' if incident.sure_outline else ''}"
            f"{main.overlap_ha:.2f} ha in the {main.zone_kind} zone "
            f"{main.zone_name}, {since}.{_caveat(incident)}"
        ),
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
        findings=tuple(findings[:_MAX_LISTED]),
        scenes=incident.scenes[:_MAX_LISTED],
        feeds=incident.feeds,
        models=incident.models,
        burn_severity_ha=incident.burn_severity_ha,
        verdict=incident.verdict,
    )


def _caveat(incident: Incident) -> str:
    if not incident.vouched:
        return " Confirmed in the field." if incident.verdict else ""
    if not incident.feeds:
        return " Seen alight; no burn scar is confirmed yet."
    lacking = "confirmed" if incident.scenes else "seen"
    return f" Reported by {', '.join(incident.feeds)}; not yet {lacking} in imagery."


def _closed(last: Alert, incident: Incident) -> Alert:
    if incident.merged_into:
        closure, summary = Closure.MERGED, f"Continues as part of incident {incident.merged_into}."
    elif incident.actionable and incident.historic:
        closure, summary = (
            Closure.EVIDENCE_CHANGED,
            "Withdrawn: only loss from before the watch began is left.",
        )
    elif incident.actionable:
        closure, summary = Closure.RULE_CLEARED, "Withdrawn: the loss stands, but it breaks no tenure rule."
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
    def gist(alert: Alert) -> object:
        rules = {(finding.rule, finding.zone_id) for finding in alert.findings}
        return alert.driver, alert.first_seen, alert.confirmed_on is None, alert.verdict, rules

    return gist(new) != gist(old) or abs(new.area_ha - old.area_ha) >= _NOTABLE_AREA_CHANGE * old.area_ha
