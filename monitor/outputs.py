"""Writes `incidents.geojson` and `report.html` from the store."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from alerts.exports import geojson
from alerts.incident import Incident
from alerts.report import Entry, Report, render
from alerts.vocabulary import Status
from monitor.assembly import Monitor
from monitor.chips import ChipCache
from monitor.files import write_whole
from monitor.pictures import Photographer
from monitor.standing import notices_for

INCIDENTS_FILE = "incidents.geojson"
REPORT_FILE = "report.html"
MAX_LISTED_INCIDENTS = 2_000


class OutputKeeper:
    """Rewrites a running monitor's outputs when they are out of date, in at most a tenth of its time."""

    def __init__(self, monitor: Monitor, title: str) -> None:
        self._monitor, self._title = monitor, title
        self._written: object = None
        self._due_at_s = 0.0

    def refresh_if_due(self) -> None:
        if (started_s := time.monotonic()) >= self._due_at_s:
            try:
                self.refresh()
            finally:
                self._due_at_s = started_s + 10 * (time.monotonic() - started_s)

    def refresh(self) -> None:
        with self._monitor.store.reading() as tx:
            version = tx.markers.get("results_version")
        notices = notices_for(self._monitor)
        if (version, notices) != self._written:
            write_outputs(self._monitor, self._monitor.settings.data_dir, self._title, notices)
            self._written = version, notices


def write_outputs(monitor: Monitor, out: Path, title: str, notices: Sequence[str]) -> None:
    watch = monitor.policy.watch
    with monitor.store.reading() as tx:
        incidents, alerted = tx.incidents.all(), tx.alerting.alerted()
        totals = tx.incidents.totals()
        findings, observations = (
            tx.alerting.findings([i.id for i in incidents]),
            tx.incidents.observations([i.id for i in incidents]),
        )
        passes = {
            cell: {day: tuple(scenes) for day, scenes in tx.catalogue.passes(cell).items() if day in judged}
            for cell in watch.cells
            if (judged := tx.looks.judged_days(cell))
        }
    write_whole(out / INCIDENTS_FILE, geojson(incidents).encode())

    def rank(incident: Incident) -> tuple[object, ...]:
        order = (Status.CONFIRMED, Status.PROVISIONAL, Status.RETRACTED).index(incident.status)
        ended = incident.status is Status.RETRACTED
        return incident.id not in alerted, ended, incident.historic, order, -incident.area_ha

    incidents.sort(key=rank)
    if len(incidents) > MAX_LISTED_INCIDENTS:
        incidents = incidents[:MAX_LISTED_INCIDENTS]
        notices = [
            *notices,
            f"Only the first {len(incidents):,} incidents are shown; {INCIDENTS_FILE} has all.",
        ]
    photographer = Photographer(watch, ChipCache(monitor.storage, monitor.sources), passes)
    # Neighbours are pictured one after another, while their chips are in memory.
    by_place = sorted(incidents, key=lambda i: [round(edge * 20) for edge in i.outline.bounds])
    pictures = {i.id: photographer.before_and_after(i, observations[i.id]) for i in by_place}

    watched = shapely.union_all([area.outline for area in watch.areas])
    bounds = _view_bounds(watched)
    report = Report(
        title=title,
        written_at=monitor.clock(),
        notices=notices,
        entries=[
            Entry(i, findings[i.id], i.id in alerted, observations[i.id], pictures.get(i.id))
            for i in incidents
        ],
        totals=totals,
        standing_alerts=len(alerted),
        zones=monitor.policy.tenure.touching(watched),
        backdrops=list(photographer.backdrops(middle_deg=(bounds[0] + bounds[2]) / 2)),
        bounds_deg=bounds,
    )
    write_whole(out / REPORT_FILE, render(report).encode())


def _view_bounds(watched: shapely.Geometry) -> tuple[float, float, float, float]:
    """The narrower way round the globe; east may exceed 180."""
    longitudes, latitudes = shapely.get_coordinates(watched).T
    longitudes = min(longitudes, longitudes % 360, key=lambda values: round(float(np.ptp(values)), 6))
    return float(longitudes.min()), float(latitudes.min()), float(longitudes.max()), float(latitudes.max())
