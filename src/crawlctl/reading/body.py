"""Turning a body into what is kept of it, in the worker or in its child process."""

import hashlib
import pickle
import signal
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import zstandard

from crawlctl.reading.docsify import docsify_of
from crawlctl.reading.document import Document, read_document
from crawlctl.reading.encoding import decode_as
from crawlctl.reading.pool.jobs import TRIVIAL_PAGE, TRIVIAL_URL
from crawlctl.rules.options import CrawlOptions, Edition, with_edition

DEADLINE_SECONDS = 30

_TRIVIAL_SITEMAP = f"<urlset><url><loc>{TRIVIAL_URL}</loc></url></urlset>".encode()
_compressor = zstandard.ZstdCompressor(level=1)


class Body(NamedTuple):
    url: str
    headers: list[tuple[str, str]]
    content: bytes
    may_be_sitemap: bool
    options: CrawlOptions


class Reading(NamedTuple):
    document: Document
    sha256: bytes
    zstd: bytes | None
    fields: dict[str, Any] | None


def read(body: Body) -> Reading:
    options = body.options
    document = read_document(
        body.url,
        body.headers,
        body.content,
        user_agent=options.user_agent,
        assets=options.takes_assets,
        sitemap=body.may_be_sitemap,
        max_links=options.max_links,
        edition=options.edition,
    )
    if options.hash_routes and document.is_html:
        html = decode_as(body.content, document.encoding)
        if app := docsify_of(html, body.url, document.base):
            app.rewrite_links(document)
    fields = _fields(body, document) if options.extract and not options.each else None
    zstd = _compressor.compress(body.content) if options.keep == "body" else None
    return Reading(document, hashlib.sha256(body.content).digest(), zstd, fields)


def _fields(body: Body, document: Document) -> dict[str, Any] | None:
    from crawlctl.reading.fields import extract_fields, reads_only_html
    from crawlctl.reading.selectors.decoding import selectable_text

    specs, is_html = body.options.extract, document.is_html
    if not is_html and reads_only_html(specs):
        return None
    text = selectable_text(body.content, document.encoding, is_html=is_html)
    return extract_fields(specs, text, document.base, is_html=is_html) or None


def read_trivial(options: CrawlOptions) -> None:
    """If this fails too, a page that could not be read is not to blame."""
    for content in (TRIVIAL_PAGE, _TRIVIAL_SITEMAP):
        read(Body(TRIVIAL_URL, [("content-type", "text/html")], content, True, options))


def serve(read: Callable[[Body], object] = read) -> None:
    """The child process of a worker of 0.2.0 or earlier, whose files were upgraded under it.

    It answers each pickled Body until the worker goes. The alarm ends a reading that hangs.
    """
    while True:
        try:
            body = pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):
            return
        signal.alarm(DEADLINE_SECONDS)
        try:
            answer = read(body._replace(options=with_edition(body.options, Edition.FIRST)))
        except Exception as error:
            answer = error
        signal.alarm(0)
        message = pickle.dumps(answer)
        sys.stdout.buffer.write(len(message).to_bytes(8) + message)
        sys.stdout.buffer.flush()
