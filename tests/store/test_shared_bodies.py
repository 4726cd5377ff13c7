"""Commits and deletions that meet on the same body. A wait for a lock is an error here."""

import asyncio
import hashlib
import itertools
import time
from contextlib import asynccontextmanager

import pytest
import zstandard

from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.outcomes import Outcome
from crawlctl.rules.states import State
from crawlctl.store.database import Database, pipelined
from crawlctl.store.queries import bodies, crawls, creation, deletion, sweeping
from crawlctl.store.queue import batches, results
from crawlctl.store.queue.claims import ClaimRequest
from crawlctl.store.queue.commits import CommitGroup, commit
from crawlctl.store.records import (
    AttemptRecord,
    Exchange,
    PageRecord,
    StoredLinks,
    Token,
    UrlRecord,
)

OPTIONS = CrawlOptions().replace(delay=0)
OLD_WRITER = "SELECT pg_advisory_xact_lock_shared(3, 0)"
_hosts = (f"http://h{number}.test/" for number in itertools.count())


class Stepping(Database):
    """Stops the transaction that stores pages, either before it begins or before it commits."""

    def __init__(self, url):
        super().__init__(f"{url}?options=-c%20lock_timeout%3D5s", for_worker=True)
        self.stop_at = None
        self.stopped, self.go_on = asyncio.Event(), asyncio.Event()

    async def atomically(self, *statements):
        if not self.stop_at or all(query != results._VISITS for query, _ in statements):
            return await super().atomically(*statements)
        stop_at, self.stop_at = self.stop_at, None
        if stop_at == "begin":
            await self._stop()
            return await super().atomically(*statements)
        async with self.transaction() as connection:
            rows = await pipelined(connection, *statements)
            await self._stop()
        return rows

    async def _stop(self):
        self.stopped.set()
        await self.go_on.wait()


class Writer:
    """A batch that has claimed one URL."""

    def __init__(self, database, token, claim):
        self.database, self.token, self.claim = database, token, claim

    async def commit(self, body, script=None):
        page = PageRecord(len(body), sha256=sha(body), zstd=zstandard.compress(body))
        attempt = AttemptRecord(time.monotonic(), 5, 200)
        record = UrlRecord(self.claim, Outcome.FETCHED, None, None, 200, attempt, page, True)
        group = CommitGroup(2, [(record, StoredLinks())])
        if script:
            exchange = Exchange(
                b"key", "http://cdn.test/", None, 200, {}, sha(script), script, False
            )
            page.exchanges = [exchange]
            compressed = {exchange.sha256: zstandard.compress(script)}
            group = group._replace(exchanges=[exchange], exchange_bodies=compressed)
        await commit(self.database, self.token, OPTIONS, group, None)

    @asynccontextmanager
    async def stopped(self, at, *arguments):
        self.database.stop_at = at
        committing = asyncio.create_task(self.commit(*arguments))
        await asyncio.wait_for(self.database.stopped.wait(), 30)
        try:
            yield committing
        finally:
            self.database.go_on.set()
            await asyncio.wait([committing])
        assert committing.cancelled() or committing.result() is None

    async def has(self, body):
        return await bodies.load_one(self.database, self.token.crawl_id, sha(body)) == body

    async def delete_crawl(self):
        crawl_id = self.token.crawl_id
        await crawls.set_state(self.database, crawl_id, State.DELETING, only_from=list(State))
        await deletion.delete_crawl(self.database, crawl_id)


def sha(body):
    return hashlib.sha256(body).digest()


@pytest.fixture
async def crawl(database_url):
    """Makes a crawl of so many origins, and gives a Writer for each."""
    opened = []

    async def make(origins=1):
        databases = [Stepping(database_url) for _ in range(origins)]
        opened.extend(databases)
        seeds = list(itertools.islice(_hosts, origins))
        crawl_id, writers = await creation.create(databases[0], None, OPTIONS, seeds), []
        for database in databases:
            batch_id = await batches.open_batch(database, crawl_id, 1, takes_queues=True)
            token, request = Token(crawl_id, batch_id, 1), ClaimRequest({}, 1, 1, 1, None)
            (claim,) = (await commit(database, token, OPTIONS, CommitGroup(1), request)).claims
            writers.append(Writer(database, token, claim))
        return writers

    yield make
    for database in opened:
        await database.close()


async def test_an_open_commit_holds_up_none_with_the_same_body_and_exchange(crawl):
    first, second = await crawl(origins=2)
    async with first.stopped("commit", b"soft 404", b"script"):
        await second.commit(b"soft 404", b"script")
        assert await second.has(b"soft 404") and await second.has(b"script")
    assert await first.database.value("SELECT count(*) FROM loose_bodies") == 0


async def test_delete_neither_waits_for_an_open_commit_nor_takes_its_body(crawl, monkeypatch):
    monkeypatch.setattr(sweeping, "TRIES", 2)
    (shared, own), (slow,), (other,) = await crawl(origins=2), await crawl(), await crawl()
    await shared.commit(b"shared")
    await own.commit(b"own")
    async with slow.stopped("commit", b"shared"):
        await shared.delete_crawl()
        assert not await own.has(b"own")
        await other.commit(b"other")
    assert await sweeping.free_bodies(slow.database) == 0
    assert await slow.has(b"shared")


async def test_a_delete_that_waits_for_its_own_crawl_holds_up_no_other(crawl):
    (slow,), (other,) = await crawl(), await crawl()
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'advisory'"
    async with slow.stopped("commit", b"in both"):
        deleting = asyncio.create_task(slow.delete_crawl())
        while not await other.database.value(waiting):
            await asyncio.sleep(0.01)
        await other.commit(b"in both")
    await deleting
    assert await other.has(b"in both")


async def test_a_body_that_is_swept_just_before_its_commit_is_stored_again(crawl):
    (doomed,), (late,) = await crawl(), await crawl()
    await doomed.commit(b"swept")
    async with late.stopped("begin", b"swept"):
        await doomed.delete_crawl()
        assert not await late.has(b"swept")
    assert await late.has(b"swept")


async def test_the_body_of_a_commit_that_never_came_goes_once_its_batch_has(crawl):
    (dying,) = await crawl()
    async with dying.stopped("begin", b"never") as committing:
        committing.cancel()
    assert (await sweeping.sweep(dying.database)).bodies == 0
    await batches.close_batch(dying.database, dying.token, [])
    assert (await sweeping.sweep(dying.database)).bodies == 1
    assert not await dying.has(b"never")


async def test_a_body_stays_while_a_worker_of_an_earlier_release_commits(crawl, monkeypatch):
    monkeypatch.setattr(sweeping, "TRIES", 2)
    (doomed,), (other,) = await crawl(), await crawl()
    await doomed.commit(b"old")
    async with other.database.transaction() as connection:
        await connection.execute(OLD_WRITER)
        await doomed.delete_crawl()
        assert await doomed.has(b"old")
    assert await sweeping.free_bodies(other.database) == 1


async def test_the_sweep_of_an_earlier_release_spares_the_body_of_an_open_commit(crawl, database):
    (slow,) = await crawl()
    unused = "NOT EXISTS (SELECT FROM page WHERE page.sha256 = body.sha256 AND has_body)"
    sweep = f"DELETE FROM body WHERE sha256 = %s AND {unused} RETURNING 1"
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'"
    async with slow.stopped("commit", b"spared"):
        sweeping_old = asyncio.create_task(database.rows(sweep, [sha(b"spared")]))
        while not await database.value(waiting):
            await asyncio.sleep(0.01)
    assert await sweeping_old == []
    assert await slow.has(b"spared")
