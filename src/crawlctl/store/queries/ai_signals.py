"""What a crawl has stored of its sites' wishes about AI use."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ARRAY, LargeBinary, Text, any_, func, select, true

from crawlctl.rules.outcomes import Outcome
from crawlctl.store.database import Connection
from crawlctl.store.expressions import CRAWL, redirect_chain, row_of
from crawlctl.store.query import AnySelect, param, query
from crawlctl.store.records import Hash
from crawlctl.store.schema.tables import origin_queue, page, url


class _Signals(NamedTuple):
    origin: str
    ai_signals: str


@query(_Signals)
def _of_robots() -> AnySelect:
    queue = origin_queue.c
    # `+ 0` keeps the planner from reading all of the crawl's origins by the index on crawl_id.
    return select(queue.origin, queue.ai_signals).where(
        queue.origin == any_(param("origins", ARRAY(Text))),
        queue.crawl_id + 0 == CRAWL,
        queue.ai_signals.is_not(None),
    )


async def of_robots(
    connection: Connection, crawl_id: int, origins: Collection[str]
) -> dict[str, str]:
    """By origin, its robots.txt's signal lines. It is left out if they were never recorded."""
    return dict(await _of_robots.all(connection, crawl=crawl_id, origins=list(origins)))


class StoredFile(NamedTuple):
    key: Hash
    outcome: str
    sha256: Hash | None  # of its body, if that is kept


@query(StoredFile)
def _files() -> AnySelect:
    keys = func.unnest(param("keys", ARRAY(LargeBinary))).table_valued("key").render_derived()
    asked = row_of(url, crawl_id=CRAWL, key=keys.c.key)
    chain = redirect_chain(asked.c.id)
    last = select(chain.c.id).order_by(chain.c.hop.desc()).limit(1).correlate(asked)
    answered = row_of(url, id=func.coalesce(last.scalar_subquery(), asked.c.id))
    body = select(page.c.sha256).where(
        page.c.url_id == answered.c.id, page.c.has_body, answered.c.outcome == Outcome.FETCHED
    )
    return (
        select(keys.c.key, answered.c.outcome, body.scalar_subquery().label("sha256"))
        .join_from(keys, asked, true())
        .join(answered, true())
    )


async def files(connection: Connection, crawl_id: int, keys: Collection[Hash]) -> list[StoredFile]:
    """For those of the keys that the crawl knows, the answer at the end of any redirects."""
    return await _files.all(connection, crawl=crawl_id, keys=list(keys))
