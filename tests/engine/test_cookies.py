"""Cookies between workers: each `CrawlCookies` here stands for one worker's batch."""

import asyncio

import pytest

from crawlctl.engine.cookies import CrawlCookies
from crawlctl.rules.errors import StorageUnavailable
from crawlctl.store.queue import cookies as stored
from crawlctl.web.http import cookies as jar

NOISY, QUIET = "http://noisy.test/", "http://www.quiet.test/"


class Worker(CrawlCookies):
    def __init__(self, world):
        super().__init__(world.database, 1)

    async def load_header(self, url):
        await self.load(url)
        return self.header_for(url)

    def set(self, url, *values):
        self.receive(url, [("set-cookie", value) for value in values])

    def visit_noisy_pages(self, numbers):
        for number in numbers:
            self.set(NOISY, *(f"c{number}_{each}=1" for each in range(20)))

    async def commit(self):
        """Returns the statement that saved its cookies."""
        new = self.take_new()
        saving = stored.saving(1, {cookie.key: cookie._asdict() for cookie in new}.values())
        _, last = await self._database.atomically(saving, stored.reading_last_change(1))
        self.mark_saved(new)
        self.note_last_change(last[0][0])
        return saving


@pytest.fixture
def loaded(monkeypatch):
    """The domains of each query for cookies."""
    queries, load = [], stored.load
    monkeypatch.setattr(stored, "load", lambda *given: queries.append(given[-1]) or load(*given))
    return queries


def test_a_sites_new_cookies_have_only_its_own_loaded_again_and_once(world, loaded):
    async def test():
        one, other = Worker(world), Worker(world)
        one.set(QUIET, "id=1; Domain=quiet.test")
        for number in range(5):
            one.visit_noisy_pages([number])
            await one.commit()
            await other.commit()
            headers = await asyncio.gather(*map(other.load_header, [QUIET, NOISY] * 4))
            assert headers == ["id=1", await one.load_header(NOISY)] * 4
            assert f"c{number}_19=1" in headers[1]

    world.run(test)
    assert sorted(loaded) == [["noisy.test"]] * 10 + [["www.quiet.test", "quiet.test"]]


def test_a_change_or_deletion_reaches_another_worker_on_every_host_of_the_domain(world):
    async def test():
        one, other = Worker(world), Worker(world)
        for value, sent in (("id=1", "id=1"), ("id=2", "id=2"), ("id=; Max-Age=0", None)):
            one.set(QUIET, f"{value}; Domain=quiet.test")
            await one.commit()
            await other.commit()
            assert await other.load_header("http://img.quiet.test/") == sent

    world.run(test)


def test_a_cookie_that_is_not_saved_yet_prevails_over_a_stored_one(world):
    async def test():
        worker = Worker(world)
        worker.set(QUIET, "id=1")
        await worker.commit()
        worker.set(QUIET, "id=2")
        assert await worker.load_header(QUIET) == "id=2"

    world.run(test)


def test_cookies_that_came_and_went_between_commits_are_not_stored(world):
    async def test():
        worker = Worker(world)
        worker.visit_noisy_pages(range(30))
        await worker.commit()

    world.run(test)
    assert world.sql("SELECT count(*) FROM cookie") == [(jar.MAX_COOKIES_PER_DOMAIN,)]


def test_a_domains_rows_stay_bounded_and_saving_twice_changes_none(world):
    async def test():
        worker = Worker(world)
        for number in range(0, 24, 2):
            worker.visit_noisy_pages([number, number + 1])
            saving = await worker.commit()
            rows = world.sql("SELECT * FROM cookie ORDER BY key")
            await world.database.atomically(saving)
            assert world.sql("SELECT * FROM cookie ORDER BY key") == rows
        assert len(rows) == stored.MAX_PER_DOMAIN

    world.run(test)


def test_many_deletions_do_not_push_out_an_older_cookie(world):
    async def test():
        one, other = Worker(world), Worker(world)
        one.set(NOISY, "id=1")
        for number in range(6):
            for ending in ("1", "; Max-Age=0"):
                one.set(NOISY, *(f"once{number}_{each}={ending}" for each in range(40)))
                await one.commit()
        await other.commit()
        assert await other.load_header(NOISY) == "id=1"

    world.run(test)


def test_cookies_that_a_full_jar_forgot_are_loaded_again(world, monkeypatch):
    monkeypatch.setattr(jar, "MAX_JAR_COOKIES", 20)

    async def test():
        worker = Worker(world)
        worker.set(QUIET, "id=1")
        await worker.commit()
        assert await worker.load_header(QUIET) == "id=1"
        worker.visit_noisy_pages([0])
        assert await worker.load_header(QUIET) == "id=1"

    world.run(test)


def test_a_load_that_failed_is_made_again(world, monkeypatch):
    async def fail(*_):
        raise StorageUnavailable("It is down.")

    async def test():
        one, other = Worker(world), Worker(world)
        one.set(QUIET, "id=1")
        await one.commit()
        await other.commit()
        with monkeypatch.context() as patch, pytest.raises(StorageUnavailable):
            patch.setattr(stored, "load", fail)
            await other.load_header(QUIET)
        assert await other.load_header(QUIET) == "id=1"

    world.run(test)


@pytest.mark.parametrize("analyzed_with", [0, 2, 180])
def test_no_statement_reads_the_cookies_of_other_sites(world, analyzed_with):
    insert = """
        INSERT INTO cookie (crawl_id, domain, key, path, name, value, host_only, secure)
        SELECT 1, {}, n::text::bytea, '/', 'id', '1', true, false FROM generate_series(1, {}) n
    """
    world.sql(insert.format("'one.test'", analyzed_with))
    world.sql("VACUUM ANALYZE cookie")
    world.sql(insert.format("n || '.test'", 2000))
    read = """
        SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int FROM pg_class
        WHERE relname IN ('cookie', 'cookie_pkey', 'cookie_news')
    """

    async def test():
        since = await stored.last_change(world.database, 1)
        cookie = jar.Cookie("noisy.test", "/", "id", "1", True, False, None)
        statements = [
            stored.saving(1, [cookie._asdict()]),
            stored.reading_last_change(1),
            (stored._CHANGED_DOMAINS, {"crawl": 1, "since": since}),
            (stored._LOAD, {"crawl": 1, "domains": ["noisy.test"]}),
        ]
        before, *_, changed, rows, after = await world.database.atomically(
            (read, None), *statements, (read, None)
        )
        assert len(changed) == len(rows) == 1
        assert 0 < after[0][0] - before[0][0] < 1000  # a few, and rows that earlier tests deleted

    world.run(test)
