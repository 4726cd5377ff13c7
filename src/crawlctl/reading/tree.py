"""A page as Beautiful Soup's tree, of bounded depth, for the CSS that only soupsieve reads."""

import warnings
from collections.abc import Mapping

from bs4 import BeautifulSoup, UnusualUsageWarning
from bs4.builder import LXMLTreeBuilder  # type: ignore[attr-defined]  # exported at run time

from crawlctl.reading.selectors import limits
from crawlctl.reading.selectors.values import ON_OWN_LINE, storable_text

_NO_TAG = "/"  # no tag has this name, so to end it closes nothing and only ends a run of text

# These are hints to programmers, about pages that look like a URL or like XML.
warnings.filterwarnings("ignore", category=UnusualUsageWarning)


def build_tree(html: str) -> BeautifulSoup:
    """Workers up to 0.3.0 import this on first use."""
    return build_whole_tree(limits.first_tags(html, limits.MAX_TREE_TAGS))


def build_whole_tree(html: str) -> BeautifulSoup:
    builder = _TreeBuilder(multi_valued_attributes=None)
    return BeautifulSoup(storable_text(html), builder=builder)


class _TreeBuilder(LXMLTreeBuilder):  # type: ignore[misc]
    """Too deep an element becomes its parent's sibling, as in browsers.

    Blocks get a space on each side, so that the words of two lines do not run together.
    `start`, `end` and `data` are lxml's parser target interface; lxml ends every tag it starts.
    """

    _depth = 0  # in the page as written, which may be deeper than the tree
    _open_at_limit = _NO_TAG  # the tag that is open at MAX_TREE_DEPTH

    def start(self, tag: str, attrib: Mapping[str, str]) -> None:
        if tag in ON_OWN_LINE:
            self.data(" ")
        self._depth += 1
        if self._depth >= limits.MAX_TREE_DEPTH:
            self._close_at_limit()
            self._open_at_limit = tag
        super().start(tag, attrib)

    def end(self, tag: str) -> None:
        if self._depth >= limits.MAX_TREE_DEPTH:
            self._close_at_limit()
        else:
            super().end(tag)
        self._depth -= 1
        if tag in ON_OWN_LINE:
            self.data(" ")

    def _close_at_limit(self) -> None:
        super().end(self._open_at_limit)
        self._open_at_limit = _NO_TAG
