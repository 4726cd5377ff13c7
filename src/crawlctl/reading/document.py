"""Reads a response body, whatever its type, into what the crawl keeps and follows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from crawlctl.reading.css import css_urls
from crawlctl.reading.encoding import decode_as, decode_html, text_encoding
from crawlctl.reading.html import read_html, refresh_target
from crawlctl.reading.links import Link, LinkKind
from crawlctl.reading.media import HTML, is_html, media_type_of
from crawlctl.reading.sitemaps import MAX_SITEMAP_URLS, read_sitemap
from crawlctl.rules.robots import product_token
from crawlctl.rules.urls import resolve

__all__ = ["Document", "Link", "LinkKind", "read_document"]

# A longer <base> or canonical URL is passed over: every link on the page would repeat the first.
MAX_DECLARED_URL = 8192

Headers = Sequence[tuple[str, str]]

_DIRECTIVES_WITH_VALUE = (
    "unavailable_after",
    "max-snippet",
    "max-image-preview",
    "max-video-preview",
)
# The `googlebot:` of `X-Robots-Tag: googlebot: noindex`.
_ADDRESSEE = re.compile(r"\s*+([a-z][\w.-]*+)\s*+:")
# `<URL>; rel="canonical"` in a Link header. `[^<]` keeps the match within one of its links.
_CANONICAL_HEADER = re.compile(
    r"""<([^<>]*+)>[^<]*?;\s*+rel\s*+=\s*+["']?canonical\b""", re.IGNORECASE
)


@dataclass
class Document:
    media_type: str | None = None
    is_html: bool = False
    is_sitemap: bool = False
    encoding: str = "utf-8"
    base: str = ""  # What the links are relative to.
    title: str | None = None
    links: list[Link] = field(default_factory=list)
    truncated: bool = False  # It has more links than these.
    nofollow: bool = False
    noindex: bool = False
    canonical: str | None = None


def read_document(
    url: str,
    headers: Headers,
    body: bytes,
    *,
    user_agent: str,
    assets: bool,
    sitemap: bool,
    max_links: int,
) -> Document:
    """Read a body. Header names are in lower case.

    With `assets`, what a page or style sheet loads counts as links too. With `sitemap`, the body
    may be one, and raises PermanentFailure if it is too large or its gzip data is damaged.
    """
    token = product_token(user_agent)
    content_type = ", ".join(reversed(_values(headers, "content-type")))
    media_type = media_type_of(headers, body)
    document = Document(media_type=media_type, base=url)
    directives = list(_header_directives(headers, token))

    # Sitemaps are served under every type, text/html included, so their content decides.
    if sitemap and (listed := read_sitemap(body)) is not None:
        document.is_sitemap, document.links, max_links = True, listed, MAX_SITEMAP_URLS
    elif is_html(media_type, body):
        text, encoding = decode_html(body, content_type)
        page = read_html(
            text, token=token, assets=assets, max_links=max_links, xml=media_type != HTML
        )
        document.is_html, document.encoding, document.title = True, encoding, page.title or None
        document.base = _declared_url(page.base, url, encoding) or url
        document.canonical = _declared_url(page.canonical, document.base, encoding)
        document.links = [*_header_refresh(headers, url), *page.links]
        directives += page.robots
    elif media_type and media_type.startswith("text/"):
        document.encoding = text_encoding(body, content_type)
        if assets and media_type == "text/css":
            urls = css_urls(decode_as(body, document.encoding).replace("\0", "\ufffd"))
            document.links = [Link(u, "", "", LinkKind.ASSET) for u in islice(urls, max_links + 1)]

    document.truncated = len(document.links) > max_links
    del document.links[max_links:]
    document.canonical = document.canonical or _header_canonical(headers, url)
    if directives:
        # "max-image-preview: none" must not be read as the directive "none".
        words = set(re.findall(r"[\w-]+(?::\s*[\w-]*)?", ",".join(directives).lower()))
        document.nofollow = not words.isdisjoint(("nofollow", "none"))
        document.noindex = not words.isdisjoint(("noindex", "none"))
    return document


def _values(headers: Headers, wanted: str) -> list[str]:
    return [value for name, value in headers if name == wanted]


def _declared_url(href: str | None, base: str, encoding: str = "utf-8") -> str | None:
    if href is None or len(href) > MAX_DECLARED_URL:
        return None
    return resolve(href, base, encoding)


def _header_directives(headers: Headers, token: str) -> Iterator[str]:
    """The X-Robots-Tag directives for all crawlers or for us. `name:` addresses those after it."""
    for value in _values(headers, "x-robots-tag"):
        for_us = True
        for directive in value.lower().split(","):
            addressee = _ADDRESSEE.match(directive)
            if addressee and addressee[1] not in _DIRECTIVES_WITH_VALUE:
                for_us, directive = addressee[1] in (token, "robots"), directive[addressee.end() :]
            if for_us:
                yield directive


def _header_refresh(headers: Headers, url: str) -> Iterator[Link]:
    for value in _values(headers, "refresh"):
        # Resolved here, because the page's <base> does not apply to a header.
        if target := _declared_url(refresh_target(value), url):
            yield Link(target, "", "", LinkKind.PAGE)


def _header_canonical(headers: Headers, url: str) -> str | None:
    for value in _values(headers, "link"):
        if match := _CANONICAL_HEADER.search(value):
            return _declared_url(match[1], url)
    return None
