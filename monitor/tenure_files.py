"""Puts the configured layers and rules in force, unless what a file now holds looks like an accident."""

import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import shapely
import structlog
from shapely.geometry.base import BaseGeometry

from alerts.archives import files_of
from alerts.errors import AlertsError, LayerError, RulesError
from alerts.geodesy import areas_ha
from alerts.layer_config import TenureConfig
from alerts.rulebook import read_rules, shipped_rules
from alerts.tenure import Zone
from monitor.digest import digest
from monitor.inputs import named_apart
from monitor.live_tenure import EVERYWHERE, REJUDGE_MARKER, RULES_HELD_MARKER, RULES_MARKER, VERSION_MARKER
from monitor.store import Store, Transaction
from monitor.store.tenure import Edition

log = structlog.get_logger()

_SETTINGS_MARKER = "tenure_settings"
_MAX_ZONES_LOST = 0.2
_MAX_AREA_LOST = 0.6
_ACCEPT = "If that is right, run `canopyd tenure accept`; if not, restore the file"

_Stamp = tuple[tuple[str, int, int, int], ...]


@dataclass(frozen=True)
class Candidate:
    """What a layer's file holds now."""

    edition: Edition
    zones: list[Zone]


class TenureFiles:
    """One process's own copies of the files.

    It offers a file at its start and when that file changes, never because the store differs from it. So
    two judges whose copies differ do not undo each other.
    """

    def __init__(
        self, layers: Sequence[TenureConfig], rules: Path | None, areas: Mapping[str, BaseGeometry]
    ) -> None:
        self.layers, self._rules, self._areas = named_apart(layers), rules, areas
        self._paths = [layer.file for layer in self.layers] + ([rules] if rules else [])
        self._watched = digest(*(part for name in sorted(areas) for part in (name, areas[name].wkb)))
        self._settings = digest(*map(_settings_of, self.layers), rules and rules.name, self._watched)
        self._offered: dict[Path, _Stamp] = {}
        self._last_seen: dict[Path, _Stamp] = {}

    def start(self, store: Store, now: datetime) -> None:
        """A bad file stops the start unless an earlier edition, read with the same settings, stands in."""
        self._offer(self._stamps(), store, now, starting=True)

    def reload(self, store: Store, now: datetime) -> None:
        """Offer the files that have changed and then stayed as they are since the last call."""
        stamps, before = self._stamps(), self._last_seen
        self._last_seen = stamps
        if settled := {
            p: stamp for p, stamp in stamps.items() if self._offered.get(p) != stamp == before.get(p)
        }:
            self._offer(settled, store, now)

    def accept(self, store: Store, now: datetime) -> bool:
        """Put every file in force, however it has changed; returns whether any had."""
        return self._offer(self._stamps(), store, now, forced=True)

    def read(self, layer: TenureConfig, now: datetime) -> Candidate:
        # GeoPandas takes a second to import, which a run with no layer is spared.
        from alerts.zoning import read_layer

        stamp = _stamp(layer.file)
        found = read_layer(layer, self._areas)
        if _stamp(layer.file) != stamp:
            raise LayerError(f"{layer.file}: changed while it was read; wait until it is written")
        outlines = [zone.outline for zone in found.zones]
        watched = shapely.STRtree(outlines).query(
            np.array([*self._areas.values()], object), predicate="intersects"
        )[1]
        edition = Edition(
            name=found.name,
            settings=_settings_of(layer),
            version=found.version,
            accepted_at=now,
            origin=digest(socket.gethostname(), layer.file.absolute()),
            changed_at_s=max(changed_ns for *_, changed_ns in stamp) / 1e9,
            zones=len(outlines),
            area_ha=float(areas_ha(outlines).sum()),
            watched_zones=len(set(watched)),
            watched=self._watched,
            dates=sum(bool(z.terms.valid_from) + bool(z.terms.valid_until) for z in found.zones),
            roles=sorted(found.account.fields),
            notices=found.notices,
        )
        return Candidate(edition, found.zones + ([found.register] if found.register else []))

    def _stamps(self) -> dict[Path, _Stamp]:
        return {path: _stamp(path) for path in self._paths}

    def _offer(
        self,
        stamps: Mapping[Path, _Stamp],
        store: Store,
        now: datetime,
        *,
        starting: bool = False,
        forced: bool = False,
    ) -> bool:
        # Reading can take a while, so it is done before the lock is taken.
        read = [(layer, self._attempt(layer, now)) for layer in self.layers if layer.file in stamps]
        with store.writing() as tx:
            records, editions = tx.alerting.tenure, tx.alerting.tenure.editions()
            if starting or forced:
                tx.markers.change(_SETTINGS_MARKER, self._settings)
                records.keep_only([layer.label for layer in self.layers])
            elif tx.markers.get(_SETTINGS_MARKER) != self._settings:
                log.warning("tenure_not_reloaded", cause="a newer config is in force; restart on that")
                self._offered |= stamps
                return False
            for layer, new in read:
                old = editions.get(layer.label)
                comparable = old if old and old.settings == _settings_of(layer) and not forced else None
                if isinstance(new, AlertsError):
                    if not comparable:
                        raise new
                    _hold(layer.label, str(new), tx)
                elif comparable and starting and _is_stale_copy(new.edition, comparable):
                    log.warning("tenure_copy_is_older", layer=layer.label, in_force=comparable.version)
                elif doubt := comparable and doubt_about(new.edition, comparable):
                    _hold(layer.label, f"{layer.label}: {doubt}", tx)
                else:
                    _put_in_force(new, old, tx)
            if self._rules in stamps or (self._rules is None and (starting or forced)):
                self._offer_rules(tx, forced)
            changed = _note_version(tx)
        self._offered |= stamps
        return changed

    def _attempt(self, layer: TenureConfig, now: datetime) -> Candidate | LayerError:
        try:
            return self.read(layer, now)
        except LayerError as error:
            return error

    def _offer_rules(self, tx: Transaction, forced: bool) -> None:
        try:
            tx.markers.change(RULES_MARKER, read_rules(self._rules).as_json() if self._rules else "")
            tx.markers.change(RULES_HELD_MARKER, "")
        except RulesError as error:
            if forced or not tx.markers.get(RULES_MARKER):
                raise
            log.error("tenure_rules_held", cause=str(error))
            tx.markers.change(RULES_HELD_MARKER, str(error))


def doubt_about(new: Edition, old: Edition) -> str | None:
    """Why a layer that can be read should still not replace the one in force without a person's word."""

    def has_shrunk(now: int, before: int) -> bool:
        return now < (1 - _MAX_ZONES_LOST) * before and (before - now > 1 or not now)

    if has_shrunk(new.zones, old.zones):
        return f"it has shrunk from {old.zones:,} zones to {new.zones:,}. {_ACCEPT}"
    if new.watched == old.watched and has_shrunk(new.watched_zones, old.watched_zones):
        return f"its watched zones fell from {old.watched_zones:,} to {new.watched_zones:,}. {_ACCEPT}"
    if new.area_ha < (1 - _MAX_AREA_LOST) * old.area_ha:
        return f"it has shrunk from {old.area_ha:,.0f} ha to {new.area_ha:,.0f} ha. {_ACCEPT}"
    if lost := [role for role in old.roles if role not in new.roles]:
        return f"it no longer has a field for the {' or the '.join(lost)}. {_ACCEPT}"
    if has_shrunk(new.dates, old.dates):
        return f"it gives {new.dates:,} clear dates, where it gave {old.dates:,}. {_ACCEPT}"
    return None


def _is_stale_copy(new: Edition, old: Edition) -> bool:
    is_older = new.origin != old.origin and new.changed_at_s < old.changed_at_s
    return is_older and new.watched == old.watched and new.version != old.version


def _hold(layer: str, reason: str, tx: Transaction) -> None:
    log.error("tenure_layer_held", layer=layer, cause=reason)
    tx.alerting.tenure.hold(layer, reason)


def _put_in_force(new: Candidate, old: Edition | None, tx: Transaction) -> None:
    edition, records = new.edition, tx.alerting.tenure
    if old and old.version == edition.version:
        records.save(replace(edition, accepted_at=old.accepted_at))
    else:
        records.save(edition)
        records.replace_zones(edition.name, new.zones)
        log.info("tenure_layer_accepted", layer=edition.name, version=edition.version, zones=edition.zones)


def _note_version(tx: Transaction) -> bool:
    versions = [(edition.name, edition.version) for edition in tx.alerting.tenure.editions().values()]
    rules = tx.markers.get(RULES_MARKER) or shipped_rules().as_json()
    if changed := tx.markers.change(VERSION_MARKER, digest(sorted(versions), rules)):
        tx.markers.change(REJUDGE_MARKER, EVERYWHERE)
    return changed


def _settings_of(layer: TenureConfig) -> str:
    """Without the folder, which may differ from one machine to another."""
    return digest(layer.file.name, layer.model_dump_json(exclude={"file"}, exclude_defaults=True))


def _stamp(path: Path) -> _Stamp:
    """The change time also moves when an old file is moved or copied back into place."""
    try:
        stats = {file.name: file.stat() for file in files_of(path)}
    except OSError:
        return ()
    return tuple((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items())
