"""Wires the role `inspect`, which has no store."""

from monitor.chips import ChipCache
from monitor.config import Settings
from monitor.imagery.fallback import Sources
from monitor.messages import Topic
from monitor.registry import Registry, ServingModels
from monitor.roles import Role
from monitor.shelves import EvidenceShelf
from monitor.stages.inspect import inspect
from monitor.stages.revisit import revisit
from monitor.storage import Storage
from monitor.worker import Subscription


def inspecting(settings: Settings, storage: Storage, sources: Sources) -> list[Subscription]:
    chips, shelf = ChipCache(storage, sources), EvidenceShelf(storage)
    models = ServingModels(Registry(storage, settings.detection))
    looking = [
        Subscription(Role.INSPECT, topic, lambda look, _: inspect(look, chips, models.current(), shelf))
        for topic in (Topic.LOOKS, Topic.BACKFILL)
    ]
    return [
        *looking,
        Subscription(
            Role.INSPECT, Topic.REVISITS, lambda asked, _: revisit(asked, chips, models.current().driver)
        ),
    ]
