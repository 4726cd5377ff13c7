"""A stored page as text, and its main content as plain text, Markdown or HTML."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

import html_to_markdown as converter
from lxml import etree
from lxml.etree import Element

from crawlctl.reading.encoding import decode_as
from crawlctl.reading.main_region import MAX_DEPTH, main_region
from crawlctl.reading.media import is_html

Form = Literal["text", "markdown", "html"]

_TEXTUAL = re.compile(r"^text/|[/+](?:json|xml|javascript)$")

# The converter escapes all punctuation or none. Only what would be read as markup is escaped
# here, and passes through it as noncharacters, which a main region never holds.
_MARKUP = re.compile(
    r"""[`*\[\]\\]
    | <(?![\s=\d])                  # what could open a tag, unlike `a < b` or `<3`
    | &(?=\#?\w+;)                  # a character reference
    | (?<![^\W_])_ | _(?![^\W_])    # an underscore, except within a word as in snake_case
    | ~(?=~)                        # strikethrough
    | !\Z                           # before a link, it would make an image of it
    """,
    re.VERBOSE,
)
_STAND_INS = {mark: chr(0xFDD0 + number) for number, mark in enumerate("`*[]\\<&_~!")}


class Source(NamedTuple):
    body: bytes
    encoding: str
    is_html: bool

    @property
    def text(self) -> str:
        return decode_as(self.body, self.encoding)


class StoredPage(Protocol):
    """What a page's row says of its bodies."""

    @property
    def has_body(self) -> bool: ...
    @property
    def sha256(self) -> str | None: ...
    @property
    def rendered_sha256(self) -> bytes | None: ...
    @property
    def content_type(self) -> str | None: ...
    @property
    def encoding(self) -> str | None: ...


def source_hash(row: StoredPage) -> bytes | None:
    """Which body a page is read from: the browser's, or else the server's."""
    if row.rendered_sha256:
        return row.rendered_sha256
    return bytes.fromhex(row.sha256) if row.has_body and row.sha256 else None


def decode(row: StoredPage, body: bytes) -> Source | None:
    """The body that `source_hash` names. None if it is not text."""
    if row.rendered_sha256:
        return Source(body, "utf-8", True)
    if (html := is_html(row.content_type, body)) or _TEXTUAL.search(row.content_type or ""):
        return Source(body, row.encoding or "utf-8", html)
    return None


def main_content(html: str, url: str, form: Form) -> str:
    """A page without its navigation. Links are absolute, and nothing in it can run."""
    region = main_region(html, url)
    if form == "html":
        return _serialized(region)
    _rewrite_prose(region, _escaped if form == "markdown" else _unwrapped)
    options = converter.ConversionOptions(
        output_format="markdown" if form == "markdown" else "plain",
        preprocessing=converter.PreprocessingOptions(enabled=False),
        extract_metadata=False,
        compact_tables=True,
        bullets="-",
        max_depth=MAX_DEPTH + 8,
    )
    text = converter.convert(_serialized(region), options).content or ""
    for mark, stand_in in _STAND_INS.items():
        text = text.replace(stand_in, f"\\{mark}")
    return text.strip()


def _serialized(region: Element) -> str:
    return etree.tostring(region, method="html", encoding="unicode")


def _rewrite_prose(region: Element, rewrite: Callable[[str], str]) -> None:
    walk = etree.iterwalk(region, events=("start",))
    for _, element in walk:
        if element.tag in ("pre", "code"):
            walk.skip_subtree()
        elif element.text:
            element.text = rewrite(element.text)
        if element.tail:
            element.tail = rewrite(element.tail)
        if alt := element.get("alt"):
            element.set("alt", rewrite(alt))


def _unwrapped(text: str) -> str:
    """Where the page's source breaks its lines means nothing."""
    return text.replace("\n", " ")


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda mark: _STAND_INS[mark[0]], _unwrapped(text))
