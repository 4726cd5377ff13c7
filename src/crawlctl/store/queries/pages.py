"""Reading a crawl's URLs, with their answers and attempts."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any, NamedTuple

from psycopg.sql import SQL
from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    ColumnElement,
    LargeBinary,
    Text,
    and_,
    any_,
    case,
    column,
    false,
    func,
    literal,
    or_,
    select,
    true,
)

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import FAILURES, Outcome
from crawlctl.rules.requests import URL_PART, SpiderRequest
from crawlctl.store.database import Connection, Database
from crawlctl.store.expressions import (
    AFTER,
    CRAWL,
    URL_IDS,
    redirect_chain,
    row_of,
    total,
    value_of,
)
from crawlctl.store.queries import details
from crawlctl.store.queries.links import WAS_FETCHED
from crawlctl.store.queries.timeouts import lift_timeouts
from crawlctl.store.query import AnySelect, param, query, scalar
from crawlctl.store.records import Hash, StoredHeads
from crawlctl.store.schema.tables import attempt, counts, page, url

ROWS_AT_ONCE = 500
LONGEST_PATH = 1000

IS_PAGE = and_(WAS_FETCHED, url.c.kind.in_([UrlKind.PAGE, UrlKind.ASSET]))

_OUTCOMES = param("outcomes", ARRAY(Text))


@asynccontextmanager
async def snapshot(database: Database, like: Connection | None = None) -> AsyncIterator[Connection]:
    """A connection that sees the database as it is now, or as another does, however long."""
    async with database.transaction() as connection:
        await connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        if like:
            ((name,),) = await (await like.execute("SELECT pg_export_snapshot()")).fetchall()
            await connection.execute(SQL("SET TRANSACTION SNAPSHOT {}").format(name), prepare=False)
        await lift_timeouts.run(connection)
        # Statistics may date from when the crawl was small.
        await connection.execute(
            "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off", prepare=False
        )
        yield connection


class PageRow(NamedTuple):
    """A URL, and its last answer if it has had one."""

    id: int
    seq: int | None  # None while it is pending
    kind: str
    state: str
    url: str
    outcome: str
    reason: str | None
    detail: str | None
    dead_letter: bool
    status: int | None
    depth: int
    bytes: int | None
    attempts: int
    request: SpiderRequest | None
    item_count: int
    content_type: str | None
    encoding: str | None
    title: str | None
    canonical: str | None
    fields: dict[str, Any] | None
    fetched_at: datetime | None
    elapsed_ms: int | None
    rendered_sha256: Hash | None
    sha256: str | None  # in hex
    has_body: bool
    noindex: bool
    original_url: str
    answered_url: str  # the spelling of it that answered
    final_url: str | None  # where its redirects end
    found_on: str | None
    key: Hash
    is_page: bool  # it was fetched, as a page or an asset

    @property
    def body_hash(self) -> Hash | None:
        """Names what the server sent, if that was kept."""
        return bytes.fromhex(self.sha256) if self.sha256 and self.has_body else None


def _pages() -> AnySelect:
    answer = row_of(page, url_id=url.c.id)
    answered_url = func.coalesce(answer.c.final_url, url.c.url)
    final_url = case(
        (answer.c.redirect_to.is_not(None), _end_of_redirects()),
        (answer.c.url_id.is_not(None), answered_url),
    )
    return (
        select(
            *url.c["id", "seq", "kind", "state", "url", "outcome", "reason", "detail"],
            *url.c["dead_letter", "status", "depth", "bytes", "attempts"],
            *url.c["request", "item_count"],
            *answer.c["content_type", "encoding", "title", "canonical", "fields"],
            *answer.c["fetched_at", "elapsed_ms", "rendered_sha256"],
            func.encode(answer.c.sha256, "hex").label("sha256"),
            func.coalesce(answer.c.has_body, false()).label("has_body"),
            func.coalesce(answer.c.noindex, false()).label("noindex"),
            func.coalesce(url.c.original_url, url.c.url).label("original_url"),
            answered_url.label("answered_url"),
            final_url.label("final_url"),
            value_of(url.c.url, id=url.c.found_on).label("found_on"),
            url.c.key,
            IS_PAGE.label("is_page"),
        )
        .outerjoin_from(url, answer, true())
        .where(url.c.crawl_id == CRAWL)
    )


def _end_of_redirects() -> ColumnElement[Any]:
    chain = redirect_chain(url.c.id)
    spellings = value_of(page.c.final_url, url_id=chain.c.id), value_of(url.c.url, id=chain.c.id)
    last = select(func.coalesce(*spellings)).select_from(chain).order_by(chain.c.hop.desc())
    return last.limit(1).scalar_subquery()


@query(PageRow)
def _ended() -> AnySelect:
    return (
        _pages()
        .where(url.c.seq > AFTER, url.c.outcome == any_(_OUTCOMES))
        .where(or_(url.c.dead_letter, ~param("dead_letters", Boolean)))
        .order_by(url.c.seq)
        .limit(ROWS_AT_ONCE)
    )


async def ended(
    source: Database | Connection,
    crawl_id: int,
    outcomes: Sequence[str],
    after: int | None,
    *,
    dead_letters: bool = False,
) -> list[PageRow]:
    """The next URLs in the order in which they ended. `after` is the last one's `seq`, if any."""
    return await _ended.all(
        source,
        crawl=crawl_id,
        after=after or 0,
        outcomes=list(map(str, outcomes)),
        dead_letters=dead_letters,
    )


@query(PageRow)
def _pending() -> AnySelect:
    return (
        _pages()
        .where(url.c.outcome == Outcome.PENDING, url.c.id > AFTER)
        .order_by(url.c.id)
        .limit(ROWS_AT_ONCE)
    )


async def every(
    connection: Connection, crawl_id: int, outcomes: Sequence[str]
) -> AsyncIterator[list[PageRow]]:
    """All URLs with these outcomes, some at a time. Those that are pending come last."""
    after = None
    while rows := await ended(connection, crawl_id, outcomes, after):
        after = rows[-1].seq
        yield rows
    if Outcome.PENDING in outcomes:
        after = 0
        while rows := await _pending.all(connection, crawl=crawl_id, after=after):
            after = rows[-1].id
            yield rows


@query(PageRow)
def _by_key() -> AnySelect:
    return _pages().where(url.c.key == param("key", LargeBinary))


async def by_key(source: Database | Connection, crawl_id: int, key: bytes) -> PageRow | None:
    return await _by_key.first(source, crawl=crawl_id, key=key)


@query(PageRow)
def _by_keys() -> AnySelect:
    return _pages().where(url.c.key == any_(param("keys", ARRAY(LargeBinary))))


async def by_keys(connection: Connection, crawl_id: int, keys: list[Hash]) -> dict[Hash, PageRow]:
    return {row.key: row for row in await _by_keys.all(connection, crawl=crawl_id, keys=keys)}


@query(PageRow)
def _by_seqs() -> AnySelect:
    return _pages().where(url.c.seq > 0, url.c.seq == any_(param("seqs", ARRAY(BigInteger))))


async def by_seqs(connection: Connection, crawl_id: int, seqs: Sequence[int]) -> list[PageRow]:
    return await _by_seqs.all(connection, crawl=crawl_id, seqs=list(seqs))


@query(PageRow)
def _post_to() -> AnySelect:
    keys = url.c.key.between(param("first", LargeBinary), param("last", LargeBinary))
    return _pages().where(keys).order_by(url.c.outcome.not_in(FAILURES), url.c.id).limit(1)


async def post_to(database: Database, crawl_id: int, url_key: bytes) -> PageRow | None:
    """The first POST to a URL that failed, or else its first."""
    start, size = url_key[:URL_PART], len(url_key)
    first, last = start.ljust(size, b"\0"), start.ljust(size, b"\xff")
    return await _post_to.first(database, crawl=crawl_id, first=first, last=last)


@scalar(int)
def _count() -> AnySelect:
    return select(total(func.sum(counts.c.urls))).where(
        counts.c.crawl_id == CRAWL, counts.c.outcome == any_(_OUTCOMES)
    )


async def count(source: Database | Connection, crawl_id: int, outcomes: Sequence[str]) -> int:
    return await _count.one(source, crawl=crawl_id, outcomes=list(map(str, outcomes)))


class _Heads(NamedTuple):
    url_id: int
    head: StoredHeads


@query(_Heads)
def _heads() -> AnySelect:
    return select(page.c.url_id, page.c.head).where(
        page.c.url_id == any_(URL_IDS), page.c.head.is_not(None)
    )


async def heads_of(connection: Connection, url_ids: Sequence[int]) -> dict[int, StoredHeads]:
    return await details.resolved(connection, dict(await _heads.all(connection, ids=list(url_ids))))


class AttemptRow(NamedTuple):
    url_id: int
    number: int
    started_at: datetime
    elapsed_ms: int
    status: int | None
    outcome: str
    reason: str | None
    detail: str | None


@query(AttemptRow)
def _attempts() -> AnySelect:
    return (
        select(*attempt.c[AttemptRow._fields])
        .where(attempt.c.url_id == any_(URL_IDS))
        .order_by(attempt.c.url_id, attempt.c.number)
    )


async def attempts_of(database: Database, url_ids: Sequence[int]) -> list[AttemptRow]:
    return await _attempts.all(database, ids=list(url_ids))


@scalar(str)
def _path() -> AnySelect:
    link = url.c["id", "url", "found_on"]
    step = (
        select(literal(0).label("back"), *link)
        .where(url.c.id == param("id", BigInteger))
        .cte("step", recursive=True)
    )
    path = step.union_all(
        select(step.c.back + 1, *link)
        .join_from(step, url, url.c.id == step.c.found_on)
        .where(step.c.back < LONGEST_PATH)
    ).suffix_with("CYCLE id SET looped USING seen")
    return select(path.c.url).where(~column("looped", Boolean)).order_by(path.c.back.desc())


async def path_to(database: Database, url_id: int) -> list[str]:
    """The shortest known path of links from a seed."""
    return await _path.all(database, id=url_id)
