"""The report on all incidents: one HTML file that needs no network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from markupsafe import Markup
from shapely.geometry import mapping
from xstatic.pkg import leaflet

from alerts.case import Backdrop, Bounds, Case, Pictures
from alerts.pages import fill
from alerts.tenure import Zone
from alerts.viewport import thinned
from alerts.vocabulary import Status

_DETAIL_DEG = 2e-5
_MAX_VERTICES = 150_000


@dataclass(frozen=True)
class Report:
    title: str
    written_at: datetime
    notices: Sequence[str]
    cases: Sequence[Case]
    in_full: int
    """So many, from the first, also have their tables of years and passes."""
    pictures: Mapping[str, Pictures | None]
    """By incident id."""
    totals: Mapping[Status, tuple[int, float]]
    """The number and hectares of all incidents, listed or not."""
    standing_alerts: int
    zones: Sequence[Zone]
    backdrops: Sequence[Backdrop]
    bounds_deg: Bounds


def render(report: Report) -> str:
    outlines = thinned([zone.outline for zone in report.zones], _DETAIL_DEG, _MAX_VERTICES)
    losses = thinned([case.incident.outline for case in report.cases], _DETAIL_DEG, _MAX_VERTICES)
    map_data = {
        "bounds": report.bounds_deg,
        "incidents": [
            {name: getattr(case.incident, name) for name in ("id", "status", "area_ha")}
            | {"alerted": case.alerted, "geometry": mapping(loss)}
            for case, loss in zip(report.cases, losses, strict=True)
        ],
        "zones": [
            {"label": f"{zone.name} ({zone.kind})", "kind": zone.kind, "geometry": mapping(outline)}
            for zone, outline in zip(report.zones, outlines, strict=True)
        ],
        "backdrops": [{"url": b.picture.url, "bounds": b.bounds_deg} for b in report.backdrops],
    }
    leaflet_js, leaflet_css = (
        Markup(Path(leaflet.BASE_DIR, name).read_text(encoding="utf-8"))
        for name in ("leaflet.js", "leaflet.css")
    )
    return fill(
        "report.html", report=report, map_data=map_data, leaflet_js=leaflet_js, leaflet_css=leaflet_css
    )
