"""The evidence report on one incident: a printable file with no script, and its data attached."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import shapely
from shapely.geometry import mapping
from shapely.geometry.base import BaseGeometry

from alerts.case import Case, Pictures, data_url
from alerts.case_record import Record
from alerts.contract import AlertEvent, Finding
from alerts.geodesy import area_ha
from alerts.pages import fill
from alerts.sketch import sketch
from alerts.tenure import Tenure, Zone, ZoneKind

_SUMS_FILE = "SHA256SUMS"
_CLOSE_VIEW_M, _WIDE_VIEW_M = 1_500, 10_000
_ZONE_MARGIN_DEG = 0.01


@dataclass(frozen=True)
class Evidence:
    case: Case
    pictures: Pictures | None
    tenure: Tenure
    title: str
    """Of the installation."""
    written_at: datetime
    software_version: str
    notices: Sequence[str] = ()
    with_notes: bool = False
    cited_zones: Sequence[Zone] = ()
    """Those that its alerts name, as they were then."""


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def render_evidence(evidence: Evidence) -> bytes:
    """The same evidence always gives the same bytes."""
    case, tenure = evidence.case, evidence.tenure
    outline, record = case.incident.outline, Record.of(case, with_notes=evidence.with_notes)
    shares = [(zone, round(area_ha(outline & zone.outline), 2)) for zone in tenure.touching(outline)]
    shares = sorted((share for share in shares if share[1]), key=lambda share: -share[1])
    zones = [zone for zone, _ in shares]
    close = sketch(outline, tenure, [], 2, _CLOSE_VIEW_M)
    wide = sketch(outline, tenure, [zone.outline for zone in zones], 1.2, _WIDE_VIEW_M)
    numbered = {zone.id: zone for zone in [*zones, *(drawn.zone for drawn in close.zones)]}

    in_force = {zone.id for zone in tenure.indexed}
    former = [zone for zone in evidence.cited_zones if zone.id not in in_force]

    files = dict(_attachments(evidence, record, {"zones.geojson": zones, "former-zones.geojson": former}))
    sums = {name: checksum(content) for name, content in files.items()}
    files[_SUMS_FILE] = "".join(f"{digest}  {name}\n" for name, digest in sums.items()).encode()
    layers = sorted({(zone.layer, zone.layer_version) for zone in tenure.indexed})
    return fill(
        "evidence.html",
        evidence=evidence,
        case=case,
        record=record,
        pictures=evidence.pictures,
        zones=list(numbered.values()),
        shares_ha={zone.id: share_ha for zone, share_ha in shares},
        numbers={id_: number for number, id_ in enumerate(numbered, 1)},
        close=close,
        wide=wide,
        former=[(zone, _citations(zone, case)) for zone in former],
        former_map=former and sketch(outline, Tenure(former), [], 2, _CLOSE_VIEW_M),
        layers=layers,
        outdated=sorted(
            {f.layer for f in case.findings if f.layer and (f.layer, f.layer_version) not in layers}
        ),
        sums=sums,
        seal=checksum(files[_SUMS_FILE]),
        archive_url=data_url(_zipped(files), "application/zip"),
    ).encode()


def _citations(zone: Zone, case: Case) -> list[tuple[AlertEvent, Finding]]:
    """A retraction only repeats the findings of the revision before it."""
    standing = (event for event in case.events if event.standing)
    return [(event, f) for event in standing for f in event.data.findings if f.zone_id == zone.id]


def _attachments(
    evidence: Evidence, record: Record, zones_by_file: Mapping[str, Sequence[Zone]]
) -> Iterator[tuple[str, bytes]]:
    case, outline = evidence.case, evidence.case.incident.outline
    yield "record.json", record.model_dump_json(indent=1).encode()
    yield "outline.geojson", _geojson([({"id": record.id, "area_ha": record.area_ha}, outline)])
    # A whole park can have a million points, and only its part near the loss bears on the hectares.
    near = shapely.union_all(shapely.envelope(shapely.get_parts(outline))).buffer(_ZONE_MARGIN_DEG, 1)
    for name, zones in zones_by_file.items():
        if zones:
            yield name, _geojson([(_properties(zone), zone.outline & near) for zone in zones])
    yield "rules.json", evidence.tenure.rules.as_json().encode()
    if case.alert_lines:
        yield "alerts.jsonl", "".join(f"{line}\n" for line in case.alert_lines).encode()
    if pictures := evidence.pictures:
        years = {f"year-{year}": picture for year, picture in pictures.years.items()}
        for name, picture in {"before": pictures.before, "after": pictures.after, **years}.items():
            if picture:
                yield f"{name}-{picture.day}.{picture.kind}", picture.content
                if picture.geotiff:
                    yield f"{name}-{picture.day}.tif", picture.geotiff


def _properties(zone: Zone) -> dict[str, Any]:
    terms = zone.terms
    return {
        **{key: getattr(zone, key) or None for key in ("id", "name", "kind", "layer", "layer_version")},
        **{key: getattr(terms, key) for key in ("valid_from", "valid_until", "phase", "allows")},
        "category": terms.category if zone.kind == ZoneKind.PROTECTED else None,
    }


def _geojson(features: Sequence[tuple[Mapping[str, Any], BaseGeometry]]) -> bytes:
    listed = [{"type": "Feature", "properties": own, "geometry": mapping(shape)} for own, shape in features]
    return json.dumps({"type": "FeatureCollection", "features": listed}, default=str).encode()


def _zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            # A bare ZipInfo has a fixed date.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
