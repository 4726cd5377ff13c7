import itertools
from contextlib import ExitStack

import pytest

from crawlctl.store.database import Database
from crawlctl.store.schema.migrate import upgrade

_numbers = itertools.count()


@pytest.fixture(scope="module")
def make_database(shared_stack):
    """Makes empty databases, and gives their URLs."""
    with ExitStack() as drops:

        def make():
            name = f"empty_{next(_numbers)}"
            shared_stack.sql(f"CREATE DATABASE {name}")
            drops.callback(shared_stack.sql, f"DROP DATABASE {name} WITH (FORCE)")
            return f"{shared_stack.info.database_url.rpartition('/')[0]}/{name}"

        yield make


@pytest.fixture(scope="module")
def database_url(make_database):
    upgrade(url := make_database())
    return url


@pytest.fixture
async def database(database_url):
    """A migrated database that no worker serves, with a worker's planner settings."""
    database = Database(database_url, for_worker=True)
    yield database
    await database.close()
