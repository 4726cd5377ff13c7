"""Rows with what is stored of their answers, on their way to the pool."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from crawlctl.reading.content.source import Source, decode, may_be_document, source_hash
from crawlctl.reading.markdown import is_markdown
from crawlctl.reading.metadata.headers import Headers, exported_headers
from crawlctl.reading.pool.jobs import Job
from crawlctl.reading.pool.pool import Pool
from crawlctl.reading.stored import ai_use_job, metadata_job
from crawlctl.results.ai_use import SignalLoader, SiteSignals
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.ai_use import AiUse
from crawlctl.store.database import Connection
from crawlctl.store.queries import bodies, details, pages
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.records import CrawlRow

BODIES_AT_ONCE = 100
BODY_BYTES_AT_ONCE = 4_000_000

SHORT_METADATA = ("description", "language", "author", "published", "modified")
LONG_METADATA = ("open_graph", "json_ld", "headers", "ai_use")

Item = TypeVar("Item")
Jobs = dict[str, Job[Any]]  # by the name of the part of a page that each reads
Parts = dict[str, Any]  # what came of them, or PageUnreadable


@dataclass(frozen=True)
class Answer:
    """What a row's metadata is made of, besides its body."""

    url: str
    headers: Headers
    signals: SiteSignals

    def metadata_job(self, source: Source) -> Job[dict[str, Any]]:
        return metadata_job(source, self.url, self.headers, self.signals.user_agent)

    def ai_use_job(self, source: Source) -> Job[AiUse]:
        return ai_use_job(source, self.headers, self.signals.user_agent)

    def ai_use(self, declared: AiUse | None) -> AiUse:
        """Give it the result of its job, or None if there is no body to read."""
        if declared is None:
            return self.signals.ai_use_by_headers(self.url, self.headers)
        return self.signals.ai_use(self.url, declared)

    def metadata(self, declared: dict[str, Any] | None) -> dict[str, Any]:
        """Likewise."""
        found = declared or {}
        return {name: found.get(name) for name in SHORT_METADATA} | {
            "open_graph": found.get("open_graph", {}),
            "json_ld": found.get("json_ld", []),
            "headers": exported_headers(self.headers),
            "ai_use": self.ai_use(found.get("ai_use")),
        }


async def load_answers(
    connection: Connection, loader: SignalLoader, rows: Sequence[PageRow]
) -> dict[int, Answer]:
    """By the id of the row."""
    heads = await pages.heads_of(connection, [row.id for row in rows])
    signals = await loader.load(rows)
    headers = {id_: head["response"] for id_, head in heads.items()}
    return {row.id: Answer(row.answered_url, headers.get(row.id, []), signals) for row in rows}


async def load_sources(
    connection: Connection, crawl_id: int, rows: Sequence[PageRow], *, with_assets: bool = False
) -> dict[int, Source]:
    """By the id of the row, for those that are text or a document."""
    wanted = [row for row in rows if with_assets or may_be_document(row.content_type)]
    hashes = {row.id: sha256 for row in wanted if (sha256 := source_hash(row))}
    stored = await bodies.load(connection, crawl_id, list(hashes.values())) if hashes else {}
    found = ((row, stored.get(hashes[row.id])) for row in wanted if row.id in hashes)
    sources = {row.id: source_in(row, body) for row, body in found if body is not None}
    return {id_: source for id_, source in sources.items() if source}


async def prefetch(connection: Connection, crawl: CrawlRow, rows: Sequence[PageRow]) -> None:
    """For rows that will be loaded one by one, so that a body store is asked for all at once."""
    if crawl.body_folder:
        await bodies.prefetch(connection, crawl.id, [h for row in rows if (h := source_hash(row))])
        await details.load(connection, [row.id for row in rows])


def source_in(row: PageRow, body: bytes) -> Source | None:
    """Also a Markdown file, for which many servers know no type."""
    if (source := decode(row, body)) is None and is_markdown(row.content_type, row.url):
        return Source(body, row.encoding or "utf-8", is_html=False)
    return source


def is_prose(row: PageRow) -> bool:
    return row.content_type == "text/plain" or is_markdown(row.content_type, row.url)


def has_text(row: PageRow, source: Source) -> bool:
    """Whether it has a content tree, or is a page of plain text or Markdown."""
    return source.has_content or (is_prose(row) and row.kind == UrlKind.PAGE)


def in_groups(rows: Iterable[Item], body_size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Groups whose bodies fit in memory together."""
    group: list[Item] = []
    size = 0
    for row in rows:
        group.append(row)
        size += body_size(row)
        if size >= BODY_BYTES_AT_ONCE or len(group) == BODIES_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group


def by_size(rows: Sequence[PageRow]) -> Iterator[list[PageRow]]:
    return in_groups(rows, _body_size)


def _body_size(row: PageRow) -> int:
    # A rendered body's size is not on record, and its source may be tiny.
    return BODY_BYTES_AT_ONCE // 4 if row.rendered_sha256 else row.bytes or 0


async def read_parts(
    pool: Pool, work: AsyncIterable[tuple[Item, Jobs]]
) -> AsyncIterator[tuple[Item, Parts]]:
    """As `Pool.map`, for jobs with names."""
    listed = (((item, list(jobs)), list(jobs.values())) async for item, jobs in work)
    async for (item, names), results in pool.map(listed):
        yield item, dict(zip(names, results, strict=True))
