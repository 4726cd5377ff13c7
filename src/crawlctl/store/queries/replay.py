"""What `crawlctl parse` reads and rewrites. All that writes needs the crawl's lock."""

from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    ColumnElement,
    Delete,
    Integer,
    LargeBinary,
    Text,
    Update,
    and_,
    any_,
    case,
    cast,
    column,
    delete,
    func,
    null,
    or_,
    select,
    true,
    update,
)
from sqlalchemy.types import TypeEngine

from crawlctl.reading.spiders.messages import Scraped
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.rules.requests import SpiderRequest
from crawlctl.store.database import Connection, Database, as_json
from crawlctl.store.expressions import CRAWL, URL_IDS, row_of, value_of
from crawlctl.store.queries import details
from crawlctl.store.query import AnySelect, param, query, scalar, statement
from crawlctl.store.records import Claim, Hash, StoredHeads
from crawlctl.store.schema.tables import UrlState, callback, callback_shard, page, url, url_seq

ROWS_AT_ONCE = 5000

_HAS_FAILED = url.c.reason.is_not_distinct_from(Reason.SPIDER_ERROR.value)
_HAS_ANSWER = or_(url.c.outcome.in_([Outcome.FETCHED, Outcome.REDIRECTED]), _HAS_FAILED)
# `resume` with a higher limit requeues these, with the callback that they have by then.
_IS_OVER_A_LIMIT = url.c.reason.in_([Reason.MAX_DEPTH, Reason.TRAP_QUERY_SPACE])


class KnownUrl(NamedTuple):
    key: Hash
    id: int
    depth: int
    is_root: bool  # a seed, or found without a spider, so it needs no Follow to be parsed


@query(KnownUrl)
def _known() -> AnySelect:
    return (
        select(*url.c["key", "id", "depth"], url.c.request.is_(None).label("is_root"))
        .where(url.c.crawl_id == CRAWL, url.c.key > param("after", LargeBinary))
        .where(url.c.kind == UrlKind.PAGE, or_(url.c.outcome != Outcome.SKIPPED, _IS_OVER_A_LIMIT))
        .order_by(url.c.key)
        .limit(ROWS_AT_ONCE)
    )


async def known(connection: Connection, crawl_id: int) -> AsyncIterator[KnownUrl]:
    """All pages that have entered the crawl, or that only a limit keeps out."""
    after = b""
    while rows := await _known.all(connection, crawl=crawl_id, after=after):
        after = rows[-1].key
        for row in rows:
            yield row


class Answered(NamedTuple):
    id: int
    key: Hash
    url: str
    depth: int
    hops: int
    priority: int
    request: SpiderRequest | None
    status: int
    bytes: int
    folder: str | None
    answered_url: str
    redirect_to: str | None
    head: StoredHeads
    body_hash: Hash | None  # of the rendered body, if there is one
    is_rendered: bool

    def as_claim(self) -> Claim:
        return Claim(
            self.id,
            queue_id=0,
            url=self.url,
            key=self.key,
            kind=UrlKind.PAGE,
            depth=self.depth,
            hops=self.hops,
            tries=0,
            crashes=0,
            charged=True,
            priority=self.priority,
            request=self.request,
            folder=self.folder,
        )


@query(Answered)
def _answered() -> AnySelect:
    answer = row_of(page, url_id=url.c.id)
    body_hash = func.coalesce(answer.c.rendered_sha256, case((answer.c.has_body, answer.c.sha256)))
    target = value_of(url.c.url, crawl_id=url.c.crawl_id, key=answer.c.redirect_to)
    return (
        select(
            *url.c["id", "key", "url", "depth", "hops", "priority", "request", "status", "bytes"],
            url.c.folder,
            func.coalesce(answer.c.final_url, url.c.url).label("answered_url"),
            target.label("redirect_to"),
            answer.c.head,
            body_hash.label("body_hash"),
            answer.c.rendered_sha256.is_not(None).label("is_rendered"),
        )
        .join_from(url, answer, true())
        .where(url.c.id == any_(URL_IDS), _HAS_ANSWER)
        .order_by(url.c.id)
    )


async def answered(source: Database | Connection, url_ids: Sequence[int]) -> list[Answered]:
    """Those of these URLs that gave a page or a redirect."""
    rows = await _answered.all(source, ids=list(url_ids))
    heads = await details.resolved(source, {row.id: row.head for row in rows})
    return [row._replace(head=heads[row.id]) for row in rows if row.id in heads]


def _rows(**types: TypeEngine[Any] | type[TypeEngine[Any]]) -> Any:
    """The parameter `rows` as a table. `ids` repeats their ids, to keep the plan on an index."""
    columns = [column("id", BigInteger), *(column(name, type_) for name, type_ in types.items())]
    rows = func.json_to_recordset(param("rows", JSON)).table_valued(*columns)
    return rows.render_derived(with_types=True)


def _differs(one: ColumnElement[Any], other: ColumnElement[Any]) -> ColumnElement[bool]:
    return cast(one, Text).is_distinct_from(cast(other, Text))  # JSON has no equality


@statement
def _follow() -> Update:
    new = _rows(priority=Integer, request=JSON)
    return (
        update(url)
        .where(url.c.id == any_(URL_IDS), url.c.id == new.c.id)
        .where(or_(url.c.priority != new.c.priority, _differs(url.c.request, new.c.request)))
        .values(priority=new.c.priority, request=new.c.request)
    )


@statement
def _take_up() -> Update:
    is_unparsed = url.c.reason == Reason.UNPARSED
    return update(url).where(url.c.id == any_(URL_IDS), is_unparsed).values(reason=None)


class Followed(NamedTuple):
    id: int
    priority: int
    request: SpiderRequest | None


async def follow(connection: Connection, urls: Sequence[Followed]) -> None:
    """Give known URLs what the new spider says of them."""
    ids = [each.id for each in urls]
    await _follow.run(connection, ids=ids, rows=as_json([each._asdict() for each in urls]))
    await take_up(connection, ids)


async def take_up(connection: Connection, url_ids: list[int]) -> None:
    await _take_up.run(connection, ids=url_ids)


@scalar(int)
def _store_output() -> Update:
    new = _rows(item_list=Text, traceback=Text)
    return (
        update(page)
        .where(page.c.url_id == any_(URL_IDS), page.c.url_id == new.c.id)
        .where(or_(*(_differs(page.c[name], new.c[name]) for name in ("item_list", "traceback"))))
        .values(item_list=cast(new.c.item_list, JSON), traceback=new.c.traceback)
        .returning(page.c.url_id)
    )


@statement
def _store_printed() -> Update:
    new = _rows(printed=Text)
    return (
        update(page)
        .where(page.c.url_id == any_(URL_IDS), page.c.url_id == new.c.id)
        .where(page.c.printed.is_distinct_from(new.c.printed))
        .values(printed=new.c.printed)
    )


@statement
def _store_outcome() -> Update:
    new = _rows(has_changed=Boolean, item_count=Integer, reason=Text, detail=Text)
    fails = new.c.reason.is_not_distinct_from(Reason.SPIDER_ERROR.value)
    # Any other reason, such as not_modified, is about the response, and still holds.
    is_the_spiders = or_(new.c.reason.is_not(None), _HAS_FAILED, url.c.reason == Reason.TRUNCATED)
    reason = case((is_the_spiders, new.c.reason), else_=url.c.reason)
    return (
        update(url)
        .where(url.c.id == any_(URL_IDS), url.c.id == new.c.id)
        .where(or_(new.c.has_changed, url.c.reason.is_distinct_from(reason)))
        .values(
            outcome=case((fails, Outcome.PARSE_ERROR.value), else_=Outcome.FETCHED.value),
            reason=reason,
            detail=case((is_the_spiders, new.c.detail), else_=url.c.detail),
            dead_letter=fails,
            item_count=new.c.item_count,
            seq=url_seq.next_value(),
        )
    )


class Result(NamedTuple):
    id: int
    scraped: Scraped
    truncation: str | None  # a sentence, if some of its Follows were left out

    def output(self) -> dict[str, Any]:
        items, failure = self.scraped.items, self.scraped.failure
        return {"id": self.id, "item_list": items.json, "traceback": failure and failure.traceback}

    def outcome(self) -> dict[str, Any]:
        row = {"id": self.id, "item_count": self.scraped.items.number}
        if failure := self.scraped.failure:
            return row | {"reason": Reason.SPIDER_ERROR, "detail": failure.detail}
        return row | {"reason": self.truncation and Reason.TRUNCATED, "detail": self.truncation}


async def store(connection: Connection, results: Sequence[Result]) -> None:
    """Only a page whose result has changed is written, and comes again after a reader's cursor."""
    ids = [result.id for result in results]
    outputs = as_json([result.output() for result in results])
    changed = set(await _store_output.all(connection, ids=ids, rows=outputs))
    printed = [{"id": result.id, "printed": result.scraped.printed} for result in results]
    await _store_printed.run(connection, ids=ids, rows=as_json(printed))
    outcomes = [result.outcome() | {"has_changed": result.id in changed} for result in results]
    await _store_outcome.run(connection, ids=ids, rows=as_json(outcomes))


@statement
def _leave_unparsed() -> Update:
    cleared = (
        update(page)
        .where(page.c.url_id == any_(URL_IDS))
        .values(item_list=null(), traceback=None, printed=None)
    )
    return (
        update(url)
        .where(url.c.id == any_(URL_IDS), _HAS_ANSWER)
        .values(outcome=case((_HAS_FAILED, Outcome.FETCHED.value), else_=url.c.outcome))
        .values(reason=Reason.UNPARSED, detail=None, dead_letter=False, item_count=0)
        .add_cte(cleared.cte("cleared"))
    )


@statement
def _leave_out() -> Update:
    """Those that could yet be requested, for a callback that may be gone."""
    # With `=`, the planner may read the whole index of pending URLs.
    is_pending = url.c.outcome.is_not_distinct_from(Outcome.PENDING.value)
    return (
        update(url)
        .where(url.c.id == any_(URL_IDS), or_(is_pending, url.c.dead_letter, _IS_OVER_A_LIMIT))
        .values(state=UrlState.DONE, outcome=Outcome.SKIPPED, seq=url_seq.next_value())
        .values(reason=Reason.NOT_FOLLOWED, detail="Only an earlier spider followed it.")
        .values(charged=and_(url.c.charged, url.c.attempts > 0))
        .values(status=None, bytes=None, tries=0, dead_letter=False)
    )


async def set_aside(connection: Connection, url_ids: Sequence[int]) -> None:
    """For URLs that the spider no longer leads to. Their bodies stay."""
    for start in range(0, len(url_ids), ROWS_AT_ONCE):
        ids = list(url_ids[start : start + ROWS_AT_ONCE])
        await _leave_unparsed.run(connection, ids=ids)
        await _leave_out.run(connection, ids=ids)


@statement
def _forget_callbacks() -> Delete:
    shards = delete(callback_shard).where(callback_shard.c.crawl_id == CRAWL)
    return delete(callback).where(callback.c.crawl_id == CRAWL).add_cte(shards.cte())


async def forget_callbacks(connection: Connection, crawl_id: int) -> None:
    await _forget_callbacks.run(connection, crawl=crawl_id)
