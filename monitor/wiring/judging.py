"""Wires the role `judge`."""

from collections.abc import Sequence
from functools import partial

import structlog

from monitor.messages import CellObserved, Message, Review, Topic
from monitor.roles import Role
from monitor.shelves import EvidenceShelf
from monitor.stages.judge import judge, review
from monitor.wiring import Parts, Wiring
from monitor.worker import Subscription, with_outbox

log = structlog.get_logger()


def judging(parts: Parts) -> Wiring:
    store, policy, clock = parts.store, parts.policy, parts.clock
    with store.writing() as tx:
        has_judged = tx.markers.get("policy_version")
        if tx.markers.change("policy_version", policy.version) and has_judged:
            tx.outbox.add([Review()])
    shelf = EvidenceShelf(parts.storage)

    def handle(observed: CellObserved, envelope_ids: Sequence[str]) -> Sequence[Message]:
        # Fetched before the lock is taken. If it is gone, recovery asks for the look again.
        evidence, marks = shelf.get(observed.evidence_id), shelf.get(observed.fire_id)
        if evidence is None or marks is None:
            log.error("evidence_missing", cause="it was pruned, or the roles do not share `storage.url`")
            return []
        stage = partial(judge, evidence=evidence, marks=marks, policy=policy, clock=clock)
        return with_outbox(store, stage)(observed, envelope_ids)

    def handle_review(message: Review, envelope_ids: Sequence[str]) -> Sequence[Message]:
        with store.writing() as tx:
            # In a burst, the first review of some cells does the work of all that wait behind it.
            if tx.outbox.settle(*envelope_ids):
                tx.outbox.add(review(message, tx, policy, clock))
        return []

    return Wiring(
        [
            Subscription(Role.JUDGE, Topic.REVIEWS, handle_review),
            Subscription(Role.JUDGE, Topic.OBSERVATIONS, handle),
        ]
    )
