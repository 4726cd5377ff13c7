"""For a recrawl: asking whether the earlier crawl's copy of a page still holds."""

import dataclasses
from contextlib import suppress

from crawlctl.engine.context import CrawlContext
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.errors import BodyStoreUnavailable
from crawlctl.rules.requests import post_of
from crawlctl.store.database import Database
from crawlctl.store.queries import bodies
from crawlctl.store.records import Claim
from crawlctl.web.http.client import Response

_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
# Servers put defaults for these on a 304. They describe the stored body, so the stored ones stay.
_OF_THE_BODY = ("content-type", "content-length", "content-encoding", "transfer-encoding")


class EarlierCopy:
    def __init__(self, database: Database, crawl_id: int, row: bodies.EarlierPage) -> None:
        self.url = row.url.partition("#")[0]  # as it was sent
        self.size = row.bytes
        self._database = database
        self._crawl_id = crawl_id
        self._row = row
        self._headers = [(name, value) for name, value in row.head["response"]]
        stored = dict(reversed(self._headers))
        self.validators = [
            (ask, stored[name]) for name, ask in _CONDITIONS.items() if name in stored
        ]

    async def confirmed_by(self, not_modified: Response) -> Response | None:
        """The answer that a 304 stands for. It is read and stored like any other."""
        body = None
        with suppress(BodyStoreUnavailable):  # the page is downloaded instead
            body = await bodies.load_one(self._database, self._crawl_id, self._row.sha256)
        if body is None:
            return None
        fresh = [header for header in not_modified.headers if header[0] not in _OF_THE_BODY]
        replaced = {name for name, _ in fresh}
        return dataclasses.replace(
            not_modified,
            status=self._row.status,
            phrase=self._row.head["phrase"],
            headers=[header for header in self._headers if header[0] not in replaced] + fresh,
            body=body,
            request_headers=[
                header
                for header in not_modified.request_headers
                if header[0] not in _CONDITIONS.values()
            ],
        )


async def load_earlier_copy(
    database: Database, crawl: CrawlContext, claim: Claim
) -> EarlierCopy | None:
    """None unless a 304 would give all that a new request could."""
    if crawl.previous_id is None or claim.kind is UrlKind.LINK_CHECK or post_of(claim.request):
        return None
    row = None
    with suppress(BodyStoreUnavailable):
        row = await bodies.earlier_page(database, crawl.previous_id, claim.key)
    if row is None or row.bytes > crawl.options.max_page_size:
        return None
    copy = EarlierCopy(database, crawl.previous_id, row)
    return copy if copy.validators else None
