"""Whose open transactions a worker ends."""

import asyncio
from contextlib import ExitStack

import psycopg
import pytest

from crawlctl.store.database import WORKER_APPLICATION, WORKER_LOCKS, Database
from crawlctl.store.queue import workers
from tests.support.crawling import until
from tests.support.relay import Relay

LIMIT = 0.5  # seconds, for each of the limits that a test wants to have passed
LOCK = "SELECT pg_advisory_xact_lock(9, 9)"
WAITING = "SELECT count(*) FROM pg_locks WHERE NOT granted AND classid = 9"
OWN_KEY = f"SELECT objid FROM pg_locks WHERE pid = pg_backend_pid() AND classid = {WORKER_LOCKS}"
HAS_STALLED = """
SELECT 1 FROM pg_stat_activity WHERE pid = %s AND wait_event_type = 'Client'
AND state_change < clock_timestamp() - make_interval(secs => %s)
"""
# How 0.1.0 and 0.2.0 choose, once 4 s have passed.
ENDED_BY_EARLIER_RELEASES = """
SELECT count(*) FROM pg_stat_activity WHERE application_name = 'crawlctl worker'
AND datname = current_database() AND xact_start IS NOT NULL AND wait_event_type = 'Client'
"""


@pytest.fixture
def connect(database_url):
    with ExitStack() as stack:

        def connect(name="test"):
            connection = psycopg.connect(database_url, application_name=name, autocommit=True)
            stack.callback(connection.close)
            return connection

        yield connect


@pytest.mark.parametrize(
    ("owner", "blocks", "passed", "is_ended"),
    [
        ("frozen", True, [], False),
        ("frozen", True, ["STALLED_AFTER"], True),
        ("frozen", False, ["STALLED_AFTER", "MAX_BLOCKING"], False),
        ("frozen", False, ["STALLED_AFTER", "TIME_TO_LIVE"], True),
        ("alive", True, ["STALLED_AFTER", "TIME_TO_LIVE"], False),
        ("alive", True, ["STALLED_AFTER", "MAX_BLOCKING"], True),
        ("alive", False, ["STALLED_AFTER", "TIME_TO_LIVE", "MAX_BLOCKING"], False),
        ("earlier release", True, ["STALLED_AFTER"], True),
        ("earlier release", False, ["STALLED_AFTER", "TIME_TO_LIVE", "MAX_BLOCKING"], False),
        ("command", True, ["STALLED_AFTER", "TIME_TO_LIVE", "MAX_BLOCKING"], False),
    ],
)
async def test_a_stalled_transaction(
    database, connect, monkeypatch, owner, blocks, passed, is_ended
):
    watcher = connect()
    stalled = connect("crawlctl" if owner == "command" else WORKER_APPLICATION)
    # The worker that is alive is this process, whose heartbeat is the very statement that judges.
    key = await database.value(OWN_KEY)
    if owner in ("alive", "frozen"):
        key ^= owner == "frozen"
        stalled.execute(f"SELECT pg_advisory_lock_shared({WORKER_LOCKS}, {key})")
    stalled.execute(f"BEGIN; {LOCK}")
    if blocks:
        connect().pgconn.send_query(LOCK.encode())
        until(lambda: watcher.execute(WAITING).fetchone() == (1,))
    until(lambda: watcher.execute(HAS_STALLED, [stalled.info.backend_pid, LIMIT]).fetchone())
    for limit in ("STALLED_AFTER", "TIME_TO_LIVE", "MAX_BLOCKING"):
        monkeypatch.setattr(workers, limit, LIMIT if limit in passed else 3600)
    assert await workers.end_stalled_transactions(database) == is_ended


@pytest.mark.parametrize("bulk", ["first", "later"])
async def test_an_upload_holds_no_lock_and_is_spared_by_earlier_releases(database, connect, bulk):
    watcher = connect()
    statements = [(LOCK, None), ("SELECT length(%(value)b::bytea)", {"value": bytes(2_000_000)})]
    with Relay(database.url, megabits=0.2) as link:
        far = Database(link.url, for_worker=True)
        sending = asyncio.create_task(far.atomically(*statements[:: 1 if bulk == "later" else -1]))
        await asyncio.to_thread(until, lambda: link.bytes_uploaded > 20_000)
        assert watcher.execute("SELECT pg_try_advisory_xact_lock(9, 9)").fetchone() == (True,)
        assert watcher.execute(ENDED_BY_EARLIER_RELEASES).fetchone() == (0,)
        link.megabits = None
        assert [(2_000_000,)] in await sending
        await far.close()


async def test_a_short_query_does_not_queue_behind_uploads(database):
    upload = "SELECT length(%(value)b::bytea)", {"value": bytes(2_000_000)}
    with Relay(database.url, megabits=1) as link:
        far = Database(link.url, size=3, for_worker=True)
        sending = [asyncio.create_task(far.atomically(upload)) for _ in range(3)]
        await asyncio.to_thread(until, lambda: link.bytes_uploaded > 20_000)
        assert await far.value("SELECT 1") == 1
        assert not any(task.done() for task in sending)
        link.megabits = None
        await asyncio.gather(*sending)
        await far.close()
