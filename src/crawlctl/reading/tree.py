"""A page as a tree of bounded size and depth, for CSS selectors."""

import re
import warnings
from itertools import islice
from typing import Any

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning

MAX_TREE_TAGS = 100_000  # start tags, end tags and comments
MAX_TREE_DEPTH = 256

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
    return _Tree(_UNSTORABLE.sub("\ufffd", html), "lxml", multi_valued_attributes=None)


class _Tree(BeautifulSoup):
    """Too deep an element becomes its parent's sibling, as in browsers.

    Blocks get a space on each side, so that the words of two lines do not run together.
    """

    _closed_early = 0

    def handle_starttag(self, name: str, *args: Any, **options: Any) -> Tag | None:
        if name in _ON_OWN_LINE:
            self.handle_data(" ")
        if len(self.tagStack) > MAX_TREE_DEPTH:
            self.endData()
            self.popTag()
            self._closed_early += 1
        return super().handle_starttag(name, *args, **options)

    def handle_endtag(self, name: str, nsprefix: str | None = None) -> None:
        if self._closed_early and len(self.tagStack) <= MAX_TREE_DEPTH:
            self._closed_early -= 1
        else:
            super().handle_endtag(name, nsprefix)
        if name in _ON_OWN_LINE:
            self.handle_data(" ")
