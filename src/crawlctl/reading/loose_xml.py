"""The tags of XML that may be badly formed or hostile, read with lxml a piece at a time.

lxml's XML parser, even told to recover, drops all that follows a stray `<` or a few stray end
tags, and every `&amp;` after its first error. Its HTML parser never gives up and reads no DTD, so
no declared entity is expanded or fetched. It is used here, on text mended to mean the same in HTML.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

from lxml import etree

# A comment, or a CDATA section with its content as group 1. Group 2 is empty if the text ends
# before the section does.
_SECTION = re.compile(r"<(?:!--.*?(?=-->|\Z)|!\[CDATA\[(.*?)(?=\]\]>|\Z))(...|)", re.DOTALL)
# What follows the `<` of a whole tag: a name, then up to a `>` that is not in a quoted value. It
# never passes another `<`, so a quote that is left open costs one tag, and the time is linear.
_TAG = r"""/?\w(?>[^<>=]++|=\s*+(?:"[^<"]*+"|'[^<']*+'|(?!["'])))*+>"""
_UP_TO_LAST_TAG = re.compile(rf".*(?=<{_TAG})", re.DOTALL)
_STRAY_BRACKET = re.compile(rf"<(?!{_TAG})")
# An `&` that begins none of XML's own references. HTML would read `&copy=2` in a URL as `©=2`.
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]++|#x[0-9a-fA-F]++);)")


@dataclass(slots=True)
class Tag:
    name: str  # In lower case, with any prefix. An end tag's begins with `/`.
    attributes: Mapping[str, str]
    text: str = ""  # up to the next tag
    is_empty: bool = False  # written as <name/>


class TagReader:
    """Takes a document chunk by chunk, and gives each tag once the text after it is whole."""

    def __init__(self) -> None:
        self.unread = ""  # from the last whole tag on, whose text the next chunk may continue

    def feed(self, chunk: str) -> list[Tag]:
        text = _SECTION.sub(_unless_open, self.unread + chunk)
        still_open = _SECTION.search(text)
        whole = _UP_TO_LAST_TAG.match(text, 0, still_open.start() if still_open else len(text))
        cut = whole.end() if whole else 0
        self.unread = text[cut:]
        return _parse(text[:cut])

    def close(self) -> list[Tag]:
        return _parse(_SECTION.sub(_as_text, self.unread))


def _as_text(section: re.Match[str]) -> str:
    return escape(section[1] or "", quote=False)


def _unless_open(section: re.Match[str]) -> str:
    return _as_text(section) if section[2] else section[0]


def _parse(text: str) -> list[Tag]:
    text = _BARE_AMPERSAND.sub("&amp;", _STRAY_BRACKET.sub("<stray>", text))
    # Tags are renamed, so that HTML's rules for <link>, <title> or <script> do not apply. End tags
    # become start tags: lxml drops those that close nothing, in quadratic time.
    text = text.replace("<", "<x-").replace("<x-/", "<y-")
    collector = _Collector()
    target: Any = collector  # lxml's type stubs ask for the methods that are optional too
    parser = etree.HTMLParser(target=target, encoding="utf-8", huge_tree=True)
    parser.feed(f"{text}<last>".encode())  # <last> ends the text after the last real tag
    parser.close()
    return collector.tags


class _Collector:
    """lxml calls these methods in place of building a tree."""

    def __init__(self) -> None:
        self.tags: list[Tag] = []
        self._current: Tag | None = None
        self._texts: list[str] = []

    def data(self, text: str) -> None:
        self._texts.append(text)

    def start(self, name: str, attributes: Mapping[str, str]) -> None:
        if self._current:
            self._current.text = "".join(self._texts)
        self._texts.clear()
        self._current = None
        if name[1:2] == "-":  # not <last>, nor the <html> and <body> that lxml supplies
            self._current = Tag(name[2:] if name[0] == "x" else f"/{name[2:]}", attributes)
            self.tags.append(self._current)

    def end(self, name: str) -> None:
        if self._current:  # Before <last>, only a tag that closes itself ends.
            self._current.is_empty = True

    def close(self) -> None:
        pass
