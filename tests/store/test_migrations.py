import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from crawlctl.store.database import Database, connect_blocking
from crawlctl.store.schema.migrate import ensure_schema, upgrade
from crawlctl.store.schema.revisions import latest_revision
from tests.support.crawling import until


@pytest.fixture
def empty_database(make_database):
    return make_database()


def test_the_file_names_give_the_latest_revision(stack):
    assert stack.sql("SELECT version_num FROM alembic_version")[0][0] == latest_revision()


def test_processes_that_start_at_once_migrate_once(stack, empty_database):
    environment = stack.environment | {"CRAWLCTL_DATABASE_URL": empty_database}
    command = [sys.executable, "-m", "crawlctl", "migrate"]
    processes = [subprocess.Popen(command, env=environment) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    with connect_blocking(empty_database) as connection:
        assert connection.execute("SELECT count(*) FROM crawlctl.installation").fetchone() == (1,)


@pytest.mark.parametrize("first", ["worker", "batch", "crawl", "lane", "page", "tally", "url"])
def test_an_upgrade_lets_a_transaction_that_it_waits_for_end(empty_database, first):
    """A heartbeat, for one, holds `worker` and then asks for `batch`."""
    upgrade(empty_database, "0005")
    is_waiting = """
        SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))
    """
    with ThreadPoolExecutor() as threads, connect_blocking(empty_database) as worker:
        worker.execute("SET search_path = crawlctl; SET lock_timeout = '20 s'")
        worker.execute(f"LOCK TABLE {first} IN ROW EXCLUSIVE MODE")
        upgrading = threads.submit(upgrade, empty_database)
        until(lambda: worker.execute(is_waiting).rowcount)
        worker.execute(
            "LOCK TABLE worker, batch, crawl, lane, page, tally, url IN ROW EXCLUSIVE MODE"
        )
        worker.commit()
        upgrading.result()
        assert worker.execute("TABLE alembic_version").fetchone() == (latest_revision(),)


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
