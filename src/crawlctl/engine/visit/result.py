"""What a visit returns, for its batch to commit."""

from collections.abc import Sequence
from typing import NamedTuple

from crawlctl.engine.visit.links import AdmittedLinks
from crawlctl.rules.errors import VisitError
from crawlctl.store.records import Claim, OriginReport, StoredHeads, UrlRecord
from crawlctl.web.http.cookies import Cookie

_HEADER_BYTES = 200  # what Python takes for one, with its name


class Visited(NamedTuple):
    """The URL has an outcome, or has failed and is to be tried again."""

    record: UrlRecord
    links: AdmittedLinks
    error: VisitError | None = None

    @property
    def memory(self) -> int:
        """Roughly, in bytes."""
        if (page := self.record.page) is None:
            return self.links.size
        size = self.links.size + len(page.zstd or b"") + len(page.rendered_zstd or b"")
        if page.head:
            size += _size_of(page.head)
        for exchange in page.exchanges:
            size += len(exchange.body) + len(exchange.post or b"") + _size_of(exchange.head)
        if page.script_context:
            size += len(repr(page.script_context))
        if page.audit:
            size += len(page.audit.opening) + len(page.audit.ids or "")
        if page.scraped:
            size += page.scraped.size
        return size + (len(repr(page.fields)) if page.fields else 0)


def _size_of(head: StoredHeads) -> int:
    return sum(_HEADER_BYTES + len(value) for _, value in head["response"])


class VisitResult(NamedTuple):
    claim: Claim
    visited: Visited | None  # None if the URL goes back to the frontier as it was
    origin: OriginReport
    cookies: Sequence[Cookie]
    pause: float | None  # seconds for which the origin's queue should be left alone
