"""Prometheus metrics. Labels are bounded and hold no coordinates."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from monitor.bus import Bus
from monitor.errors import ConfigError, PassingError
from monitor.imagery.budget import Budget
from monitor.messages import Topic
from monitor.store import Store


class Metrics:
    def __init__(
        self, store: Store | None, bus: Bus, topics: Sequence[Topic], budgets: Sequence[Budget] = ()
    ) -> None:
        self.registry = CollectorRegistry()
        self.messages = Counter(
            "canopyd_messages", "Messages handled", ["stage", "outcome"], registry=self.registry
        )
        self.stage_seconds = Histogram(
            "canopyd_stage_seconds", "Time to handle one message", ["stage"], registry=self.registry
        )
        self.polls = Counter(
            "canopyd_polls", "Polls of a source", ["source", "outcome"], registry=self.registry
        )
        self.registry.register(_AtEachScrape(partial(_backlog, bus, topics)))
        if store:
            self.registry.register(_AtEachScrape(partial(_state, store)))
            self.registry.register(_AtEachScrape(partial(_channels, store)))
        if budgets:
            self.registry.register(_AtEachScrape(partial(_spending, budgets)))
        ProcessCollector(registry=self.registry)

    @contextmanager
    def served(self, host: str, port: int) -> Iterator[int]:
        """Serve /metrics; yields the port."""
        try:
            server, _ = start_http_server(port, host, self.registry)
        except OSError as error:
            raise ConfigError(
                f"cannot serve metrics on {host}:{port} ({error.strerror}); set another metrics.port"
            ) from error
        try:
            yield server.server_port
        finally:
            server.shutdown()
            server.server_close()


@dataclass(frozen=True, eq=False)
class _AtEachScrape(Collector):
    """Figures that are read afresh, and left out while their source is down."""

    read: Callable[[], Sequence[Metric]]

    def collect(self) -> Sequence[Metric]:
        try:
            return self.read()
        except PassingError:
            return []


def _backlog(bus: Bus, topics: Sequence[Topic]) -> list[GaugeMetricFamily]:
    return [_by("canopyd_backlog_messages", "Messages waiting", "topic", bus.backlog(topics))]


def _spending(budgets: Sequence[Budget]) -> list[GaugeMetricFamily]:
    spent = {budget.source: budget.spent_units() for budget in budgets}
    allowed = {budget.source: budget.monthly_units for budget in budgets}
    return [
        _by("canopyd_processing_units_spent", "This month, by all workers together", "source", spent),
        _by("canopyd_processing_units_budget", "Allowed each month", "source", allowed),
    ]


def _state(store: Store) -> list[GaugeMetricFamily]:
    polled = GaugeMetricFamily(
        "canopyd_last_poll_success_timestamp_seconds", "Zero until the first", labels=["source", "area"]
    )
    with store.reading() as tx:
        for key, state in tx.catalogue.polls().items():
            polled.add_metric(key, state.succeeded_at.timestamp() if state.succeeded_at else 0)
        incidents = tx.incidents.count_by_status()
        outbox = {"unsent": tx.outbox.count(sent=False), "sent": tx.outbox.count(sent=True)}
        return [
            polled,
            _by("canopyd_incidents", "Incidents", "status", incidents),
            _by("canopyd_outbox_messages", "Messages that have had no effect yet", "state", outbox),
            GaugeMetricFamily("canopyd_standing_alerts", "Alerts not retracted", len(tx.alerting.alerted())),
            GaugeMetricFamily("canopyd_scenes_set_aside", "Unusable scenes", len(tx.catalogue.set_aside())),
            GaugeMetricFamily("canopyd_looks_held", "Looks held for review", len(tx.looks.held())),
            GaugeMetricFamily("canopyd_looks_failing", "Looks passed over", tx.looks.count_passed_over()),
        ]


def _channels(store: Store) -> list[Metric]:
    with store.reading() as tx:
        states = tx.deliveries.states()
        backlogs = {name: tx.deliveries.backlog(name) for name in states}
    messages = CounterMetricFamily(
        "canopyd_channel_messages", "Attempts to send", labels=["channel", "outcome"]
    )
    skipped = CounterMetricFamily(
        "canopyd_channel_passed_over", "Events never sent whole", labels=["channel"]
    )
    for name, state in states.items():
        messages.add_metric([name, "sent"], state.sent)
        messages.add_metric([name, "failed"], state.failed)
        skipped.add_metric([name], state.passed_over)
    waiting = {name: backlog.events for name, backlog in backlogs.items()}
    oldest = {name: due.timestamp() for name, backlog in backlogs.items() if (due := backlog.oldest_due_at)}
    in_a_row = {name: state.failures_in_a_row for name, state in states.items()}
    return [
        messages,
        skipped,
        _by("canopyd_channel_backlog_events", "Events waiting", "channel", waiting),
        _by("canopyd_channel_oldest_due_timestamp_seconds", "Absent while none waits", "channel", oldest),
        _by("canopyd_channel_failures_in_a_row", "Zero after a success", "channel", in_a_row),
    ]


def _by(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
