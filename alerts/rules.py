"""Which tenure rules an incident appears to break."""

import shapely
from shapely.geometry.base import BaseGeometry

from alerts.contract import Finding
from alerts.geodesy import area_ha
from alerts.incident import Incident
from alerts.tenure import Tenure, Zone, ZoneKind
from alerts.vocabulary import Activity

KINDS_WITH_RULES = frozenset({ZoneKind.PROTECTED})
# Less than this can be the error of a boundary or of the image's position.
MIN_OVERLAP_HA = 0.1
# Ten pixels count, though on the ground they may be a little smaller than on the map.
_SCALE_ERROR = 0.95


def findings_for(incident: Incident, tenure: Tenure) -> tuple[Finding, ...]:
    """Loss that can be acted on in protected zones, whatever its driver; largest overlap first."""
    if not incident.actionable or incident.merged_into:
        return ()
    outline = incident.new_outline or incident.outline
    zones = [zone for zone in tenure.touching(outline) if zone.kind in KINDS_WITH_RULES]
    overlaps = [_overlap(outline, zone) for zone in zones]
    sure, least_ha = overlaps, MIN_OVERLAP_HA
    if incident.sure_outline:
        # The margin round a hot spot can reach into a zone from a fire outside it. Flames can be very small.
        sure = [_overlap(incident.sure_outline, zone) for zone in zones]
        least_ha = min(least_ha, area_ha(incident.sure_outline) / 2)
    if not zones or area_ha(sure[0] if len(sure) == 1 else shapely.union_all(sure)) < least_ha * _SCALE_ERROR:
        return ()
    findings = [
        Finding(
            rule="fire_in_protected_zone" if incident.activity is Activity.FIRE else "loss_in_protected_zone",
            zone_id=zone.id,
            zone_name=zone.name,
            zone_kind=zone.kind,
            overlap_ha=overlap_ha,
            layer=zone.layer,
            layer_version=zone.layer_version,
        )
        for zone, overlap in zip(zones, overlaps, strict=True)
        if (overlap_ha := round(area_ha(overlap), 2))
    ]
    return tuple(sorted(findings, key=lambda finding: -finding.overlap_ha))


def _overlap(outline: BaseGeometry, zone: Zone) -> BaseGeometry:
    shapely.prepare(zone.outline)
    return outline if zone.outline.contains_properly(outline) else outline.intersection(zone.outline)
