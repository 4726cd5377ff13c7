"""What a crawler needs from an HTML page: links, title, base and directions for robots."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from crawlctl.reading.css import css_urls, needs_request
from crawlctl.reading.links import Link, LinkKind
from crawlctl.reading.markup import (
    PLAIN_LINK,
    TagFinder,
    attributes,
    decode_references,
    visible_text,
)

MAX_TITLE = 1000
MAX_LINK_TEXT = 200
MAX_REL = 100
# A link's `rel` goes on after this with its mark, if it has one: "confirm", or a method such as
# "delete". `Link` cannot gain a field, as the workers of past releases are sent it too.
MARK = "\t"
# How much markup after a link's start tag is searched for its text.
MAX_LINK_MARKUP = 4000

_new_link = partial(tuple.__new__, Link)  # twice as quick as Link(...)
_PAGE_NAMES = ("a", "area", "frame", "iframe", "base", "meta", "link", "title")
_PAGE_TAGS = TagFinder(*_PAGE_NAMES, plain_links=True)
_ALL_TAGS = TagFinder(plain_links=True)
_METHODS = frozenset(("post", "put", "patch", "delete"))
_ASSET_ATTRIBUTES = {
    **dict.fromkeys(("img", "source", "script", "audio", "track", "embed", "input"), ("src",)),
    "video": ("src", "poster"),
    "object": ("data",),
}
_TELLING_NAMES = frozenset((*_PAGE_NAMES, *_ASSET_ATTRIBUTES, "style"))
_ASSET_RELS = frozenset(
    ("stylesheet", "icon", "apple-touch-icon", "mask-icon", "preload", "modulepreload", "manifest")
)

# A link's text ends at </a>, or at the next <a>, since links do not nest.
_LINK_END = re.compile(r"</?[aA][\t\n\f\r />]")
# Control characters, those that reorder text, and lone surrogates, which cannot be stored.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# `5; url=/next`: a delay, then the target as group 1. Browsers also take a comma or a space for the
# `;`, and do without the `url=`.
_REFRESH = re.compile(
    r"\s*+[0-9.]++(?=[\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?(.*)", re.IGNORECASE | re.DOTALL
)
# One candidate of `a.png 1x, b.png 2x`, with its URL as group 1. A URL may hold commas, so it runs
# to the next space. If it ends in a comma, so does the candidate; if not, the descriptor is passed
# over up to the next comma.
_SRCSET_CANDIDATE = re.compile(r"([^\s,]\S*+)(?:(?<=,)|[^,]*+)", re.ASCII)


@dataclass
class HtmlPage:
    title: str | None = None
    base: str | None = None
    canonical: str | None = None
    robots: list[str] = field(default_factory=list)  # The content of the meta tags meant for us.
    links: list[Link] = field(default_factory=list)


def read_html(
    text: str, *, token: str, assets: bool, max_links: int, xml: bool = False
) -> HtmlPage:
    """Read a page. Links stop soon after `max_links`, so that the caller can tell an excess."""
    text = text.replace("\0", "\ufffd")
    page = HtmlPage()
    links, page_kind = page.links, LinkKind.PAGE
    labelled: set[str] = set()
    for name, source, start, end in (_ALL_TAGS if assets else _PAGE_TAGS).find(text, xml=xml):
        if name is PLAIN_LINK:
            if len(links) <= max_links:
                label = text[start:end] if end >= 0 else _text_once(text, start, source, labelled)
                links.append(_new_link((source, one_line(label, MAX_LINK_TEXT), "", page_kind)))
            continue
        if len(links) > max_links and name not in ("base", "meta", "link", "title"):
            continue
        if name not in _TELLING_NAMES and "style" not in source.lower():
            continue
        found = attributes(source)
        if name == "a" or name == "area":
            href = found.get("href", found.get("xlink:href"))
            if href is not None:
                label = _link_text(text, start) if name == "a" else found.get("alt", "")
                rel = one_line(found["rel"].lower(), MAX_REL) if "rel" in found else ""
                if len(found) > 1 and (mark := _mark(found)):
                    rel += MARK + mark
                links.append(Link(href, one_line(label, MAX_LINK_TEXT), rel, LinkKind.PAGE))
        elif name == "title":
            if page.title is None:
                page.title = one_line(decode_references(text[start:end]), MAX_TITLE)
        elif href := _read_tag(page, name, found, token):
            links.append(Link(href, "", "", LinkKind.PAGE))
        if assets and (name != "a" or "style" in found):
            style = text[start:end] if name == "style" else found.get("style", "")
            _add_assets(links, _asset_urls(name, found, style), max_links)
    return page


def _mark(found: dict[str, str]) -> str | None:
    """What shows that a click does more than open a page, as Rails and its like write it."""
    method = (found.get("data-method") or found.get("data-turbo-method", "")).lower()
    if method in _METHODS:
        return method
    asks = "data-confirm" in found or "data-turbo-confirm" in found
    return "confirm" if asks or "confirm(" in found.get("onclick", "") else None


def _read_tag(page: HtmlPage, name: str, found: dict[str, str], token: str) -> str | None:
    """Note what a tag says about the page. Returns the page that it loads, if any."""
    if name in ("frame", "iframe"):
        return found.get("src")
    if name == "base" and page.base is None:
        page.base = found.get("href")
    elif name == "link" and page.canonical is None:
        if "canonical" in found.get("rel", "").lower().split():
            page.canonical = found.get("href")
    elif name == "meta" and "content" in found:
        if found.get("name", "").strip().lower() in ("robots", token):
            page.robots.append(found["content"])
        elif found.get("http-equiv", "").lower() == "refresh":
            return refresh_target(found["content"])
    return None


def _text_once(text: str, start: int, href: str, labelled: set[str]) -> str:
    """Only the first text that a URL is given matters, and markup is slow to take out."""
    if (target := href.partition("#")[0]) in labelled:
        return ""
    if (label := _link_text(text, start)).strip():
        labelled.add(target)
    return label


def _link_text(text: str, start: int) -> str:
    end = _LINK_END.search(text, start, start + MAX_LINK_MARKUP)
    return visible_text(text[start : end.start() if end else start + MAX_LINK_MARKUP])


def _asset_urls(name: str, found: dict[str, str], style: str) -> Iterator[str]:
    for attribute in _ASSET_ATTRIBUTES.get(name, ()):
        yield found.get(attribute, "")
    if name == "link" and not _ASSET_RELS.isdisjoint(found.get("rel", "").lower().split()):
        yield found.get("href", "")
    if name in ("img", "source", "link"):
        for candidate in _SRCSET_CANDIDATE.finditer(
            found.get("srcset", found.get("imagesrcset", ""))
        ):
            yield candidate[1].rstrip(",")
    if style:
        yield from css_urls(style)


def _add_assets(links: list[Link], urls: Iterable[str], max_links: int) -> None:
    for url in urls:
        if len(links) > max_links:
            return
        if url.strip() and needs_request(url.strip()):
            links.append(Link(url, "", "", LinkKind.ASSET))


def refresh_target(content: str) -> str | None:
    """Where a meta refresh or a Refresh header leads, unless it only reloads the page."""
    match = _REFRESH.match(content)
    target = match[1] if match else ""
    if target.startswith(("'", '"')):
        target = target[1:].partition(target[0])[0]
    return target or None


def one_line(text: str, limit: int) -> str:
    """Text with its whitespace collapsed and no control characters, cut at `limit`."""
    if len(text) <= limit and text.isprintable() and "  " not in text:
        return text.strip()
    line = " ".join(text.split(None, limit)[:limit])[:limit]
    return line.rstrip() if line.isprintable() else " ".join(_CONTROL.sub("", line).split())
