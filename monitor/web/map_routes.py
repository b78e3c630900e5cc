"""What a map needs for one view: incidents, zones and recent imagery."""

import json
from datetime import date
from typing import Annotated, Any, Literal

import shapely
from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field
from shapely.geometry.base import BaseGeometry

from alerts.captions import cause
from alerts.case import Bounds
from alerts.viewport import halves, thinned, width_deg
from monitor.cells import Cell
from monitor.store.listing import Cluster
from monitor.web.lanes import in_lane
from monitor.web.queries import View, ViewChoice
from monitor.web.site import TheSite
from monitor.web.zones import MAX_VERTICES

router = APIRouter(tags=["map"])

MAX_OUTLINES = 1_000
MAX_IMAGERY_CELLS = 150
_CLUSTER_PX = 100
_MAX_CLUSTERS_DOWN = 64
_MAX_IMAGERY_VIEW_DEG = 5
_SHARP_CELLS = 24
_ROUGH_PX, _SHARP_PX = 160, 640


class Feature(BaseModel):
    type: Literal["Feature"] = "Feature"
    properties: dict[str, Any]
    geometry: dict[str, Any]


class _Features(BaseModel):
    type: Literal["FeatureCollection"] = "FeatureCollection"
    features: list[Feature] = Field([], description="Simplified for drawing; do not measure them.")


class IncidentsInView(_Features):
    clusters: list[Cluster] = Field([], description=f"In place of features, above {MAX_OUTLINES} incidents.")


class ZonesInView(_Features):
    left_out: int = Field(description="Zones that are too small to show in this view.")


class CellsInView(BaseModel):
    cells: list[str] = Field([], description="Nearest the middle first.")
    sharp: bool = Field(False, description="Whether they are few enough to ask for sharp pictures.")
    too_wide: bool = False


class Imagery(BaseModel):
    day: date
    url: str = Field(description="The picture itself, as a `data:` URL.")
    bounds: Bounds


def feature(outline: BaseGeometry, **properties: Any) -> Feature:
    # Several times as fast as `mapping`.
    return Feature(properties=properties, geometry=json.loads(shapely.to_geojson(outline)))


@router.get("/map/incidents", dependencies=[in_lane("queries")])
def incidents_in_view(site: TheSite, view: Annotated[ViewChoice, Query()]) -> IncidentsInView:
    """Outlines with `id`, `status`, `alerted`, `area_ha` and `cause`; or clusters, where there are many."""
    side_deg = max(_CLUSTER_PX * view.pixel_deg, (view.bbox[3] - view.bbox[1]) / _MAX_CLUSTERS_DOWN)
    with site.monitor.store.reading() as tx:
        clusters = tx.listing.clusters(view.filters, side_deg)
        if sum(cluster.incidents for cluster in clusters) > MAX_OUTLINES:
            return IncidentsInView(clusters=clusters)
        listed = tx.listing.ranked(view.filters)
    outlines = thinned([row.incident.outline for row in listed], view.pixel_deg / 2, MAX_VERTICES)
    return IncidentsInView(
        features=[
            feature(outline, id=i.id, status=i.status, alerted=row.alerted, area_ha=i.area_ha, cause=cause(i))
            for row, outline in zip(listed, outlines, strict=True)
            for i in [row.incident]
        ]
    )


@router.get("/map/zones", dependencies=[in_lane("queries")])
def zones_in_view(site: TheSite, view: Annotated[View, Query()]) -> ZonesInView:
    """Cut to the view, with `id`, `name`, `kind` and `layer`."""
    drawn, left_out = site.atlas.in_view(view.bbox, view.pixel_deg)
    features = [feature(piece, id=z.id, name=z.name, kind=z.kind, layer=z.layer) for z, piece in drawn]
    return ZonesInView(features=features, left_out=left_out)


@router.get("/map/imagery")
def cells_in_view(site: TheSite, view: Annotated[View, Query()]) -> CellsInView:
    """The watched cells that may have a recent picture."""
    if not site.monitor.pollers:
        return CellsInView()
    west, south, _, north = view.bbox
    if max(width_deg(view.bbox), north - south) > _MAX_IMAGERY_VIEW_DEG:
        return CellsInView(too_wide=True)
    cells = site.monitor.policy.watch.cells_under(
        shapely.MultiPolygon([shapely.box(*b) for b in halves(view.bbox)])
    )
    if len(cells) > MAX_IMAGERY_CELLS:
        return CellsInView(too_wide=True)

    def off_middle(cell: Cell) -> float:
        x, y = cell.centre_deg
        return abs((x - west - width_deg(view.bbox) / 2 + 180) % 360 - 180) + abs(y - (south + north) / 2)

    return CellsInView(cells=list(map(str, sorted(cells, key=off_middle))), sharp=len(cells) <= _SHARP_CELLS)


@router.get("/map/imagery/{zone}/{column}/{row}", dependencies=[in_lane("imagery")])
def imagery_of_cell(site: TheSite, zone: int, column: int, row: int, sharp: bool = True) -> Imagery:
    """A cell's latest clear pass."""
    if (cell := Cell(zone, column, row)) not in site.monitor.policy.watch.cells:
        raise HTTPException(404, "this cell is not watched; /api/map/imagery lists those that are")
    with site.monitor.store.reading() as tx:
        passes_judged = len(tx.looks.judged_days(cell))
    backdrop = site.backdrop(cell, _SHARP_PX if sharp else _ROUGH_PX, passes_judged)
    return Imagery(day=backdrop.picture.day, url=backdrop.picture.url, bounds=backdrop.bounds_deg)
