"""Reading a crawl's links, and where they lead. Use a snapshot."""

import struct
from collections import defaultdict
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, NamedTuple

import orjson
from sqlalchemy import (
    ARRAY,
    JSON,
    Boolean,
    ColumnElement,
    FromClause,
    FunctionElement,
    Integer,
    Text,
    and_,
    case,
    cast,
    column,
    func,
    literal,
    or_,
    select,
    true,
    union_all,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.store.database import Connection, as_json
from crawlctl.store.expressions import ENDED, URL_IDS, redirect_chain, row_of, value_of
from crawlctl.store.packs import Frame
from crawlctl.store.queries import details
from crawlctl.store.query import AnySelect, param, query
from crawlctl.store.records import StoredNotes
from crawlctl.store.schema.tables import page, url

ROWS_AT_ONCE = 500
LINKS_AT_ONCE = 2000

# A spider's failure is not the site's, and the page is stored like any other.
WAS_FETCHED = or_(
    url.c.outcome == Outcome.FETCHED, url.c.reason.is_not_distinct_from(Reason.SPIDER_ERROR.value)
)

Place = tuple[int, int]  # a page's id, and the number of a link on it


def is_post(row: FromClause) -> ColumnElement[bool]:
    """Of a row of `url`."""
    post: ColumnElement[str] = row.c.request["post"].as_string()
    return post.is_not(None)


class _RowsFrom(FunctionElement[Any]):
    """The rows of several functions side by side, as from Python's `zip`."""

    name = "rows_from"
    inherit_cache = True


@compiles(_RowsFrom)
def _rows_from(element: _RowsFrom, compiler: SQLCompiler, **options: Any) -> str:
    return f"ROWS FROM ({compiler.process(element.clauses, **options)})"


class LinkRow(NamedTuple):
    source: str
    target: str | None
    anchor_text: str | None
    rel: str | None


class _PlacedLink(NamedTuple):
    source: str
    target: str | None
    anchor_text: str | None
    rel: str | None
    id: int
    number: int


@query(_PlacedLink)
def _placed_links() -> AnySelect:
    return _select_links(with_places=True)


@query(LinkRow)
def _links() -> AnySelect:
    return _select_links(with_places=False)


def _select_links(*, with_places: bool) -> AnySelect:
    # With a LIMIT and a subquery, a page and a target are one look-up each, and the order holds.
    chosen = func.unnest(URL_IDS).table_valued("id").render_derived()
    source = (
        select(url.c.url, url.c.crawl_id, page.c.links, page.c.anchors)
        .join_from(url, page, page.c.url_id == url.c.id)
        .where(url.c.id == chosen.c.id, page.c.redirect_to.is_(None))
        .limit(1)
        .lateral()
    )
    link = (
        _RowsFrom(func.unpack_links(source.c.links), func.json_array_elements(source.c.anchors))
        .table_valued("number", "step", "key", column("anchor", JSON))
        .render_derived()
    )
    return select(
        source.c.url.label("source"),
        value_of(url.c.url, crawl_id=source.c.crawl_id, key=link.c.key).label("target"),
        link.c.anchor[0].as_string().label("anchor_text"),
        link.c.anchor[1].as_string().label("rel"),
        *((chosen.c.id, link.c.number) if with_places else ()),
    ).select_from(chosen.join(source, true()).join(link, true()))


class _PackedAnchors:
    """Ask for one page's links after another's: only the last page's are kept unpacked."""

    def __init__(self, frames: dict[int, Frame]) -> None:
        self._frames = frames
        self._url_id: int | None = None
        self._anchors: list[tuple[str, str]] = []

    def at(self, url_id: int, number: int) -> tuple[str, str] | None:
        """A link's text and rel, unless its page has them in its row."""
        if url_id != self._url_id:
            frame = self._frames.get(url_id)
            self._url_id, self._anchors = url_id, frame.details()["anchors"] if frame else []
        return self._anchors[number] if number < len(self._anchors) else None

    async def filled_in(self, links: AsyncIterable[_PlacedLink]) -> AsyncIterator[LinkRow]:
        async for source, target, text, rel, url_id, number in links:
            yield LinkRow(source, target, *(self.at(url_id, number) or (text, rel)))


@asynccontextmanager
async def on_pages(
    connection: Connection, url_ids: Sequence[int]
) -> AsyncIterator[AsyncIterable[LinkRow]]:
    """A stream, since a few pages can hold millions of links. A redirect is no link."""
    ids = list(url_ids)
    if frames := await details.load(connection, ids):
        async with _placed_links.stream(connection, at_once=LINKS_AT_ONCE, ids=ids) as placed:
            yield _PackedAnchors(frames).filled_in(placed)
    else:
        async with _links.stream(connection, at_once=LINKS_AT_ONCE, ids=ids) as links:
            yield links


class LinkingPage(NamedTuple):
    id: int
    url: str
    is_sitemap: bool
    packed: bytes
    notes: str | None  # StoredNotes as JSON, which few pages need to have parsed

    @property
    def has_roles(self) -> bool:
        """False if its notes are sure to be only on fragments."""
        return bool(self.notes and ('"images":' in self.notes or '"declared":' in self.notes))

    def link_keys(self) -> tuple[bytes, ...]:
        """In order. Far quicker than `unpack_links`."""
        return struct.unpack("x16s" * (len(self.packed) // 17), self.packed)

    def parsed_notes(self) -> StoredNotes:
        notes: StoredNotes = orjson.loads(self.notes or "{}")
        return notes


@query(LinkingPage)
def _linking_pages() -> AnySelect:
    answer = row_of(page, url_id=url.c.id)
    return (
        select(
            url.c.id,
            url.c.url,
            (~url.c.charged).label("is_sitemap"),
            answer.c.links.label("packed"),
            cast(answer.c.link_notes, Text).label("notes"),
        )
        .join_from(url, answer, true())
        .where(ENDED, WAS_FETCHED, or_(~url.c.charged, ~param("only_sitemaps", Boolean)))
        .order_by(url.c.seq)
    )


@asynccontextmanager
async def linking_pages(
    connection: Connection, crawl_id: int, *, only_sitemaps: bool = False
) -> AsyncIterator[AsyncIterable[LinkingPage]]:
    async def with_notes() -> AsyncIterator[LinkingPage]:
        while rows := await cursor.fetchmany(ROWS_AT_ONCE):
            frames = await details.load(connection, [row.id for row in rows if row.notes == "{}"])
            for row in rows:
                frame = frames.get(row.id)
                yield row._replace(notes=as_json(frame.details()["notes"] or {})) if frame else row

    async with _linking_pages.stream(
        connection, at_once=ROWS_AT_ONCE, binary=True, crawl=crawl_id, only_sitemaps=only_sitemaps
    ) as cursor:
        yield with_notes()


class Detour(NamedTuple):
    """A URL that gave no page itself. From `kind` to `status`, it tells of its redirects' end."""

    id: int
    key: bytes
    url: str
    hops: int
    kind: str
    outcome: str
    reason: str | None
    status: int | None
    named_by: str | None  # "seed" or "robots.txt"


@query(Detour)
def _detours() -> AnySelect:
    chain = redirect_chain(url.c.id)
    last = (
        select(chain)
        .where(url.c.outcome == Outcome.REDIRECTED)  # tested first, so it spares the others a call
        .correlate(url)
        .order_by(chain.c.hop.desc())
        .limit(1)
        .lateral()
    )
    end = row_of(url, id=func.coalesce(last.c.id, url.c.id))
    guessed_sitemap = func.origin_of(url.c.url, type_=Text) + "/sitemap.xml"
    is_named_sitemap = and_(
        url.c.kind == UrlKind.SITEMAP, url.c.hops == 0, url.c.url != guessed_sitemap
    )
    named_by = case((url.c.found_on.is_(None), "seed"), (is_named_sitemap, "robots.txt"))
    return (
        select(
            url.c.id,
            url.c.key,
            url.c.url,
            func.coalesce(last.c.hop, 0).label("hops"),
            *end.c["kind", "outcome", "reason", "status"],
            named_by.label("named_by"),
        )
        .select_from(url.outerjoin(last, true()).join(end, true()))
        .where(ENDED, or_(~WAS_FETCHED, url.c.reason == Reason.SOFT_404))
        .where(url.c.outcome != Outcome.SKIPPED)
    )


def detours(
    connection: Connection, crawl_id: int
) -> AbstractAsyncContextManager[AsyncIterable[Detour]]:
    return _detours.stream(connection, at_once=ROWS_AT_ONCE, binary=True, crawl=crawl_id)


class Hop(NamedTuple):
    start: int  # the id of the URL that the chain begins with
    url: str
    kind: str
    status: int | None
    outcome: str
    reason: str | None
    detail: str | None
    is_post: bool


@query(Hop)
def _chains() -> AnySelect:
    start = func.unnest(URL_IDS).table_valued("id").render_derived()
    redirects = value_of(url.c.outcome, id=start.c.id) == Outcome.REDIRECTED
    step = union_all(
        select(literal(0).label("hop"), start.c.id).correlate(start),
        select(redirect_chain(start.c.id)).where(redirects),
    ).lateral()
    hop = row_of(url, id=step.c.id)
    return (
        select(
            start.c.id.label("start"),
            *hop.c["url", "kind", "status", "outcome", "reason", "detail"],
            is_post(hop).label("is_post"),
        )
        .select_from(start.join(step, true()).join(hop, true()))
        .order_by(start.c.id, step.c.hop)
    )


async def chains(connection: Connection, url_ids: Sequence[int]) -> dict[int, list[Hop]]:
    """For each URL's id, the URL itself and then those that it redirects through."""
    found = defaultdict(list)
    for hop in await _chains.all(connection, ids=list(url_ids)):
        found[hop.start].append(hop)
    return found


class Anchor(NamedTuple):
    id: int  # this, and `url`, are of the page that holds the link
    number: int
    url: str
    text: str | None


@query(Anchor)
def _anchors() -> AnySelect:
    numbers = param("numbers", ARRAY(Integer))
    place = func.unnest(URL_IDS, numbers).table_valued("id", "number").render_derived()
    # Grouped, and made jsonb, so that a page's anchors are parsed once for all its links.
    source = (
        select(
            place.c.id,
            func.array_agg(place.c.number).label("numbers"),
            value_of(url.c.url, id=place.c.id).label("url"),
            cast(value_of(page.c.anchors, url_id=place.c.id), JSONB).label("anchors"),
        )
        .group_by(place.c.id)
        .subquery()
    )
    link = func.unnest(source.c.numbers).table_valued("number").render_derived()
    text = source.c.anchors.op("->", return_type=JSONB)(link.c.number)[0].as_string()
    return select(source.c.id, link.c.number, source.c.url, text.label("text")).join_from(
        source, link, true()
    )


async def anchors(connection: Connection, places: Sequence[Place]) -> dict[Place, Anchor]:
    ids, numbers = [url_id for url_id, _ in places], [number for _, number in places]
    rows = await _anchors.all(connection, ids=ids, numbers=numbers)
    found = {(row.id, row.number): row for row in rows}
    packed = _PackedAnchors(await details.load(connection, set(ids)))
    for place in sorted(found):
        if anchor := packed.at(*place):
            found[place] = found[place]._replace(text=anchor[0])
    return found
