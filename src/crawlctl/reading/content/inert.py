"""Reducing a tree to text, tags of text structure, and absolute http(s) links and images."""

import re
from collections.abc import Callable
from functools import cache, partial

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import DROP, HEADINGS, TEX, UNPRINTABLE, UNWRAP
from crawlctl.reading.content.parsing import parse_page
from crawlctl.reading.content.tables import dissolve_layout_tables, number_of
from crawlctl.rules.fragments import within_route
from crawlctl.rules.urls import resolve

MAX_DEPTH = 200
MAX_ANCHOR = 200  # characters

# Not the head itself: with no <body> tag, libxml2 leaves elements such as <main> in there.
_UNREAD = (
    "title", "script", "style", "template", "noscript", "svg", "canvas", "iframe",
    "object", "audio", "video", "select", "textarea", "dialog", "rp", DROP,
)  # fmt: skip
_KEPT = (
    *HEADINGS, "a", "b", "blockquote", "br", "caption", "code", "dd", "del", "div", "dl", "dt",
    "em", "hr", "i", "img", "li", "ol", "p", "pre", "strong", "sub", "sup", "table", "tbody", "td",
    "tfoot", "th", "thead", "tr", "ul",
)  # fmt: skip
_DIVS = (
    "address", "article", "aside", "center", "details", "fieldset", "figcaption", "figure",
    "footer", "form", "header", "legend", "main", "nav", "section", "summary",
)  # fmt: skip
_TAGS: dict[object, str] = (
    {tag: tag for tag in _KEPT} | dict.fromkeys(_DIVS, "div") | {"s": "del", "strike": "del"}
)
_NUMBERS = {"ol": ("start",), "td": ("colspan", "rowspan"), "th": ("colspan", "rowspan")}
_WITH_ATTRIBUTES = frozenset(("a", "img", "pre", "code", *HEADINGS, *_NUMBERS))
_CODE_CLASS = re.compile(rf"language-[\w+#-]{{1,30}}|{TEX}")


def inert_tree(html: str, url: str) -> Element:
    """All of some markup that needs no mending, as a content tree."""
    root, base, _ = parse_page(html, url)
    drop_unread(root)
    make_inert(root, base)
    return root


def drop_unread(root: Element) -> None:
    etree.strip_elements(root, etree.Comment, etree.PI, *_UNREAD, with_tail=False)


def make_inert(region: Element, base: str, *, links: bool = True) -> None:
    """Without `links` a link leaves its text, and an image nothing."""
    region.tag, region.tail = "div", None
    etree.strip_tags(region, "span")  # the commonest, and so spared the loop below
    dissolve_layout_tables(region)
    absolute = cache(partial(_absolute, base)) if links else lambda href: None
    depth = 0
    for event, element in etree.iterwalk(region, events=("start", "end")):
        if event == "end":
            depth -= element.tag != UNWRAP
            continue
        tag = _TAGS.get(own := element.tag)
        attributes = _attributes(element, tag, absolute) if tag in _WITH_ATTRIBUTES else {}
        if not tag or depth >= MAX_DEPTH or (tag in ("a", "img") and not attributes):
            element.tag = UNWRAP
            continue
        depth += 1
        if tag != own:
            element.tag = tag
        element.attrib.clear()
        for name, value in attributes.items():
            element.set(name, value)
    etree.strip_tags(region, UNWRAP)
    for link in region.iter("a"):
        if not len(link) and not (link.text or "").strip():  # it was an icon
            link.tag = UNWRAP
    etree.strip_tags(region, UNWRAP)


def _absolute(base: str, href: str) -> str | None:
    return resolve(within_route(href, base), base)


def _attributes(
    element: Element, tag: str, absolute: Callable[[str], str | None]
) -> dict[str, str]:
    if tag == "a" and (href := element.get("href")) is not None:
        return {"href": url} if (url := absolute(href)) else {}
    if tag == "img" and (source := element.get("data-src") or element.get("src")):
        alt = UNPRINTABLE.sub("", " ".join(element.get("alt", "").split()))
        return {"src": url, "alt": alt} if (url := absolute(source)) else {}
    if tag in ("pre", "code") and _CODE_CLASS.fullmatch(name := element.get("class", "")):
        return {"class": name}
    if tag in HEADINGS and (name := element.get("id", "")).isprintable():
        return {"id": name} if 0 < len(name) <= MAX_ANCHOR else {}
    return {name: value for name in _NUMBERS.get(tag, ()) if (value := number_of(element, name))}
