"""Applies the tenure rules to incidents, and records the alerts that follow."""

import uuid
from collections.abc import Collection, Sequence
from datetime import datetime

import shapely

from alerts.contract import AlertEvent
from alerts.incident import Incident
from alerts.ranking import Assessment, rank
from alerts.revisions import next_revision
from alerts.rules import findings_for
from monitor.dating import Dater
from monitor.live_tenure import ALL_DONE, REJUDGED_MARKER
from monitor.policy import Policy
from monitor.store import Transaction
from monitor.watch import Watch

_INCIDENTS_AT_ONCE = 2_000
_CELL_DEG = 0.05


def alert_on(
    incidents: Collection[Incident], tx: Transaction, policy: Policy, now: datetime
) -> list[AlertEvent]:
    """The events come in the order of `incidents`."""
    if not incidents:
        return []
    tenure, nearby = policy.tenure_in(tx), _by_place(list(incidents))
    dater = Dater(nearby, tx, policy.watch, tenure.rules.margins.unseen_days)
    judged = zip(nearby, findings_for(nearby, tenure, dater), _areas_of(nearby, policy.watch), strict=True)
    assessed = {
        incident.id: Assessment(findings, *rank(incident, findings, tenure.rules), areas, tenure.version)
        for incident, findings, areas in judged
    }
    tx.alerting.save_assessments(assessed)
    last = tx.alerting.last_alerts(assessed)
    events = [event for i in incidents if (event := next_revision(i, assessed[i.id], last.get(i.id), now))]
    tx.alerting.add_alerts(events)
    return events


def rejudge_some(tx: Transaction, policy: Policy, now: datetime) -> bool:
    """After a change of tenure, judge the next batch of incidents by it; returns whether more are left."""
    through = tx.markers.get(REJUDGED_MARKER)
    if through is None or through == ALL_DONE:
        return False
    ids = tx.alerting.incident_ids_after(through, _INCIDENTS_AT_ONCE)
    tx.outbox.add(alert_on(tx.incidents.with_ids(ids).values(), tx, policy, now))
    more = len(ids) == _INCIDENTS_AT_ONCE
    tx.markers.change(REJUDGED_MARKER, ids[-1] if more else ALL_DONE)
    tx.markers.change("results_version", uuid.uuid4().hex)
    return more


def _by_place(incidents: Sequence[Incident]) -> list[Incident]:
    """Neighbours are dated one after another, while their cell's passes are in memory."""
    places = (shapely.bounds([incident.outline for incident in incidents])[:, :2] // _CELL_DEG).tolist()
    return [incidents[number] for number in sorted(range(len(incidents)), key=places.__getitem__)]


def _areas_of(incidents: Sequence[Incident], watch: Watch) -> list[tuple[str, ...]]:
    found: list[tuple[str, ...]] = [()] * len(incidents)
    index = shapely.STRtree([incident.outline for incident in incidents])
    for area, number in index.query(
        [area.outline for area in watch.areas], predicate="intersects"
    ).T.tolist():
        found[number] += (watch.areas[area].name,)
    return found
