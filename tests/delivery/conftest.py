import shutil
from contextlib import closing

import pytest

from monitor.assembly import DATABASE_FILE
from monitor.store.database import Database
from tests.support.receivers import Post, receiving


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty")
    Database(folder / DATABASE_FILE).close()
    return folder


@pytest.fixture
def post(tmp_path, empty_database):
    shutil.copytree(empty_database, tmp_path / "canopyd-data")
    with closing(Post(tmp_path)) as post:
        yield post


@pytest.fixture
def receiver():
    with receiving() as receiver:
        yield receiver


@pytest.fixture
def other():
    with receiving() as receiver:
        yield receiver
