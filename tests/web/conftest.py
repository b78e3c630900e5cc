"""One small watch is run once. Each test is given a copy: a clearing with an alert, and a burn beside it."""

import shutil
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass

import httpx
import numpy as np
import pytest

from monitor import daemon
from monitor.assembly import Monitor, open_configured
from monitor.config import load_config
from monitor.roles import Role
from monitor.web.access import READ_TOKEN_VARIABLE, WRITE_TOKEN_VARIABLE
from monitor.web.config import WebConfig
from tests.support.browsing import MARKUP
from tests.support.ground import CHAR, CLEARED, STANDING, Ground
from tests.support.running import NOW, run_once, write_config


@pytest.fixture(autouse=True)
def _no_tokens_from_outside(monkeypatch):
    for variable in (READ_TOKEN_VARIABLE, WRITE_TOKEN_VARIABLE):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture(scope="session")
def caught_up(tmp_path_factory):
    folder, ground = tmp_path_factory.mktemp("web"), Ground()
    ground.write_passes(folder / "images", *[STANDING] * 3, CLEARED, [*CLEARED, (np.s_[45:55, 10:20], CHAR)])
    zone = ground.write_zone(folder / "zone.geojson", name=MARKUP)
    config = write_config(folder / "watch", ground.bbox, folder / "images", zone)
    return config, run_once(config)


@pytest.fixture
def config(caught_up, tmp_path):
    return shutil.copytree(caught_up[0].parent, tmp_path / "watch") / caught_up[0].name


@pytest.fixture
def clearing(caught_up):
    """Its id."""
    return caught_up[1].having("confirmed")[0]["id"]


@pytest.fixture
def burn(caught_up):
    return caught_up[1].having("provisional")[0]["id"]


@pytest.fixture
def monitor(config):
    with open_configured(load_config(config), {Role.JUDGE, Role.DELIVER}, lambda: NOW) as opened:
        yield opened


@dataclass
class Served:
    monitor: Monitor
    url: str
    api: httpx.Client

    def give(self, incident_id, outcome, **more):
        version = self.api.get(f"incidents/{incident_id}").json()["version"]
        verdict = {"version": version, "outcome": outcome, **more}
        return self.api.post(f"incidents/{incident_id}/verdicts", json=verdict)

    def verdicts(self, incident_id):
        with self.monitor.store.reading() as tx:
            return tx.verdicts.on([incident_id])


@pytest.fixture
def serve(monitor):
    """Starts the page, with these keys of `[web]`, as `canopyd demo --serve` does."""

    def start(monitor=monitor, **keys):
        stop, ready, pool = threading.Event(), Future(), stack.enter_context(ThreadPoolExecutor(1))
        web = WebConfig(**{"port": 0, **keys})
        running = pool.submit(daemon.serve_replay, monitor, "Forest", web, stop, ready.set_result)
        stack.callback(stop.set)
        wait([ready, running], return_when="FIRST_COMPLETED")
        url = (ready if ready.done() else running).result()
        api = httpx.Client(base_url=f"{url}api/", timeout=60, verify=url.startswith("https"), trust_env=False)
        return Served(monitor, url, stack.enter_context(api))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def served(serve):
    return serve()


@pytest.fixture
def tokens(tmp_path):
    """The keys of `[web]` that name a token's file. Each token is its right, eight times."""
    for right in ("read", "write"):
        (tmp_path / right).write_text(right * 8)
    return {"read_token_file": tmp_path / "read", "write_token_file": tmp_path / "write"}
