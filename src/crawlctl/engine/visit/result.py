"""What a visit returns, for its batch to commit."""

from collections.abc import Sequence
from typing import NamedTuple

from crawlctl.engine.visit.links import AdmittedLinks
from crawlctl.rules.errors import VisitError
from crawlctl.store.records import Claim, OriginReport, UrlRecord
from crawlctl.web.http.cookies import Cookie


class Visited(NamedTuple):
    """The URL has an outcome, or has failed and is to be tried again."""

    record: UrlRecord
    links: AdmittedLinks
    error: VisitError | None = None


class VisitResult(NamedTuple):
    claim: Claim
    visited: Visited | None  # None if the URL goes back to the frontier as it was
    origin: OriginReport
    cookies: Sequence[Cookie]
    pause: float | None  # seconds for which the origin's queue should be left alone
