"""A page's JSON-LD, and what that says of the page itself."""

import json
import re
from collections.abc import Iterator
from html import unescape
from itertools import islice
from typing import Any

from lxml.etree import Element

from crawlctl.reading.metadata.values import MAX_TEXT
from crawlctl.reading.selectors.values import storable

MAX_JSON_LD_OBJECTS = 100
MAX_JSON_LD_CHARACTERS = 1_000_000

# What pages put around JSON-LD, to hide it from old browsers or from XML parsers.
_WRAPPING = re.compile(r"\A[\s/*]*+(?:<!--|<!\[CDATA\[)[\s/*]*+")
# These describe who publishes the page, the whole site or a part of the page, and not the page.
NOT_THE_PAGE = re.compile(
    r"(?:Organization|Corporation|Business|Person|WebSite|ImageObject|BreadcrumbList|Comment"
    r"|Answer|SiteNavigationElement)/?\Z"
)
_LANGUAGE = re.compile(r"Language\Z")
_WRITING = re.compile(r"(?:Article|Posting|Report|Recipe)\Z")
_PART = re.compile(r"(?:Review|VideoObject|AudioObject)\Z")


class JsonLd:
    def __init__(self, root: Element) -> None:
        self.objects = list(islice(_top_objects(root), MAX_JSON_LD_OBJECTS))
        self._by_id = {
            each["@id"]: each for each in self.objects if isinstance(each.get("@id"), str)
        }
        described = [each for each in self.objects if not _is_of(each, NOT_THE_PAGE)]
        described += [main for each in described for main in _objects(each.get("mainEntity"))[:1]]
        self._described = sorted(described, key=_rank)

    def texts(self, key: str) -> Iterator[str]:
        """What each object gives for a property of the page. People are given by their names."""
        for each in self._described:
            names = map(self._name_of, _as_list(each.get(key))[:MAX_JSON_LD_OBJECTS])
            texts = (name[:MAX_TEXT].strip() for name in names if isinstance(name, str))
            if joined := ", ".join(dict.fromkeys(filter(None, texts))):
                yield unescape(joined[:MAX_TEXT])

    def _name_of(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        named = self._by_id.get(str(value.get("@id")), {}) | value
        if _is_of(named, _LANGUAGE):
            return named.get("alternateName")  # its tag
        name = named.get("name") or named.get("@value")
        parts = _as_list(name)[:1] if name else (named.get("givenName"), named.get("familyName"))
        return " ".join(part for part in parts if isinstance(part, str))


def _rank(thing: dict[str, Any]) -> int:
    """A review or a video is more often on the page than what the page is."""
    return 0 if _is_of(thing, _WRITING) else 2 if _is_of(thing, _PART) else 1


def _is_of(thing: dict[str, Any], kinds: re.Pattern[str]) -> bool:
    return any(
        isinstance(kind, str) and kinds.search(kind) for kind in _as_list(thing.get("@type"))
    )


def _top_objects(root: Element) -> Iterator[dict[str, Any]]:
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
