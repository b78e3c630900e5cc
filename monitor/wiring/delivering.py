"""Wires the role `deliver`."""

from collections.abc import Sequence

from alerts.contract import AlertEvent
from alerts.delivery import ALERTS_FILE, AlertLog
from monitor.messages import Message, Topic
from monitor.roles import Role
from monitor.stages.deliver import deliver
from monitor.wiring import Parts, Wiring
from monitor.worker import Subscription


def delivering(parts: Parts) -> Wiring:
    store, folder = parts.store, parts.settings.data_dir
    channels = [AlertLog(folder / ALERTS_FILE)]

    def handle(event: AlertEvent, envelope_ids: Sequence[str]) -> Sequence[Message]:
        deliver(event, channels)
        with store.writing() as tx:
            tx.outbox.settle(*envelope_ids)
        return []

    return Wiring([Subscription(Role.DELIVER, Topic.ALERTS, handle)])
