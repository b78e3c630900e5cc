"""Prints the cluster figures of `docs/performance.md`: python -m benchmarks.cluster [--seed N]

All data is simulated. Kafka, PostgreSQL and every role run on this one machine.
"""

import logging
import random
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import typer
from sqlalchemy import func, select

from alerts.subscriber import subscribe
from monitor.logs import configure_logs
from monitor.messages import DetectionsReported, seal
from monitor.store.schema.reports import detections
from scripts.services import Kafka, Postgres
from tests.support.cluster import ALL_ROLES, Cluster, cluster_settings
from tests.support.fault_run import fault_run
from tests.support.ground import SLASH, STANDING, Ground, day
from tests.support.running import wait_until, write_config

GROUND = Ground(side_px=1_000)


def main(seed: int = 0, faults: bool = True) -> None:
    configure_logs(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as folder, Kafka() as kafka, Postgres() as postgres:
        work = Path(folder)
        (work / "empty").mkdir()
        settings = cluster_settings("track", kafka, postgres)
        with Cluster(write_config(work / "track", GROUND.bbox, work / "empty", more=settings)) as cluster:
            time_track(cluster, random.Random(seed))
        time_alerts(work, cluster_settings("latency", kafka, postgres))
        if faults:
            started = time.perf_counter()
            outcome = fault_run(
                work / "faults", "faults", kafka, postgres, detections=10_000, rounds=5, seed=seed
            )
            print(f"{outcome.faults.total()} faults in {time.perf_counter() - started:.0f} s: {outcome}")
            raise typer.Exit(not outcome.is_clean)


def time_track(cluster: Cluster, rng: random.Random) -> None:
    """From the first publish until all are in the store. Detections lie scattered over nine cells."""
    cluster.start("track")
    cluster.wait_until_started()
    stored = 0
    for label, (per_message, count) in enumerate(
        ((1, 1), (1, 20_000), (10, 50_000), (100, 50_000), (2_000, 50_000))
    ):
        pixels = GROUND.detections(
            np.s_[10:990:4, 10:990:4], feed=f"feed{label}", day=day(0), confidence="high"
        )
        pixels = rng.sample(pixels, count)
        messages = [
            seal(DetectionsReported(detections=pixels[start : start + per_message]))
            for start in range(0, count, per_message)
        ]
        started, stored = time.perf_counter(), stored + count
        cluster.bus.publish(messages)
        wait_until(lambda stored=stored: count_detections(cluster) >= stored, 600, every_s=0.2)
        rate = count / (time.perf_counter() - started)
        # The first only waits for the worker to join its group.
        if count > 1:
            print(f"track, {per_message} a message: {rate:,.0f} detections a second")


def count_detections(cluster: Cluster) -> int:
    with cluster.database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(detections))


def time_alerts(work: Path, settings: str) -> None:
    """One pass shows 100 clearings. A confident detection of each then confirms it, two a second."""
    plots = [
        np.s_[row : row + 10, column : column + 10]
        for row in range(40, 990, 95)
        for column in range(40, 990, 95)
    ]
    GROUND.write_passes(work / "images", *[STANDING] * 3, [(plot, SLASH) for plot in plots])
    zone = GROUND.write_zone(work / "zone.geojson")
    with Cluster(
        write_config(work / "latency", GROUND.bbox, work / "images", zone, more=settings), 60
    ) as cluster:
        cluster.start(*ALL_ROLES)
        cluster.wait_until_started()
        cluster.wait_until_idle(scenes=4)
        sent_at, heard_at = {}, {}

        def listen() -> None:
            for event in subscribe(cluster.config.kafka):
                assert event.data.confirmed_on
                heard_at[event.data.feeds[0]] = time.perf_counter()
                if len(heard_at) == len(plots):
                    return

        threading.Thread(target=listen, daemon=True).start()
        time.sleep(3)
        for number, plot in enumerate(plots):
            feed = f"feed{number}"
            message = DetectionsReported(
                detections=GROUND.detections(plot, feed=feed, day=day(4), confidence="high")
            )
            sent_at[feed] = time.perf_counter()
            cluster.bus.publish([seal(message)])
            time.sleep(0.5)
        wait_until(lambda: len(heard_at) == len(plots))
    median, p95, worst = np.percentile([heard_at[feed] - sent_at[feed] for feed in sent_at], (50, 95, 100))
    print(f"detection to alert: median {median:.2f} s, p95 {p95:.2f} s, worst {worst:.2f} s")


if __name__ == "__main__":
    typer.run(main)
