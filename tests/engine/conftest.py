import asyncio

import psycopg
import pytest
from psycopg.rows import namedtuple_row

from crawlctl.rules.errors import StorageUnavailable
from crawlctl.store.queue import commits
from crawlctl.store.schema.migrate import upgrade
from crawlctl.store.schema.tables import metadata
from tests.engine.world import World

# In this one database, PostgreSQL's two clocks read what the test has set. They start years ago,
# so that no real session looks stalled. Each reading adds a microsecond, as on a real clock.
TEST_CLOCK = """
CREATE SEQUENCE public.microseconds;
ALTER FUNCTION pg_catalog.clock_timestamp RENAME TO real_clock_timestamp;
ALTER FUNCTION pg_catalog.now RENAME TO real_now;
CREATE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz LANGUAGE sql
    RETURN to_timestamp(1e9 + nextval('public.microseconds') / 1e6);
CREATE FUNCTION pg_catalog.now() RETURNS timestamptz LANGUAGE sql STABLE
    RETURN to_timestamp(1e9 + pg_sequence_last_value('public.microseconds') / 1e6);
"""


@pytest.fixture(scope="session")
def clocked_database(shared_stack):
    shared_stack.sql("CREATE DATABASE clocked")
    url = f"{shared_stack.info.database_url.rpartition('/')[0]}/clocked"
    with psycopg.connect(
        url, autocommit=True, row_factory=namedtuple_row, options="-c search_path=crawlctl"
    ) as connection:
        connection.execute(TEST_CLOCK)
        connection.execute("ALTER DATABASE clocked SET synchronous_commit = off")
        upgrade(url)
        yield url, connection
    shared_stack.sql("DROP DATABASE clocked WITH (FORCE)")


@pytest.fixture
def world(clocked_database):
    url, connection = clocked_database
    for table in reversed(metadata.sorted_tables):
        connection.execute(f'DELETE FROM "{table.name}"')
    connection.execute("SELECT setval('public.microseconds', 1)")
    return World(url, connection)


class Commits:
    """Stands before the real commit, to count, delay or fail it."""

    def __init__(self, monkeypatch):
        self.sizes = []
        self.flowing = asyncio.Event()
        self.flowing.set()
        self.is_away = False
        self.answer_seconds = 0
        self.answers_to_lose = 0  # of commits that have a visit
        self._commit = commits.commit
        monkeypatch.setattr(commits, "commit", self)

    async def __call__(self, database, token, options, group, *rest, **more):
        await self.flowing.wait()
        if self.is_away:
            raise StorageUnavailable("PostgreSQL is away.")
        self.sizes.append(len(group.visits))
        result = await self._commit(database, token, options, group, *rest, **more)
        await asyncio.sleep(self.answer_seconds)
        if self.answers_to_lose and group.visits:
            self.answers_to_lose -= 1
            raise StorageUnavailable("The answer was lost.")
        return result


@pytest.fixture
def committing(monkeypatch):
    return Commits(monkeypatch)
