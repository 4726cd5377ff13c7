"""From what a selector matched to a value that PostgreSQL's jsonb can hold."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from lxml.etree import Element

from crawlctl.reading.html import one_line
from crawlctl.reading.selectors.limits import (
    MAX_JSON_DEPTH,
    MAX_LIST_CHARACTERS,
    MAX_LIST_ITEMS,
    MAX_VALUE_CHARACTERS,
)
from crawlctl.rules.urls import resolve

ON_OWN_LINE = frozenset((
    "address", "article", "aside", "blockquote", "br", "dd", "div", "dt", "figcaption", "footer",
    "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "option", "p", "pre", "section",
    "td", "th",
))  # fmt: skip
_KEEP_THEIR_TEXT = frozenset(("script", "style", "template", "rt", "rp"))
_URL_ATTRIBUTES = frozenset(
    ("href", "xlink:href", "src", "data-src", "poster", "action", "formaction", "cite", "data")
)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_INTEGERS = range(-(2**63), 2**63)


def text_value(text: str) -> str:
    return one_line(text, MAX_VALUE_CHARACTERS)


def element_value(element: Element) -> str:
    """Its text, with a space around each block, and without that of scripts and their like."""
    if not len(element):
        return text_value(element.text or "")
    parts = [element.text or ""]
    # For each open element: its remaining children, whether its text counts, and what follows it.
    stack = [(iter(element), True, "")]
    while stack:
        children, counts, _ = stack[-1]
        for child in children:
            tag = child.tag
            space = " " if counts and tag in ON_OWN_LINE else ""
            after = space + (child.tail or "") if counts else ""
            child_counts = tag == element.tag if tag in _KEEP_THEIR_TEXT else counts
            if child_counts and isinstance(tag, str):  # a comment's tag is a function
                parts += space, child.text or ""
            if len(child):
                stack.append((iter(child), child_counts, after))
                break
            parts.append(after)
        else:
            parts.append(stack.pop()[2])
    return text_value("".join(parts))


def attribute_value(name: str, value: str, base_url: str) -> str:
    if name in _URL_ATTRIBUTES:
        value = resolve(value, base_url) or value
    return value.strip()[:MAX_VALUE_CHARACTERS]


def storable_text(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def storable(value: Any, levels: int = MAX_JSON_DEPTH) -> Any:
    """Parsed JSON. Too large an integer, and what is nested too deep, are kept as their text."""
    if isinstance(value, str):
        return storable_text(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int):
        return value if value in _INTEGERS else str(value)
    if not isinstance(value, list | dict):
        return None
    if not levels:
        return json.dumps(value)
    if isinstance(value, list):
        return [storable(member, levels - 1) for member in value]
    return {storable_text(key): storable(member, levels - 1) for key, member in value.items()}


def size_of(value: Any) -> int:
    """In characters: a text's own, or those of any other value's JSON."""
    if isinstance(value, str):
        return len(value)
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def within_list_limits(values: Iterable[Any]) -> Iterator[Any]:
    room = MAX_LIST_CHARACTERS
    for value in islice(values, MAX_LIST_ITEMS):
        room -= size_of(value)
        if room < 0:
            return
        yield value
