"""What an HTML page says about itself, in its tags, its JSON-LD and its headers."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from html import unescape
from itertools import islice
from typing import Any

from lxml.etree import Element

from crawlctl.reading.html import one_line
from crawlctl.reading.selectors.values import storable

MAX_TEXT = 2000  # characters of one value
MAX_META_TAGS = 1000
MAX_OPEN_GRAPH_KEYS = 100
MAX_JSON_LD_OBJECTS = 100
MAX_JSON_LD_CHARACTERS = 1_000_000

# What pages put around JSON-LD, to hide it from old browsers or from XML parsers.
_WRAPPING = re.compile(r"\A[\s/*]*+(?:<!--|<!\[CDATA\[)[\s/*]*+")
# These describe who publishes the page, or the whole site, and not the page.
_NOT_THE_PAGE = ("Organization", "Person", "WebSite", "ImageObject", "BreadcrumbList")


def page_metadata(root: Element, headers: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """Each text is the first that is declared, or None. A page's dates are as it writes them."""
    meta, json_ld = _meta_tags(root), list(islice(_json_ld(root), MAX_JSON_LD_OBJECTS))
    header = {name.lower(): value for name, value in headers}
    title = str(root.xpath("string(descendant::title[not(ancestor::svg)][1])"))

    def tagged(*names: str) -> str | None:
        return _first(*map(meta.get, names))

    def linked(key: str) -> str | None:
        return _linked(json_ld, key)

    open_graph = ((key[3:], value) for key, value in meta.items() if key.startswith("og:"))
    return {
        "title": _first(title) or tagged("og:title", "twitter:title") or linked("headline"),
        "description": tagged("description", "og:description", "twitter:description")
        or linked("description"),
        "language": _first(
            root.get("lang"),
            root.get("xml:lang"),
            tagged("content-language"),
            linked("inLanguage"),
            header.get("content-language"),
        ),
        "author": tagged("author", "dc.creator") or linked("author") or tagged("article:author"),
        "published": tagged("article:published_time")
        or linked("datePublished")
        or tagged("datepublished", "dcterms.issued", "dc.date", "date"),
        "modified": tagged("article:modified_time", "og:updated_time")
        or linked("dateModified")
        or tagged("datemodified", "dcterms.modified")
        or _iso_date(header.get("last-modified", "")),
        "open_graph": dict(islice(open_graph, MAX_OPEN_GRAPH_KEYS)),
        "json_ld": json_ld,
    }


def _first(*texts: str | None) -> str | None:
    return next(filter(None, (one_line(text or "", MAX_TEXT) for text in texts)), None)


def _meta_tags(root: Element) -> dict[str, str]:
    """The first content for each name, in lower case."""
    found: dict[str, str] = {}
    for tag in islice(root.iter("meta"), MAX_META_TAGS):
        if content := _first(tag.get("content")):
            for attribute in ("property", "name", "http-equiv"):
                if name := _first(tag.get(attribute)):
                    found.setdefault(name.lower(), content)
            # Microdata may describe a review or a product on the page, so only its dates count.
            if (name := tag.get("itemprop", "")) in ("datePublished", "dateModified"):
                found.setdefault(name.lower(), content)
    return found


def _json_ld(root: Element) -> Iterator[dict[str, Any]]:
    """The page's objects, with those of a list or a `@graph` one by one."""
    room = MAX_JSON_LD_CHARACTERS
    for script in root.iter("script"):
        kind, text = script.get("type", "").partition(";")[0], script.text or ""
        if kind.strip().lower() != "application/ld+json" or len(text) > room:
            continue
        room -= len(text)
        try:
            # Whatever follows the value, such as a `;` or the end of a wrapping, is passed over.
            value, _ = json.JSONDecoder(strict=False).raw_decode(_WRAPPING.sub("", text).strip())
            value = storable(value)
        except (ValueError, RecursionError):
            continue
        for outer in _objects(value):
            yield from _objects(outer.get("@graph")) or [outer]


def _objects(value: Any) -> list[dict[str, Any]]:
    return [member for member in _as_list(value) if isinstance(member, dict)]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _linked(objects: Sequence[dict[str, Any]], key: str) -> str | None:
    """A property of the page as text. People are given by their names, joined with commas."""
    by_id = {each["@id"]: each for each in objects if isinstance(each.get("@id"), str)}

    def name_of(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return value.get("name") or by_id.get(str(value.get("@id")), {}).get("name")

    for each in objects:
        if not any(kind in _NOT_THE_PAGE for kind in _as_list(each.get("@type"))):
            names = map(name_of, _as_list(each.get(key))[:MAX_JSON_LD_OBJECTS])
            joined = ", ".join(name[:MAX_TEXT] for name in names if isinstance(name, str))
            if text := _first(unescape(joined[:MAX_TEXT])):
                return text
    return None


def _iso_date(http_date: str) -> str | None:
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(http_date).isoformat()
    return None
