"""judge, for the years after a loss: asks for the passes that are left to try, then revises the driver.

A glance is a fact about some scenes and some pixels, so answers can come in any order and more than once.
Which glances count is worked out anew each time, from the catalogue and the patches.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date

from shapely.geometry.base import BaseGeometry

from alerts.contract import AlertEvent
from alerts.incident import Incident
from models.season import Season, season_of
from monitor.alerting import alert_on
from monitor.cells import Cell
from monitor.clock import Clock
from monitor.digest import digest
from monitor.lost_ground import LASTING_KINDS, LostGround, home_of, lost_grounds
from monitor.messages import LossAsked, Revisit, YearAsked, YearsSeen, revisit_envelope_id
from monitor.policy import Policy
from monitor.reconciling import reconcile
from monitor.shelves import SceneShelf
from monitor.store import Transaction
from monitor.store.revisits import Scored, YearRecord
from monitor.years import YEARS, Glance, Reading, best_of, worth_a_glance, year_of

# With one more loss, and in an answer twice as long, this is well under what Kafka allows by default.
_MAX_REVISIT_BYTES = 200_000

ContextOf = Callable[[BaseGeometry], dict[str, float]]
Passes = Mapping[date, Mapping[str, str]]


@dataclass(frozen=True)
class _Year:
    """Where one year after one loss stands."""

    year: int
    record: YearRecord
    glances: dict[str, Glance]
    """Those that count."""
    untried: dict[str, date]
    scores: Mapping[str, Scored]

    @property
    def best(self) -> str | None:
        return best_of(self.year, self.glances)

    @property
    def scored_by(self) -> tuple[str, ...]:
        return tuple(sorted(model for model, scored in self.scores.items() if scored.glance == self.best))

    def is_complete(self, model: str | None) -> bool:
        return not self.untried and (self.best is None or model in self.scored_by)

    def question(self) -> YearAsked:
        best = {self.best: self.glances[self.best]} if self.best else {}
        return YearAsked(untried=self.untried, best=best, scored_by=self.scored_by)

    def completed(self, model: str | None, passes: Passes) -> YearRecord:
        if not (self.best and model):
            return YearRecord(self.glances)
        best = self.glances[self.best]
        counting = [best] if self.year else [glance for glance in self.glances.values() if glance.surface]
        reading = Reading(self.year, counting, tuple(passes[best.day].values()), self.scores[model].score)
        return YearRecord(self.glances, reading, model)


def revisits_due(cells: Iterable[Cell], tx: Transaction) -> list[YearsSeen]:
    """For cells whose passes or incidents have changed."""
    return [
        YearsSeen(cell=str(cell))
        for cell in sorted(cells)
        if tx.catalogue.covers(cell) and tx.patches.incidents_in(cell)
    ]


def rescore(cells: Iterable[Cell], tx: Transaction) -> list[YearsSeen]:
    """Have the model in service read every year that it has not."""
    due = revisits_due(cells, tx)
    for each in due:
        tx.markers.change(_model_marker(Cell.parse(each.cell)), "")
    return due


def _model_marker(cell: Cell) -> str:
    return f"driver_model/{cell}"


def revise(
    seen: YearsSeen, tx: Transaction, policy: Policy, context_of: ContextOf, shelf: SceneShelf, clock: Clock
) -> list[Revisit | AlertEvent]:
    tx.markers.require("policy_version", policy.version)
    cell, now = Cell.parse(seen.cell), clock()
    tx.catalogue.put_faults_aside(seen.faults, now)
    _take_in(seen, tx)
    if cell not in policy.watch.cells or revisit_envelope_id(seen.cell) in tx.outbox:
        # The answer to a revisit that is under way leads here again.
        return []

    held = {day for day, held_in in tx.looks.held() if held_in == cell}
    passes = {day: scenes for day, scenes in tx.catalogue.passes(cell).items() if day not in held}
    # All years are read by one model: the last to have answered for this cell.
    model, open_ = tx.markers.get(_model_marker(cell)), []
    changed: dict[tuple[str, int], tuple[YearRecord, YearRecord]] = {}
    for incident, ground, years in _losses_at_home(cell, passes, tx):
        if not all(year.is_complete(model) for year in years):
            open_.append((incident, ground, years))
        else:
            records = ((year, year.completed(model, passes)) for year in years)
            changed |= {
                (incident.id, year.year): (year.record, record)
                for year, record in records
                if record != year.record
            }

    tx.revisits.save({key: record for key, (_, record) in changed.items()})
    revised = {
        id_
        for (id_, _), (old, new) in changed.items()
        if (old.reading, old.model) != (new.reading, new.model)
    }
    events = alert_on(reconcile([], [], revised, tx, policy, now), tx, policy, now) if revised else []
    if not open_:
        return list(events)
    asked = _revisit(cell, open_, passes, policy, context_of)
    shelf.stock(asked.all_scenes, tx.catalogue)
    return [*events, asked]


def _take_in(seen: YearsSeen, tx: Transaction) -> None:
    if not seen.model:
        return
    tx.outbox.settle(revisit_envelope_id(seen.cell))
    tx.markers.change(_model_marker(Cell.parse(seen.cell)), seen.model.version)
    known, stored = tx.incidents.with_ids(seen.losses), tx.revisits.records(seen.losses)
    answers = {(id_, year): answer for id_ in known for year, answer in seen.losses[id_].items()}
    records = {(id_, year): stored[id_].get(year, YearRecord()) for id_, year in answers}
    tx.revisits.save(
        {
            key: replace(records[key], glances=records[key].glances | answer.glances)
            for key, answer in answers.items()
            if answer.glances
        }
    )
    tx.revisits.add_scores(
        seen.model,
        {key: Scored(*scored) for key, answer in answers.items() for scored in answer.scores.items()},
    )


def _losses_at_home(
    cell: Cell, passes: Passes, tx: Transaction
) -> Iterator[tuple[Incident, LostGround, list[_Year]]]:
    grounds = lost_grounds(tx.patches.in_cell(cell))
    ids = [
        id_ for id_, sizes in tx.patches.sizes_px(grounds, LASTING_KINDS).items() if home_of(sizes) == cell
    ]
    records, scores, latitude_deg = tx.revisits.records(ids), tx.revisits.scores(ids), cell.centre_deg[1]
    pass_digests = {day: digest(day, *scenes)[:10] for day, scenes in passes.items()}
    in_leaf = {day for day in passes if season_of(day, latitude_deg) is Season.IN_LEAF}

    for id_, incident in sorted(tx.incidents.with_ids(ids).items()):
        days: dict[int, list[date]] = {year: [] for year in YEARS}
        for day in passes:
            year = year_of(day, incident.first_seen)
            # A doubtful report is not worth years of downloads, and regrowth does not show in winter.
            if year is not None and (
                incident.actionable and day in in_leaf if year else incident.actionable or incident.scenes
            ):
                days[year].append(day)
        years = []
        for year, own in days.items():
            record = records[id_].get(year, YearRecord())
            keys = {
                pass_digests[day] + pixels: day
                for day, pixels in zip(own, grounds[id_].digests(own), strict=True)
            }
            wanted = list(worth_a_glance(year, keys, record.glances))
            glances = {key: record.glances[key] for key in wanted if key in record.glances}
            untried = {key: keys[key] for key in wanted if key not in glances}
            years.append(_Year(year, record, glances, untried, scores[id_, year]))
        yield incident, grounds[id_], years


def _revisit(
    cell: Cell,
    open_: Iterable[tuple[Incident, LostGround, list[_Year]]],
    passes: Passes,
    policy: Policy,
    context_of: ContextOf,
) -> Revisit:
    """Of as many losses as fit one message. The rest follow its answer."""
    losses, days, size = {}, set(), 0
    for incident, ground, years in open_:
        questions = {year.year: year.question() for year in years if year.untried or year.best}
        losses[incident.id] = LossAsked(
            ground=ground.packed(), context=context_of(incident.outline), years=questions
        )
        for question in questions.values():
            days |= {*question.untried.values(), *(glance.day for glance in question.best.values())}
        if (size := size + len(losses[incident.id].model_dump_json())) > _MAX_REVISIT_BYTES:
            break
    return Revisit(
        cell=str(cell),
        grid=policy.watch.cells[cell].grid,
        passes={day: tuple(passes[day]) for day in sorted(days)},
        losses=losses,
    )
