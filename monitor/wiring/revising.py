"""Wires the part of the role `judge` that revises drivers."""

from collections.abc import Sequence

from models.context import ContextLayers
from monitor.messages import Message, Topic, YearsSeen
from monitor.roles import Role
from monitor.shelves import SceneShelf
from monitor.stages.revise import revise
from monitor.wiring import Parts, Wiring
from monitor.worker import Subscription


def revising(parts: Parts) -> Wiring:
    context, shelf = ContextLayers(**parts.settings.context.model_dump()), SceneShelf(parts.storage)
    context.check()

    def handle(seen: YearsSeen, envelope_ids: Sequence[str]) -> Sequence[Message]:
        with parts.store.writing() as tx:
            # Of several reminders for one cell, the first does the work of all.
            if tx.outbox.settle(*envelope_ids) or seen.answer:
                tx.outbox.add(revise(seen, tx, parts.policy, context.features, shelf, parts.clock))
        return []

    return Wiring([Subscription(Role.JUDGE, Topic.YEARS, handle)])
