"""Apps that name a heading in a route's query, as docsify does: `#/guide?id=install`.

In most apps `#/item?id=3` is a page of its own, so only a page can tell which kind it belongs to.
"""

import re
from collections.abc import Iterable
from itertools import islice
from urllib.parse import unquote

from crawlctl.reading.document import Document
from crawlctl.reading.links import LinkKind
from crawlctl.reading.markup import TagFinder, attributes
from crawlctl.rules.fragments import route_in_path, split_id
from crawlctl.rules.urls import resolve

MAX_TAGS = 10_000  # links and headings that are looked at
MAX_LINKS_TRIED = 20

_TAGS = TagFinder("a", "script", "h1", "h2", "h3", "h4", "h5", "h6")
_DOCSIFY_FILE = re.compile(r"/docsify(?:@[^/]*|(?:\.min)?\.js)?(?:\?|\Z)")
_DOCSIFY_SETTINGS = re.compile(r"\$docsify\s*+=")


def has_id_anchors(html: str, url: str) -> bool:
    """Whether it runs docsify, or links to one of its own headings by `?id=`."""
    headings: set[str] = set()
    links: dict[str, str] = {}  # by the id that each names
    for name, source, start, end in islice(_TAGS.find(html), MAX_TAGS):
        found = attributes(source)
        if name == "script":
            if _DOCSIFY_FILE.search("/" + found.get("src", "")):
                return True
            if _DOCSIFY_SETTINGS.search(html, start, end):
                return True
        elif name == "a":
            href, anchor = split_id(found.get("href", ""))
            if anchor and not anchor.isdigit():  # a number is a record's
                links.setdefault(unquote(anchor), href)
        elif "id" in found:
            headings.add(found["id"])
    to_headings = (href for anchor, href in links.items() if anchor in headings)
    targets = (resolve(href, url) for href in islice(to_headings, MAX_LINKS_TRIED))
    page = _page(url)
    return any(target and _page(target) == page for target in targets)


def may_name_ids(hrefs: Iterable[str]) -> bool:
    return any(split_id(href)[1] for href in hrefs)


def without_id(href: str, base: str) -> str:
    """For a link on a page that `has_id_anchors`. Another app's routes may mean anything by it."""
    page, anchor = split_id(href)
    return page if anchor and _is_same_app(page, base) else href


def drop_id_anchors(document: Document, html: str, url: str) -> None:
    """Have its links lead to the pages that hold the headings."""
    if not may_name_ids(link.href for link in document.links) or not has_id_anchors(html, url):
        return
    base = document.base
    document.links = [
        link._replace(href=without_id(link.href, base)) if link.kind is LinkKind.PAGE else link
        for link in document.links
    ]
    if document.notes:  # for the report, which checks that the headings are there
        fragments = {_as_anchor(h, base): text for h, text in document.notes.fragments.items()}
        document.notes = document.notes._replace(fragments=fragments)


def _as_anchor(href: str, base: str) -> str:
    page = without_id(href, base)
    return href if page == href else f"{page}#{split_id(href)[1]}"


def _is_same_app(href: str, base: str) -> bool:
    address = href.partition("#")[0]
    return not address or resolve(address, base) == base.partition("#")[0]


def _page(url: str) -> str:
    return unquote(route_in_path(split_id(url)[0]))
