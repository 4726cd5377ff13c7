"""A page as a tree of bounded size and depth, for CSS selectors."""

import re
import warnings
from collections.abc import Mapping
from itertools import islice

from bs4 import BeautifulSoup, UnusualUsageWarning
from bs4.builder import LXMLTreeBuilder  # type: ignore[attr-defined]  # exported at run time

MAX_TREE_TAGS = 100_000  # start tags, end tags and comments
MAX_TREE_DEPTH = 256

_NO_TAG = "/"  # no tag has this name, so to end it closes nothing and only ends a run of text
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_ON_OWN_LINE = frozenset((
    "address", "article", "aside", "blockquote", "br", "dd", "div", "dt", "figcaption", "footer",
    "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "option", "p", "pre", "section",
    "td", "th",
))  # fmt: skip

# These are hints to programmers, about pages that look like a URL or like XML.
warnings.filterwarnings("ignore", category=UnusualUsageWarning)


def build_tree(html: str) -> BeautifulSoup:
    if html.count("<") > MAX_TREE_TAGS:
        html = html[: next(islice(re.finditer("<", html), MAX_TREE_TAGS, None)).start()]
    builder = _TreeBuilder(multi_valued_attributes=None)
    return BeautifulSoup(_UNSTORABLE.sub("\ufffd", html), builder=builder)


class _TreeBuilder(LXMLTreeBuilder):  # type: ignore[misc]
    """Too deep an element becomes its parent's sibling, as in browsers.

    Blocks get a space on each side, so that the words of two lines do not run together.
    `start`, `end` and `data` are lxml's parser target interface; lxml ends every tag it starts.
    """

    _depth = 0  # in the page as written, which may be deeper than the tree
    _open_at_limit = _NO_TAG  # the tag that is open at MAX_TREE_DEPTH

    def start(self, tag: str, attrib: Mapping[str, str]) -> None:
        if tag in _ON_OWN_LINE:
            self.data(" ")
        self._depth += 1
        if self._depth >= MAX_TREE_DEPTH:
            self._close_at_limit()
            self._open_at_limit = tag
        super().start(tag, attrib)

    def end(self, tag: str) -> None:
        if self._depth >= MAX_TREE_DEPTH:
            self._close_at_limit()
        else:
            super().end(tag)
        self._depth -= 1
        if tag in _ON_OWN_LINE:
            self.data(" ")

    def _close_at_limit(self) -> None:
        super().end(self._open_at_limit)
        self._open_at_limit = _NO_TAG
