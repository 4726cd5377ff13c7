"""The page on whose behalf a crawl has fetched a script."""

from typing import NamedTuple

from sqlalchemy import BigInteger, literal, select, true

from crawlctl.reading.assets.import_maps import ScriptContext
from crawlctl.reading.media import HTML, XHTML
from crawlctl.rules.admission import MAX_ASSET_HOPS
from crawlctl.store.database import Database
from crawlctl.store.expressions import row_of, value_of
from crawlctl.store.query import AnySelect, param, query
from crawlctl.store.schema.tables import page, url


class _Loader(NamedTuple):
    url: str
    final_url: str | None
    script_context: ScriptContext | None


@query(_Loader)
def _loader() -> AnySelect:
    found_on = value_of(url.c.found_on, id=param("id", BigInteger))
    step = select(literal(0).label("back"), found_on.label("id")).cte("step", recursive=True)
    path = step.union_all(
        select(step.c.back + 1, value_of(url.c.found_on, id=step.c.id)).where(
            step.c.id.is_not(None), step.c.back < MAX_ASSET_HOPS
        )
    )
    answer = row_of(page, url_id=path.c.id)
    address = value_of(url.c.url, id=path.c.id)
    return (
        select(address.label("url"), answer.c.final_url, answer.c.script_context)
        .join_from(path, answer, true())
        .where(answer.c.content_type.in_([HTML, XHTML]), answer.c.redirect_to.is_(None))
        .order_by(path.c.back)
        .limit(1)
    )


async def context_of(database: Database, url_id: int) -> ScriptContext | None:
    """That of the nearest page on the path by which the script was found. None for a seed."""
    if (loader := await _loader.first(database, id=url_id)) is None:
        return None
    return loader.script_context or ScriptContext(base=loader.final_url or loader.url, scopes={})
