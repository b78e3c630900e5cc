import logging
import os
import uuid
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
import structlog
from hypothesis import settings

from scripts import services
from tests.support.serving import serving

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def refusing_proxy():
    """pytest-socket guards only this process's Python. GDAL and child processes are sent here instead."""
    refused = []

    class Refuse(BaseHTTPRequestHandler):
        def refuse(self):
            refused.append(self.path)
            self.send_error(403)

        do_CONNECT = do_GET = do_HEAD = do_POST = refuse  # noqa: N815

    with serving(Refuse) as url, pytest.MonkeyPatch.context() as patch:
        for name, value in {"http": url, "https": url, "all": url, "no": "127.0.0.1"}.items():
            patch.setenv(f"{name}_proxy", value)
            patch.setenv(f"{name}_proxy".upper(), value)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("PROJ_NETWORK", "OFF")
        patch.delenv("CANOPYD_CONFIG", raising=False)
        yield refused


@pytest.fixture(scope="session", autouse=True)
def _guarded_before_any_fixture(refusing_proxy):
    pass


@pytest.fixture(autouse=True)
def _only_loopback(refusing_proxy):
    yield
    tried, refusing_proxy[:] = list(refusing_proxy), []
    assert not tried, "tests may reach only 127.0.0.1"


@pytest.fixture(autouse=True)
def _logs_as_they_were(monkeypatch):
    """A command that is run in this process sets up logging for all of it."""
    monkeypatch.setattr(logging.root, "handlers", list(logging.root.handlers))
    yield
    structlog.reset_defaults()
    logging.root.setLevel(logging.WARNING)
    logging.getLogger("monitor").setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("CANOPYD_TEST_DATA", ""))
    if not (folder / "stacks").is_dir():
        pytest.skip("CANOPYD_TEST_DATA does not name the folder of real data; see docs/development.md")
    return folder.resolve()


def _service(kind):
    if not services.installed():
        pytest.skip("Kafka, PostgreSQL and S3 are not installed; run `python3 scripts/services.py install`")
    return kind()


@pytest.fixture(scope="session")
def kafka():
    with _service(services.Kafka) as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    with _service(services.Postgres) as running:
        yield running


@pytest.fixture(scope="session")
def s3():
    with _service(services.S3) as running:
        yield running


@pytest.fixture
def unique():
    """A name for a database, a bucket or a prefix of topics."""
    return f"t{uuid.uuid4().hex[:12]}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"kafka", "postgres", "s3"} & set(item.fixturenames):
            item.add_marker("services")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"nothing may be skipped in CI: {report.longrepr[-1]}"
    return report
