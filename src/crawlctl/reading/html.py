"""What a crawler needs from an HTML page: links, title, base, and what an audit looks at."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import compress, repeat
from operator import contains

from crawlctl.reading.assets.tags import (
    ON_ANY_TAG,
    SOURCES,
    SVG_SOURCES,
    all_assets,
    frame_source,
    plain_assets,
)
from crawlctl.reading.css import needs_request
from crawlctl.reading.links import FRAME, Link, LinkKind
from crawlctl.reading.markup import (
    MANY_PLAIN,
    PLAIN_AT_ONCE,
    PLAIN_LINK,
    Plain,
    TagFinder,
    attributes,
    decode_references,
    visible_text,
)
from crawlctl.reading.media import SCRIPT_TYPES
from crawlctl.reading.relations import MAX_DECLARED, Declared, declared_page

MAX_TITLE = 1000
MAX_LINK_TEXT = 200
MAX_REL = 100
MAX_NOTED_HREF = 4096  # characters of a link whose fragment is checked
MAX_NOTED = 1000  # of a page's images without alt text, and of what it loads over plain HTTP
# A link's `rel` goes on after this with its mark, if it has one: "confirm", or a method such as
# "delete". `Link` cannot gain a field, as the workers of past releases are sent it too.
MARK = "\t"
# How much markup after a link's start tag is searched for its text.
MAX_LINK_MARKUP = 4000
MAX_CACHED_SOURCE = 300  # characters of a tag's attributes

_new_link = partial(tuple.__new__, Link)  # twice as quick as Link(...)
_METHODS = frozenset(("post", "put", "patch", "delete"))
_LANDMARKS = frozenset(("body", "main", "h1", "footer"))
_TELLING_NAMES = frozenset(("a", "area", "frame", "iframe", "base", "meta", "link"))
_TELLING_SOURCE = re.compile(r"(?<![a-z-])id\s*=|ttp:|password", re.IGNORECASE)
_NAMES = sorted({*_TELLING_NAMES, *SOURCES, *_LANDMARKS})
_PAGE_TAGS = TagFinder(*_NAMES, having=["id"], plain_links=True)
_IMAGE_LABELS = frozenset(("alt", "aria-label", "aria-labelledby"))

# A link's text ends at </a>, or at the next <a>, since links do not nest.
_LINK_END = re.compile(r"</?[aA][\t\n\f\r />]")
# Control characters, those that reorder text, and lone surrogates, which cannot be stored.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# `5; url=/next`: a delay, then the target as group 1. Browsers also take a comma or a space for the
# `;`, and do without the `url=`.
_REFRESH = re.compile(
    r"\s*+[0-9.]++(?=[\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?(.*)", re.IGNORECASE | re.DOTALL
)


@dataclass(slots=True)
class HtmlPage:
    title: str | None = None
    base: str | None = None
    canonical: str | None = None
    robots: list[str] = field(default_factory=list)  # The content of the meta tags meant for us.
    links: list[Link] = field(default_factory=list)
    declared: list[Declared] = field(default_factory=list)  # pages that <link> tags name
    description: str | None = None
    has_script: bool = False
    asks_for_password: bool = False
    refresh: str | None = None  # where a meta refresh leads
    starts: dict[str, int] = field(default_factory=dict)  # of the first content of each landmark
    ids: list[str] = field(default_factory=list)  # and the names of <a> tags
    fragments: dict[str, str] = field(default_factory=dict)  # the text of each href that has one
    images: dict[str, str] = field(default_factory=dict)  # each one's alt text, with `assets`
    without_alt: list[str] = field(default_factory=list)  # images
    over_http: list[str] = field(default_factory=list)  # what it loads from an http: URL
    # These three only with `whole`.
    scripts: list[str] = field(default_factory=list)  # the code that is in the page itself
    import_maps: list[str] = field(default_factory=list)
    inline_frames: list[str] = field(default_factory=list)  # the HTML of each `srcdoc`


@cache
def _asset_tags(whole: bool) -> TagFinder:
    names, having = (sorted(SVG_SOURCES), ON_ANY_TAG) if whole else ((), ())
    return TagFinder(*_NAMES, *names, having=["id", "style", *having], plain_links=True)


def read_html(
    text: str, *, token: str, assets: bool, max_links: int, xml: bool = False, whole: bool = False
) -> HtmlPage:
    """Read a page. Links stop soon after `max_links`, so that the caller can tell an excess.

    With `whole`, `assets` are all that a browser would load, as since `Edition.ARCHIVES`.
    """
    text = text.replace("\0", "\ufffd")
    page = HtmlPage()
    links, plain = page.links, Plain([], [], page.ids)
    labelled: set[str] = set()
    tags = (_asset_tags(whole) if assets else _PAGE_TAGS).find(text, xml=xml, plain=plain)
    for name, source, start, end in tags:
        if name is PLAIN_LINK and len(links) <= max_links:
            plain.hrefs.append(source)
            plain.texts.append(_text_once(text, start, source, labelled))
        if name is PLAIN_LINK and len(plain.hrefs) < PLAIN_AT_ONCE:
            continue
        if plain.hrefs:
            _take_plain_links(page, plain, max_links)
        if name is PLAIN_LINK or name is MANY_PLAIN:
            continue
        read = _read_cached if len(source) <= MAX_CACHED_SOURCE else _read_attributes
        found = read(name, source, assets)
        if "id" in found:
            page.ids.append(found["id"])
        if name == "a" and "name" in found:
            page.ids.append(found["name"])
        if name in _LANDMARKS:
            page.starts.setdefault(name, start)
        elif name == "title":
            if page.title is None:
                page.title = one_line(decode_references(text[start:end]), MAX_TITLE)
        elif len(links) > max_links and name not in ("base", "meta", "link"):
            continue
        elif name == "a" or name == "area":
            _read_link(
                page, found, _link_text(text, start) if name == "a" else found.get("alt", "")
            )
        elif whole and name in ("frame", "iframe"):
            _read_frame(page, found)
        elif href := _read_tag(page, name, found, token):
            links.append(Link(href, "", "", LinkKind.PAGE))
        if found and "http:" in source.lower() and len(page.over_http) < MAX_NOTED:
            _note_plain_http(page, name, found)
        if assets and (name != "a" or "style" in found):
            style = text[start:end] if name == "style" else found.get("style", "")
            _add_assets(page, name, found, style, max_links, whole)
            if whole and name == "script" and "src" not in found:
                _note_script(page, found, text[start:end])
    _take_plain_links(page, plain, max_links)
    return page


def _take_plain_links(page: HtmlPage, plain: Plain, max_links: int) -> None:
    """Most of a page's links pass here, so there is next to no loop in Python."""
    hrefs, texts = plain.hrefs[: max(0, max_links + 1 - len(page.links))], plain.texts
    joined = "".join(texts)
    is_clean = joined.isprintable() and "  " not in joined
    if is_clean and max(map(len, texts), default=0) <= MAX_LINK_TEXT:
        texts = list(map(str.strip, texts))
    else:
        texts = list(map(one_line, texts, repeat(MAX_LINK_TEXT)))
    page.links += map(_new_link, zip(hrefs, texts, repeat(""), repeat(LinkKind.PAGE)))
    labelled = zip(hrefs, texts, strict=False)
    _note_fragments(page, compress(labelled, map(contains, hrefs, repeat("#"))))
    plain.hrefs.clear()
    plain.texts.clear()


def _note_fragments(page: HtmlPage, links: Iterable[tuple[str, str]]) -> None:
    fragments = page.fragments
    for href, label in links:
        if not fragments.get(href) and len(href) <= MAX_NOTED_HREF:
            fragments[href] = label


def _read_attributes(name: str, source: str, assets: bool) -> dict[str, str]:
    return attributes(source) if assets or _may_tell(name, source) else {}


# A site's pages repeat most tags of their head and menus. Callers share a result, and only read it.
_read_cached = lru_cache(maxsize=512)(_read_attributes)


def _may_tell(name: str, source: str) -> bool:
    """Whether its attributes are worth reading, in a crawl that fetches no assets."""
    if name in _TELLING_NAMES or (name == "img" and ' alt="' not in source):
        return True
    return _TELLING_SOURCE.search(source) is not None


def _read_link(page: HtmlPage, found: dict[str, str], label: str) -> None:
    if (href := found.get("href", found.get("xlink:href"))) is None:
        return
    rel = one_line(found["rel"].lower(), MAX_REL) if "rel" in found else ""
    if len(found) > 1 and (mark := _mark(found)):
        rel += MARK + mark
    label = one_line(label, MAX_LINK_TEXT)
    page.links.append(Link(href, label, rel, LinkKind.PAGE))
    if "#" in href:
        _note_fragments(page, [(href, label)])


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
    if name == "script":
        page.has_script = True
    elif name == "input":
        page.asks_for_password |= found.get("type", "").lower() == "password"
    elif name == "img":
        if found and len(page.without_alt) < MAX_NOTED and _lacks_alt(found):
            page.without_alt.append(found.get("src", ""))
    elif name == "base" and page.base is None:
        page.base = found.get("href")
    elif name == "link":
        if page.canonical is None and "canonical" in found.get("rel", "").lower().split():
            page.canonical = found.get("href")
        if len(page.declared) < MAX_DECLARED and (declared := declared_page(found)):
            page.declared.append(declared)
    elif name == "meta" and "content" in found:
        return _read_meta(page, found, token)
    return None


def _read_meta(page: HtmlPage, found: dict[str, str], token: str) -> str | None:
    name, content = found.get("name", "").strip().lower(), found["content"]
    if name in ("robots", token):
        page.robots.append(content)
    elif name == "description":
        page.description = page.description or one_line(content, MAX_TITLE)
    elif found.get("http-equiv", "").lower() == "refresh" and (target := refresh_target(content)):
        page.refresh = page.refresh or target
        return target
    return None


def _lacks_alt(image: dict[str, str]) -> bool:
    """An empty alt says that it is decoration, and so do these roles."""
    if not _IMAGE_LABELS.isdisjoint(image) or image.get("aria-hidden") == "true":
        return False
    return image.get("role") not in ("presentation", "none")


def _note_plain_http(page: HtmlPage, name: str, found: dict[str, str]) -> None:
    loaded = plain_assets(name, found, found.get("style", ""))
    for url in [found.get("src", "")] if name in ("frame", "iframe") else loaded:
        if url.lstrip()[:5].lower() == "http:":
            page.over_http.append(url.strip())


def _text_once(text: str, start: int, href: str, labelled: set[str]) -> str:
    """Only the first text that an href is given matters, and markup is slow to take out."""
    if href in labelled:
        return ""
    if (label := _link_text(text, start)).strip():
        labelled.add(href)
    return label


def _link_text(text: str, start: int) -> str:
    end = _LINK_END.search(text, start, start + MAX_LINK_MARKUP)
    return visible_text(text[start : end.start() if end else start + MAX_LINK_MARKUP])


def _read_frame(page: HtmlPage, found: dict[str, str]) -> None:
    if "srcdoc" in found:
        page.inline_frames.append(found["srcdoc"])
    if href := frame_source(found):
        page.links.append(Link(href, "", FRAME, LinkKind.PAGE))


def _note_script(page: HtmlPage, found: dict[str, str], content: str) -> None:
    """Any other type is data, such as a template."""
    if (kind := found.get("type", "").strip().lower()) == "importmap":
        page.import_maps.append(content)
    elif kind in ("", "module") or kind in SCRIPT_TYPES:
        page.scripts.append(content)


def _add_assets(
    page: HtmlPage, name: str, found: dict[str, str], style: str, max_links: int, whole: bool
) -> None:
    is_image = name == "img" or (name == "source" and "srcset" in found)
    for url in (all_assets if whole else plain_assets)(name, found, style):
        if len(page.links) > max_links:
            return
        if url.strip() and needs_request(url.strip()):
            page.links.append(Link(url, "", "", LinkKind.ASSET))
            if is_image and not page.images.get(url):
                page.images[url] = one_line(found.get("alt", ""), MAX_LINK_TEXT)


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
