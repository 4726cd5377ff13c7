"""What `resume` and `retry` put back in the queue, and what a given-up origin takes out."""

import pytest

from crawlctl.rules.options import CrawlOptions
from crawlctl.store.queries import creation
from crawlctl.store.queue import retries, revivals

HOME = "http://127.0.0.1:1"
OPTIONS = CrawlOptions(max_depth=1, max_query_variants=2)


class Frontier:
    """A crawl's URLs, by path, as a worker might have left them."""

    def __init__(self, database, crawl_id):
        self.database = database
        self.id = crawl_id

    async def sql(self, query, **params):
        return await self.database.rows(query, params | {"crawl": self.id})

    async def end(self, path, outcome, reason, *, depth=1, dead_letter=False):
        await self.sql(
            "UPDATE url SET state = 'done', seq = nextval('url_seq'), outcome = %(outcome)s,"
            " reason = %(reason)s, depth = %(depth)s, dead_letter = %(dead_letter)s"
            " WHERE crawl_id = %(crawl)s AND url = %(url)s",
            url=HOME + path,
            outcome=outcome,
            reason=reason,
            depth=depth,
            dead_letter=dead_letter,
        )

    async def pending(self):
        rows = await self.sql("SELECT url FROM url WHERE crawl_id = %(crawl)s AND seq IS NULL")
        return {row.url.removeprefix(HOME) for row in rows}

    async def change(self, **changes):
        statements = revivals.after_change(self.id, OPTIONS, OPTIONS.replace(**changes))
        await self.database.atomically(*statements)


@pytest.fixture
def make_frontier(database):
    async def make(*paths):
        urls = [HOME + path for path in paths]
        return Frontier(database, await creation.create(database, None, OPTIONS, urls))

    return make


async def test_a_wider_limit_revives_only_what_it_now_admits(make_frontier):
    frontier = await make_frontier("/near", "/far", "/large")
    await frontier.end("/near", "skipped", "max_depth", depth=2)
    await frontier.end("/far", "skipped", "max_depth", depth=3)
    await frontier.end("/large", "too_large", "body_too_large")
    await frontier.change(max_depth=2)
    assert await frontier.pending() == {"/near"}
    await frontier.change(max_page_size=OPTIONS.max_page_size + 1)
    assert await frontier.pending() == {"/near", "/large"}


@pytest.mark.parametrize(("limit", "admitted"), [(1, ""), (4, "bc"), (0, "abc")])
async def test_the_shallowest_query_variants_fill_the_new_room(make_frontier, limit, admitted):
    frontier = await make_frontier("/q?a", "/q?b", "/q?c")
    for name, depth in ("a", 3), ("b", 2), ("c", 1):
        await frontier.end(f"/q?{name}", "skipped", "trap_query_space", depth=depth)
    await frontier.sql(
        "INSERT INTO query_space VALUES (hashtextextended(%(path)s, %(crawl)s), %(crawl)s, 2)",
        path=f"{HOME}/q",
    )
    await frontier.change(max_query_variants=limit)
    assert await frontier.pending() == {f"/q?{name}" for name in admitted}
    counted = await frontier.sql("SELECT variants FROM query_space WHERE crawl_id = %(crawl)s")
    assert counted == [(2 + len(admitted),)]


async def test_a_given_up_origin_leaves_dead_letters_that_retry_revives(database, make_frontier):
    other = await make_frontier("/other")
    frontier = await make_frontier("/tried", "/untried", "/gone")
    await frontier.end("/gone", "not_found", "not_found")
    await frontier.sql(
        "WITH tried AS (UPDATE url SET state = 'troubled', tries = 1, attempts = 1,"
        "  detail = 'Slow.' WHERE crawl_id = %(crawl)s AND url = %(url)s RETURNING id)"
        "INSERT INTO attempt SELECT id, 1, now(), 0, NULL, 'timeout' FROM tried",
        url=f"{HOME}/tried",
    )
    (waiting,) = await retries.waiting(database, frontier.id, [], 10)
    assert (waiting.url, waiting.due_in) == (f"{HOME}/tried", 0)
    assert await retries.waiting(database, frontier.id, [waiting.id], 10) == []

    await frontier.sql(
        "UPDATE lane SET given_up = true, trouble_outcome = 'network_error', trouble = 'Refused.'"
        " WHERE crawl_id = %(crawl)s"
    )
    assert not await retries.abandon_given_up(database, frontier.id)
    assert await frontier.sql(
        "SELECT outcome, detail FROM url WHERE crawl_id = %(crawl)s AND dead_letter ORDER BY id"
    ) == [("timeout", "Slow."), ("network_error", f"{HOME} was given up. Refused.")]

    assert await revivals.retriable(database, frontier.id, None) == 2
    await database.atomically(*revivals.retrying(frontier.id, None))
    assert await frontier.pending() == {"/tried", "/untried"}
    assert await other.pending() == {"/other"}
