"""Giving each heading the id that leads to it, wherever the page has put that."""

import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import unquote

from lxml.etree import Element

from crawlctl.reading.content.elements import DROP, HEADINGS, line_of
from crawlctl.rules.fragments import split_anchor, split_id

MAX_ENCLOSING = 5  # between a heading and its section

# The private characters are an icon font's, and the arrow leads back from a footnote.
_PERMALINK = re.compile("[¶#§🔗↩\u200b\ue000-\uf8ff]?[\ufe0e\ufe0f]?")
_SECTIONS = ("section", "div", "header", "a")


def name_headings(page: Element) -> None:
    """Also marks the signs such as ¶ that link to a place, to be dropped."""
    for heading in page.iter(*HEADINGS):
        if name := next(filter(None, _names(heading)), None):
            heading.set("id", name if name.isprintable() else "")
    for link in page.iter("a"):
        if link.get("href", "").startswith("#") and _is_permalink(link):
            link.tag = DROP


def _names(heading: Element) -> Iterator[str | None]:
    yield heading.get("id")
    links = list(islice(heading.iter("a"), 5))
    for link in links:
        if (href := link.get("href", "")).startswith("#") and _is_permalink(link):
            yield unquote(split_id(href)[1] or split_anchor(href)[1])
    yield from (link.get("id") or link.get("name") for link in links if not link.get("href"))
    opening = heading
    for _ in range(MAX_ENCLOSING):
        before, parent = opening.getprevious(), opening.getparent()
        if before is not None:
            if before.tag in ("a", "span") and not (len(before) or before.text):
                yield before.get("id") or before.get("name")
            return
        if parent is None or parent.tag not in _SECTIONS or (parent.text or "").strip():
            return
        yield (opening := parent).get("id")


def _is_permalink(link: Element) -> bool:
    if not len(link):
        return bool(_PERMALINK.fullmatch((link.text or "").strip()))
    inside = [each.tag for each in islice(link.iterdescendants(), 10)]
    return len(inside) < 10 and "img" not in inside and bool(_PERMALINK.fullmatch(line_of(link)))
