"""Reads a response body, whatever its type, into what the crawl keeps and follows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from crawlctl.reading.assets.import_maps import ScriptContext, script_context
from crawlctl.reading.assets.loaded import loaded_by_file, loaded_by_header, loaded_by_page
from crawlctl.reading.audit.facts import PageAudit, audit_page, link_notes
from crawlctl.reading.css import css_urls
from crawlctl.reading.encoding import decode_as, decode_html, text_encoding
from crawlctl.reading.html import HtmlPage, read_html, refresh_target
from crawlctl.reading.links import Link, LinkKind, LinkNotes
from crawlctl.reading.markdown import as_html, is_markdown
from crawlctl.reading.media import HTML, is_asset_type, is_html, media_type_of
from crawlctl.reading.relations import CANONICAL, MAX_DECLARED, Declared, in_link_header
from crawlctl.reading.sitemaps import MAX_SITEMAP_URLS, read_sitemap
from crawlctl.rules.options import Edition
from crawlctl.rules.robots import product_token
from crawlctl.rules.robots_tags import directive_words, header_directives
from crawlctl.rules.urls import resolve

__all__ = ["Document", "Link", "LinkKind", "read_document"]

# A longer <base> or canonical URL is passed over: every link on the page would repeat the first.
MAX_DECLARED_URL = 8192

Headers = Sequence[tuple[str, str]]

_DIRECTING_HEADERS = frozenset(("x-robots-tag", "link", "refresh"))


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
    refresh: str | None = None  # where a meta refresh leads
    audit: PageAudit | None = None  # of an HTML page
    notes: LinkNotes | None = None
    script_context: ScriptContext | None = None  # unless the page's URL says it all


def read_document(
    url: str,
    headers: Headers,
    body: bytes,
    *,
    user_agent: str,
    assets: bool,
    sitemap: bool,
    max_links: int,
    edition: Edition = Edition.WHOLE_SITE,
) -> Document:
    """Read a body. Header names are in lower case.

    With `assets`, what it has a browser load counts as links too. With `sitemap`, the body
    may be one, and raises PermanentFailure if it is too large or its gzip data is damaged.
    """
    token = product_token(user_agent)
    content_type = ", ".join(reversed(_values(headers, "content-type")))
    media_type = media_type_of(headers, body)
    document = Document(media_type=media_type, base=url)
    headers = [header for header in headers if header[0] in _DIRECTING_HEADERS]  # usually none
    directives = list(header_directives(_values(headers, "x-robots-tag"), token)) if headers else []
    declared = list(islice(_header_links(headers, url), MAX_DECLARED)) if headers else []
    header_canonical = next((each.href for each in declared if each.role == CANONICAL), None)
    is_whole_site = edition >= Edition.WHOLE_SITE
    whole = assets and edition >= Edition.ARCHIVES
    as_markdown = is_whole_site and is_markdown(media_type, url)

    # Sitemaps are served under every type, text/html included, so their content decides.
    if sitemap and not as_markdown and (listed := read_sitemap(body)) is not None:
        document.is_sitemap, document.links, max_links = True, listed, MAX_SITEMAP_URLS
    elif is_html(media_type, body):
        text, document.encoding = decode_html(body, content_type)
        page = read_html(
            text,
            token=token,
            assets=assets,
            max_links=max_links,
            xml=media_type != HTML,
            whole=whole,
        )
        _read_page(document, page, url)
        document.links = [*_header_refresh(headers, url), *page.links] if headers else page.links
        directives += page.robots
        if is_whole_site:
            document.audit = audit_page(page, text, url, document.base, document.refresh)
            document.notes = link_notes(page, url, document.base)
            declared = page.declared + declared
        if whole:
            _add_loaded(document, page, url, headers, max_links)
    elif as_markdown:
        document.encoding = text_encoding(body, content_type)
        text = decode_as(body, document.encoding)
        page = read_html(as_html(text), token=token, assets=assets, max_links=max_links)
        document.links, document.notes = page.links, link_notes(page, url, None)
    else:
        if media_type and media_type.startswith("text/"):
            document.encoding = text_encoding(body, content_type)
        if whole:
            loaded = loaded_by_file(url, media_type, body, document.encoding, max_links)
            document.links = list(islice(loaded, max_links + 1))
        elif assets and media_type == "text/css":
            urls = css_urls(decode_as(body, document.encoding).replace("\0", "\ufffd"))
            document.links = [Link(u, "", "", LinkKind.ASSET) for u in islice(urls, max_links + 1)]

    # What a page loads is no page, whatever its Link header says.
    if is_whole_site and declared and not is_asset_type(media_type):
        _follow_declared(document, declared, url)
    document.truncated = len(document.links) > max_links
    del document.links[max_links:]
    document.canonical = document.canonical or header_canonical
    if directives:
        words = directive_words(directives)
        document.nofollow = not words.isdisjoint(("nofollow", "none"))
        document.noindex = not words.isdisjoint(("noindex", "none"))
    return document


def _values(headers: Headers, wanted: str) -> list[str]:
    return [value for name, value in headers if name == wanted]


def declared_url(href: str | None, base: str, encoding: str = "utf-8") -> str | None:
    if href is None or len(href) > MAX_DECLARED_URL:
        return None
    return resolve(href, base, encoding)


def _header_refresh(headers: Headers, url: str) -> Iterator[Link]:
    for value in _values(headers, "refresh"):
        # Resolved here, because the page's <base> does not apply to a header.
        if target := declared_url(refresh_target(value), url):
            yield Link(target, "", "", LinkKind.PAGE)


def _header_links(headers: Headers, url: str) -> Iterator[Declared]:
    for value in _values(headers, "link"):
        for declared in in_link_header(value):
            if target := declared_url(declared.href, url):
                yield declared._replace(href=target)


def _read_page(document: Document, page: HtmlPage, url: str) -> None:
    document.is_html, document.title = True, page.title or None
    document.base = declared_url(page.base, url, document.encoding) or url
    document.canonical = declared_url(page.canonical, document.base, document.encoding)
    document.refresh = declared_url(page.refresh, document.base, document.encoding)


def _add_loaded(
    document: Document, page: HtmlPage, url: str, headers: Headers, max_links: int
) -> None:
    context = script_context(document.base, page.import_maps)
    if context["scopes"] or document.base != url:
        document.script_context = context
    loaded = chain(
        loaded_by_page(page, context, max_links), loaded_by_header(_values(headers, "link"), url)
    )
    document.links += islice(loaded, max_links + 1)


def _follow_declared(document: Document, declared: Sequence[Declared], url: str) -> None:
    """They go last, so that a link in the body gives its URL a text."""
    # Where a page names itself under https, following that would crawl the whole site again.
    itself = url.partition(":")[2]
    others = [each for each in declared if each.href.partition(":")[2] != itself]
    document.links += [Link(each.href, "", each.rel, LinkKind.PAGE) for each in others]
    if document.notes:
        document.notes.declared.extend((each.href, each.role) for each in others if each.role)
