import asyncio
import itertools
import subprocess
import sys

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from crawlctl.store.database import Database, connect_blocking
from crawlctl.store.schema.migrate import ensure_schema
from crawlctl.store.schema.revisions import latest_revision
from crawlctl.store.schema.tables import metadata

_numbers = itertools.count()


@pytest.fixture
def empty_database(stack):
    name = f"empty_{next(_numbers)}"
    stack.sql(f"CREATE DATABASE {name}")
    yield f"{stack.info.database_url.rpartition('/')[0]}/{name}"
    stack.sql(f"DROP DATABASE {name} WITH (FORCE)")


def test_the_migrated_schema_equals_the_declared_one(stack):
    url = stack.info.database_url
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=lambda: connect_blocking(f"{url}?options=-csearch_path%3Dcrawlctl"),
        poolclass=sqlalchemy.NullPool,
    )
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    assert stack.sql("SELECT version_num FROM alembic_version")[0][0] == latest_revision()


def test_processes_that_start_at_once_migrate_once(stack, empty_database):
    environment = stack.environment | {"CRAWLCTL_DATABASE_URL": empty_database}
    command = [sys.executable, "-m", "crawlctl", "migrate"]
    processes = [subprocess.Popen(command, env=environment) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    with connect_blocking(empty_database) as connection:
        assert connection.execute("SELECT count(*) FROM crawlctl.installation").fetchone() == (1,)


def test_each_database_has_an_id_of_its_own_and_refuses_an_older_release(stack, empty_database):
    async def id_of(url):
        database = Database(url)
        try:
            return await ensure_schema(database)
        finally:
            await database.close()

    assert asyncio.run(id_of(empty_database)) != asyncio.run(id_of(stack.info.database_url))
    with connect_blocking(empty_database) as connection:
        connection.execute("UPDATE crawlctl.alembic_version SET version_num = '9999'")
    refusal = stack.run("status", status=1, CRAWLCTL_DATABASE_URL=empty_database)
    assert "upgrade crawlctl" in refusal.stderr
