"""Noting which fields of --extract have been filled, to warn of a selector that never matches."""

from collections.abc import Iterator, Sequence

import orjson

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.outcomes import Outcome
from crawlctl.store.database import Statement
from crawlctl.store.records import PageRecord, UrlRecord

ANY_PAGE = ""  # in place of a name: workers of earlier releases note nothing, not even this

_NOTE = """
INSERT INTO filled_field
SELECT %(crawl)s, *, own_shard() FROM unnest(%(names)s::text[], %(urls)s::text[]) new(name, url)
WHERE NOT EXISTS (SELECT FROM filled_field WHERE crawl_id = %(crawl)s AND name = new.name)
"""


def is_filled(value: object) -> bool:
    return value is not None and value != []


def noting(crawl_id: int, records: Sequence[UrlRecord]) -> list[Statement]:
    first_urls: dict[str, str] = {}
    for record in records:
        is_page = record.claim.kind is UrlKind.PAGE and record.charged
        if record.page and record.outcome is Outcome.FETCHED and is_page:
            for name in (ANY_PAGE, *_filled(record.page)):
                first_urls.setdefault(name, record.claim.url)
    params = {"crawl": crawl_id, "names": list(first_urls), "urls": list(first_urls.values())}
    return [(_NOTE, params)] if first_urls else []


def _filled(page: PageRecord) -> Iterator[str]:
    of_each = page.scraped and not page.scraped.callback and page.scraped.items.json
    for fields in orjson.loads(of_each) if of_each else [page.fields or {}]:
        yield from (name for name, value in fields.items() if is_filled(value))
