"""Who holds which land, and the rules that apply to it."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from shapely.geometry.base import BaseGeometry

from alerts.overlay import ZoneIndex
from alerts.rulebook import Land, Rulebook, shipped_rules
from alerts.terms import Terms

NO_TERMS = Terms()


class ZoneKind(StrEnum):
    PROTECTED = "protected"
    INDIGENOUS = "indigenous"
    COMMUNITY = "community"
    CONCESSION = "concession"
    PERMIT = "permit"
    COMMITMENT = "commitment"


TITLES = frozenset({ZoneKind.CONCESSION, ZoneKind.PERMIT})
"""The kinds that grant a right. The others restrict."""


@dataclass(frozen=True)
class Zone:
    id: str
    kind: ZoneKind
    name: str
    outline: BaseGeometry
    """Valid polygons in WGS 84."""
    layer: str
    layer_version: str
    terms: Terms = NO_TERMS

    @cached_property
    def land(self) -> Land:
        return Land(self.terms.category if self.kind == ZoneKind.PROTECTED else self.kind)


def content_id(parts: Iterable[str | bytes]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update((part if isinstance(part, bytes) else part.encode(errors="replace")) + b"\0")
    return hashed.hexdigest()[:12]


class Tenure:
    """All zones, indexed by place, with their rules."""

    def __init__(self, zones: Sequence[Zone] = (), rules: Rulebook | None = None) -> None:
        self.rules = rules or shipped_rules()
        in_order = sorted(zones, key=lambda zone: (zone.id, zone.layer))
        self.indexed = list({zone.id: zone for zone in in_order}.values())
        """What `index` numbers: the zones, and the ground that complete layers speak for."""
        self.zones = [zone for zone in self.indexed if not zone.terms.register]
        self.index = ZoneIndex(
            [zone.outline for zone in self.indexed],
            [self.tolerance_m(zone) for zone in self.indexed],
            [zone.terms.warn_within_m for zone in self.indexed],
        )

    @cached_property
    def version(self) -> str:
        return content_id([self.rules.as_json(), *(zone.id + zone.layer_version for zone in self.indexed)])

    def tolerance_m(self, zone: Zone) -> float:
        return self.rules.margins.tolerance_m if zone.terms.tolerance_m is None else zone.terms.tolerance_m

    def touching(self, outline: BaseGeometry) -> list[Zone]:
        found = (self.indexed[number] for number in self.index.touching(outline))
        return [zone for zone in found if not zone.terms.register]
