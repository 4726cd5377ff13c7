"""Screenshots. A row is first the wish for a picture, then the picture or why there is none."""

from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

from crawlctl.rules.pictures import Style
from crawlctl.store.database import Database
from crawlctl.store.records import Token

ROWS_AT_ONCE = 1000

_IN_STYLE = "s.crawl_id = %(crawl)s AND s.format = %(format)s AND s.full_page = %(full_page)s"
_THE_ONE = f"{_IN_STYLE} AND s.url_id = %(url)s AND s.batch_id = %(batch)s"

_PAGES = f"""
SELECT u.id, u.seq, u.url, s.detail, octet_length(s.picture) AS size
FROM url u JOIN page p ON p.url_id = u.id
LEFT JOIN screenshot s ON {_IN_STYLE} AND s.url_id = u.id
WHERE u.crawl_id = %(crawl)s AND u.seq > %(after)s AND u.outcome = 'fetched' AND u.kind = 'page'
  AND p.content_type IN ('text/html', 'application/xhtml+xml')
ORDER BY u.seq LIMIT {ROWS_AT_ONCE}
"""

_WISH = """
INSERT INTO screenshot AS s (crawl_id, format, full_page, url_id)
SELECT id, %(format)s, %(full_page)s, unnest(%(urls)s::bigint[]) FROM crawl WHERE id = %(crawl)s
ON CONFLICT ON CONSTRAINT screenshot_pkey DO UPDATE SET pending = true WHERE s.picture IS NULL
"""

# A batch that has ended, or whose worker has died, has no claim.
_CLAIM = """
WITH free AS (
    SELECT format, full_page, url_id FROM screenshot s
    WHERE crawl_id = %(crawl)s AND pending
      AND NOT EXISTS (SELECT FROM batch WHERE id = s.batch_id AND expires_at > now())
    ORDER BY url_id LIMIT %(count)s FOR UPDATE SKIP LOCKED
)
UPDATE screenshot s SET batch_id = %(batch)s
FROM free f JOIN url u ON u.id = f.url_id JOIN page p ON p.url_id = u.id
WHERE (s.crawl_id, s.format, s.full_page, s.url_id) = (%(crawl)s, f.format, f.full_page, f.url_id)
RETURNING s.url_id, coalesce(p.final_url, u.url) AS url, s.format, s.full_page
"""

_SAVE = f"""
UPDATE screenshot s
SET pending = false, batch_id = NULL, picture = %(picture)b::bytea, detail = %(detail)s
WHERE {_THE_ONE}
"""


class Shot(NamedTuple):
    """A wish that a batch has claimed."""

    url_id: int
    url: str
    style: Style


async def pages(database: Database, crawl_id: int, style: Style) -> AsyncIterator[list[Any]]:
    """The crawl's fetched HTML pages, some at a time, each with the state of its picture."""
    params = _in_style(crawl_id, style) | {"after": 0}
    while rows := await database.rows(_PAGES, params):
        params["after"] = rows[-1].seq
        yield rows


async def wish(database: Database, crawl_id: int, style: Style, url_ids: Sequence[int]) -> None:
    await database.rows(_WISH, _in_style(crawl_id, style) | {"urls": list(url_ids)})


async def withdraw(database: Database, crawl_id: int, style: Style) -> None:
    query = f"DELETE FROM screenshot s WHERE {_IN_STYLE} AND pending"
    await database.rows(query, _in_style(crawl_id, style))


async def count_pending(database: Database, crawl_id: int, style: Style | None = None) -> int:
    """In one style, or in all."""
    which = _IN_STYLE if style else "crawl_id = %(crawl)s"
    params = _in_style(crawl_id, style) if style else {"crawl": crawl_id}
    query = f"SELECT count(*) FROM screenshot s WHERE {which} AND pending"
    return int(await database.value(query, params))


async def picture(database: Database, crawl_id: int, style: Style, url_id: int) -> bytes | None:
    query = f"SELECT picture FROM screenshot s WHERE {_IN_STYLE} AND url_id = %(url)s"
    content: bytes | None = await database.value(
        query, _in_style(crawl_id, style) | {"url": url_id}
    )
    return content


async def claim(database: Database, token: Token, count: int) -> list[Shot]:
    params = {"crawl": token.crawl_id, "batch": token.batch_id, "count": count}
    rows = await database.rows(_CLAIM, params)
    return sorted(Shot(row.url_id, row.url, Style(row.format, row.full_page)) for row in rows)


async def is_wanted(database: Database, token: Token, shot: Shot) -> bool:
    query = f"SELECT EXISTS (SELECT FROM screenshot s WHERE {_THE_ONE})"
    return bool(await database.value(query, _the_one(token, shot)))


async def save(
    database: Database, token: Token, shot: Shot, picture: bytes | None, detail: str | None
) -> None:
    await database.rows(_SAVE, _the_one(token, shot) | {"picture": picture, "detail": detail})


def _in_style(crawl_id: int, style: Style) -> dict[str, Any]:
    return {"crawl": crawl_id} | style._asdict()


def _the_one(token: Token, shot: Shot) -> dict[str, Any]:
    return _in_style(token.crawl_id, shot.style) | {"url": shot.url_id, "batch": token.batch_id}
