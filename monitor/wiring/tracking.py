"""Wires the role `track`."""

from collections.abc import Callable, Sequence
from functools import partial

from monitor.messages import DetectionsReported, Message, ScenesChanged, Topic
from monitor.roles import Role
from monitor.shelves import SceneShelf
from monitor.stages.poll import announce
from monitor.stages.track import track_detections, track_feed, track_scenes
from monitor.wiring import Parts, Wiring
from monitor.worker import Handler, Subscription, with_outbox


def tracking(parts: Parts) -> Wiring:
    store, watch, clock = parts.store, parts.policy.watch, parts.clock
    with store.writing() as tx:
        reordered = tx.catalogue.prefer_sources(parts.sources.names)
        if tx.markers.change("watch_version", watch.version) or reordered:
            tx.outbox.add(announce(tx.catalogue.scene_ids()))
    shelf = SceneShelf(parts.storage)

    def handle_scenes(message: ScenesChanged, envelope_ids: Sequence[str]) -> Sequence[Message]:
        # Storage may be slow, so this is done before the lock is taken.
        with store.reading() as tx:
            shelf.stock(tx.catalogue.scene_ids(), tx.catalogue)
        return handler(track_scenes)(message, envelope_ids)

    def handler(stage: Callable[..., Sequence[Message]]) -> Handler:
        return with_outbox(store, partial(stage, watch=watch, shelf=shelf, clock=clock))

    return Wiring(
        [
            Subscription(Role.TRACK, Topic.DETECTIONS, handler(track_detections), DetectionsReported.merged),
            Subscription(Role.TRACK, Topic.FEEDS, handler(track_feed)),
            Subscription(Role.TRACK, Topic.SCENES, handle_scenes),
        ]
    )
