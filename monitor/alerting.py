"""Applies the tenure rules to incidents, and records the alerts that follow."""

from collections.abc import Collection
from datetime import datetime

from alerts.contract import AlertEvent
from alerts.incident import Incident
from alerts.revisions import next_revision
from alerts.rules import findings_for
from alerts.vocabulary import Level, Severity
from monitor.policy import Policy
from monitor.store import Transaction


def alert_on(
    incidents: Collection[Incident], tx: Transaction, policy: Policy, now: datetime
) -> list[AlertEvent]:
    findings = {incident.id: findings_for(incident, policy.tenure) for incident in incidents}
    tx.alerting.replace_findings(findings)
    last = tx.alerting.last_alerts(findings)
    events = [event for i in incidents if (event := next_revision(i, findings[i.id], last.get(i.id), now))]
    tx.alerting.add_alerts(events)
    last |= {event.subject: event for event in events}
    tx.alerting.save_assessments(
        [
            {
                "incident_id": i.id,
                "level": Level.VIOLATION if findings[i.id] else None,
                "severity": Severity.MEDIUM if findings[i.id] else None,
                "priority": i.area_ha + 1e6 * bool(findings[i.id]),
                "alerted": i.id in last and last[i.id].standing,
                "areas": [],
            }
            for i in incidents
        ]
    )
    return events
