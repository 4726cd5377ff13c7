"""Building the stored result of a visit from its response."""

from crawlctl.reading.body import Reading
from crawlctl.reading.media import media_type_of
from crawlctl.rules.options import MASK, CrawlOptions
from crawlctl.store.records import PageRecord, StoredHeads
from crawlctl.web.http.client import Response

_SECRET_HEADERS = frozenset({"cookie", "set-cookie", "authorization", "proxy-authorization"})


def page_of(
    response: Response, options: CrawlOptions, reading: Reading | None = None
) -> PageRecord:
    """Only a body that was read is stored: not that of an error, a redirect or a bot check."""
    page = PageRecord(size=len(response.body))
    if options.keep != "status":
        page.head = _head(response, options)
    if reading is None:
        page.content_type = media_type_of(response.headers, response.body)
        return page
    document = reading.document
    page.content_type, page.encoding = document.media_type, document.encoding
    page.sha256, page.zstd = reading.sha256, reading.zstd
    _describe(page, options, reading)
    return page


def show_rendered(page: PageRecord, options: CrawlOptions, reading: Reading) -> None:
    """The size, hash, body and head stay those of the response."""
    _describe(page, options, reading)
    if reading.zstd:
        page.rendered_sha256, page.rendered_zstd = reading.sha256, reading.zstd


def _describe(page: PageRecord, options: CrawlOptions, reading: Reading) -> None:
    page.fields = reading.fields
    if options.keep != "status":
        document = reading.document
        page.title, page.canonical = document.title, document.canonical
        page.noindex = document.noindex


def _head(response: Response, options: CrawlOptions) -> StoredHeads:
    secret = _SECRET_HEADERS
    if options.header:
        secret |= {line.partition(":")[0].lower() for line in options.header}
    return StoredHeads(
        version=response.http_version,
        phrase=response.phrase,
        response=[(n, MASK if n in _SECRET_HEADERS else v) for n, v in response.headers],
        request=[(n, MASK if n.lower() in secret else v) for n, v in response.request_headers],
    )
