"""What is stored of a URL, for each way in which its visit can end."""

import asyncio
import hashlib
from collections.abc import Sequence

from crawlctl.engine.browser.page_network import Received
from crawlctl.engine.browser.renderer import Rendered
from crawlctl.engine.context import CrawlContext
from crawlctl.engine.visit.fetch import Answer
from crawlctl.reading.audit.soft_404 import is_named_for_it
from crawlctl.reading.body import Reading
from crawlctl.reading.document import Document
from crawlctl.reading.media import media_type_of
from crawlctl.reading.spiders.messages import Scraped
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.errors import AttemptsExhausted, TransientFailure, VisitError
from crawlctl.rules.options import MASK, CrawlOptions
from crawlctl.rules.outcomes import Outcome, Reason, Sign
from crawlctl.rules.pace import backoff
from crawlctl.rules.requests import after_redirect, post_of, request_key
from crawlctl.store.records import (
    AttemptRecord,
    Claim,
    Exchange,
    PageRecord,
    StoredHeads,
    UrlRecord,
    exchange_key,
)
from crawlctl.web.http.client import Response

_SECRET_HEADERS = frozenset({"cookie", "set-cookie", "authorization", "proxy-authorization"})
# Any other of a request's headers came from the user, a login or a page's script.
_OWN_HEADERS = frozenset(
    {"host", "user-agent", "accept", "accept-encoding", "content-type", "content-length"}
    | {"if-none-match", "if-modified-since"}
)
_REDIRECT_FAILURES = (Reason.REDIRECT_LOOP, Reason.REDIRECT_LIMIT, Reason.BAD_REDIRECT)


def fetched(
    claim: Claim, answer: Answer, options: CrawlOptions, reading: Reading, rendered: Rendered | None
) -> UrlRecord:
    page = _page(claim, answer, options, reading)
    document, reason, detail = reading.document, None, None
    if rendered:  # the size, hash, body and heads stay those of the response
        document = rendered.reading.document
        _describe(page, options, rendered.reading)
        page.signs = page.signs & ~Sign.SCRIPT_SHELL | rendered.signs
        if rendered.reading.zstd:
            page.rendered_sha256 = rendered.reading.sha256
            page.rendered_zstd = rendered.reading.zstd
    if document.truncated and not options.spider:
        reason = Reason.TRUNCATED
        detail = f"Only its first {len(document.links):,} links were taken."
    elif rendered and rendered.lacks:
        reason, detail = Reason.PARTLY_RENDERED, rendered.lacks
    elif _is_soft_404(claim, answer, document):
        reason, detail = Reason.SOFT_404, "Its text says that the page was not found."
    elif answer.is_not_modified:
        reason = Reason.NOT_MODIFIED
    status, charged = answer.response.status, not document.is_sitemap
    return UrlRecord(claim, Outcome.FETCHED, reason, detail, status, answer.attempt, page, charged)


async def with_received(
    record: UrlRecord, received: Sequence[Received], options: CrawlOptions
) -> UrlRecord:
    """They are compressed at the commit, which knows those that are stored already."""

    def exchanges() -> list[Exchange]:
        made = (_exchange(each.url, each.post, each.response, options) for each in received)
        return list({exchange.key: exchange for exchange in made}.values())

    if received and record.page and options.keeps_exchanges:
        record.page.exchanges = await asyncio.to_thread(exchanges)  # hashing lets others run
    return record


def with_items(record: UrlRecord, scraped: Scraped) -> UrlRecord:
    """A page on which the spider failed keeps its body, for `crawlctl parse`."""
    assert record.page
    record.page.scraped = scraped
    if failure := scraped.failure:
        reason = Reason.SPIDER_ERROR
        return record._replace(
            outcome=reason.outcome, reason=reason, detail=failure.detail, dead_letter=True
        )
    if detail := scraped.truncation:
        return record._replace(reason=Reason.TRUNCATED, detail=detail)
    return record


def link_checked(claim: Claim, answer: Answer, options: CrawlOptions) -> UrlRecord:
    return UrlRecord(
        claim,
        Outcome.FETCHED,
        Reason.LINK_CHECKED,
        status=answer.response.status,
        attempt=answer.attempt,
        page=_page(claim, answer, options),
        charged=True,
    )


def redirected(
    claim: Claim, answer: Answer, crawl: CrawlContext, target: str, script_page: Reading | None
) -> UrlRecord:
    """`script_page` is given where a script redirected, and not the response."""
    page = _page(claim, answer, crawl.options, script_page)
    request = after_redirect(claim.request, answer.response.status)
    page.redirect_to = request_key(crawl.identity.key(crawl.identity.normalize(target)), request)
    return UrlRecord(
        claim,
        Outcome.REDIRECTED,
        reason=Reason.SCRIPT_REDIRECT if script_page else None,
        detail="A script sent the browser to another URL." if script_page else None,
        status=answer.response.status,
        attempt=answer.attempt,
        page=page,
    )


def failed(
    claim: Claim,
    answer: Answer | None,
    attempt: AttemptRecord | None,
    options: CrawlOptions,
    error: VisitError,
) -> UrlRecord:
    record = UrlRecord(
        claim,
        error.reason.outcome,
        error.reason,
        error.detail,
        status=answer.response.status if answer else None,
        attempt=attempt,
        dead_letter=isinstance(error, AttemptsExhausted),
    )
    if isinstance(error, TransientFailure):
        return record._replace(charged=True, retry_in=backoff(claim.tries, options.origin_patience))
    was_tried = attempt is not None or claim.tries > 0
    is_free = claim.kind is UrlKind.SITEMAP or error.reason in _REDIRECT_FAILURES
    page = _page(claim, answer, options) if answer else None
    return record._replace(page=page, charged=was_tried and not is_free)


def unstorable(refused: UrlRecord) -> UrlRecord:
    return refused._replace(
        outcome=Outcome.PARSE_ERROR,
        reason=Reason.UNREADABLE,
        detail="PostgreSQL refused what was read from it.",
        page=None,
        retry_in=None,
        dead_letter=True,
    )


def _page(
    claim: Claim, answer: Answer, options: CrawlOptions, reading: Reading | None = None
) -> PageRecord:
    """Only a body that was read is the page's own: not that of an error or a redirect."""
    response = answer.response
    page = PageRecord(len(response.body), final_url=None if answer.url == claim.url else answer.url)
    if options.keep != "status":
        page.head = _heads(response, options)
    if reading is None:
        page.content_type = media_type_of(response.headers, response.body)
        if response.status >= 300 and response.body and options.keeps_exchanges:
            post = post_of(claim.request)
            sent = post["body"].encode() if post else None
            page.exchanges = [_exchange(answer.url, sent, response, options)]
        return page
    page.content_type, page.encoding = reading.document.media_type, reading.document.encoding
    page.sha256, page.zstd = reading.sha256, reading.zstd
    _describe(page, options, reading)
    return page


def _describe(page: PageRecord, options: CrawlOptions, reading: Reading) -> None:
    document = reading.document
    page.fields, page.signs = reading.fields, document.audit.signs if document.audit else 0
    page.script_context = document.script_context
    if options.keep != "status":
        page.title, page.canonical = document.title, document.canonical
        page.noindex, page.audit = document.noindex, document.audit


def _is_soft_404(claim: Claim, answer: Answer, document: Document) -> bool:
    if claim.kind is UrlKind.SITEMAP or not (document.audit and document.audit.says_not_found):
        return False
    return claim.hops > 0 or not is_named_for_it(answer.url)  # many a site redirects to its /404


def _exchange(url: str, post: bytes | None, response: Response, options: CrawlOptions) -> Exchange:
    url, status, body = url.partition("#")[0], response.status, response.body
    sha256 = hashlib.sha256(body).digest()
    key, heads = exchange_key(url, post, status, sha256), _heads(response, options)
    return Exchange(key, url, post, status, heads, sha256, body, response.is_cut)


def _heads(response: Response, options: CrawlOptions) -> StoredHeads:
    plain = _OWN_HEADERS
    if options.header:
        plain -= {line.partition(":")[0].lower() for line in options.header}
    return StoredHeads(
        version=response.http_version,
        phrase=response.phrase,
        response=[(n, MASK if n in _SECRET_HEADERS else v) for n, v in response.headers],
        request=[(n, v if n.lower() in plain else MASK) for n, v in response.request_headers],
    )
