"""A body as selectors see it. Each kind of parsing is done once, and only if one asks for it."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.html import one_line
from crawlctl.reading.selectors import limits
from crawlctl.reading.selectors.limits import ParsedInPart, TooManyTags, first_tags
from crawlctl.reading.selectors.trees import Tree, parse_html, parse_xml

if TYPE_CHECKING:
    from bs4 import BeautifulSoup, Tag

NOT_JSON = object()
WHOLE_PAGE = object()  # in place of a match of --each, which in JSON may be null

# Feeds and sitemaps are served under every type, text/html included, so their root decides.
_FEED = re.compile(
    r"(?>\s+|<\?[^>]*>|<!--.*?-->)*+<(?:rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]", re.DOTALL
)
_MARKUP = re.compile(r"\s*+<(?P<declaration>\?xml\s)?")
_HUGE_TAG_CHARACTERS = 50_000
_MAX_INTEGER_DIGITS = 4000  # Python refuses to convert many more


class Selector(Protocol):
    is_typed: bool  # whether a value may be other than text
    gives_elements: bool  # whether fields can look in its matches

    def check(self) -> None:
        """Raises UsageError for the faults that are slow to look for."""

    def reads(self, page: "Page") -> bool:
        """Whether the page is of a kind that it applies to."""

    def values(self, page: "Page", match: Any = WHOLE_PAGE) -> Iterator[Any]:
        """As a field of a page that it `reads`, or of one match of --each."""

    def matches(self, page: "Page") -> Iterable[Any]:
        """As the selector of --each, on a page that it `reads`."""

    def items(self, page: "Page") -> Iterator[dict[str, Any]]:
        """The same, where there are no fields."""


class Page:
    """`for_items`, it raises PageUnreadable where it would otherwise hold only part of the body."""

    def __init__(self, text: str, base_url: str, *, is_html: bool, for_items: bool) -> None:
        self.text = text.removeprefix("\ufeff")
        self.base_url = base_url
        self.is_html = is_html
        self.for_items = for_items
        self.selected: dict[object, set[Element]] = {}  # by a selector, for the next item's sake

    @cached_property
    def json(self) -> Any:
        try:
            return json.loads(self.text, strict=False, parse_int=_integer)
        except ValueError:
            return NOT_JSON
        except RecursionError:
            if self.for_items:
                raise ParsedInPart("met JSON that is nested too deep", "") from None
            return NOT_JSON

    @cached_property
    def tree(self) -> Tree:
        """Of HTML or XML. That of any other body has no roots."""
        is_feed = _FEED.match(self.text)
        if self.is_html and not is_feed:
            is_huge = self.html.fault is not None
            return (
                self._checked(parse_html(self._markup, may_be_huge=True)) if is_huge else self.html
            )
        if start := _MARKUP.match(self.text):
            tree = parse_xml(self._markup)
            # Other text may begin with `<`, as Markdown often does.
            if is_feed or start["declaration"] or not tree.fault:
                return self._checked(tree)
        return Tree(None, None, is_xml=True)

    @cached_property
    def html(self) -> Tree:
        """For a page's CSS fields, unless it `needs_soup`."""
        return parse_html(self._markup, may_be_huge=False)

    @cached_property
    def soup(self) -> "BeautifulSoup":
        from crawlctl.reading.tree import build_whole_tree

        return build_whole_tree(self._markup)

    @cached_property
    def soup_in_templates(self) -> set[int]:
        """As `Tree.in_templates`, by a tag's `id`. Soupsieve 2 would find these."""
        found: set[int] = set()
        for template in self.soup.find_all("template"):
            if id(template) not in found:
                found.update(map(id, template.descendants))
        return found

    @cached_property
    def needs_soup(self) -> bool:
        """Whether a page's CSS fields would be slower, or other than documented, from `html`."""
        if _has_huge_tag(self._markup):
            return True  # lxml adds attributes to an element in quadratic time
        if self.html.fault:
            return True  # Beautiful Soup's tree loses nothing of a page, however deep it is.
        # Beautiful Soup gives an element inside a ruby annotation no text.
        annotations = (each for root in self.html.roots for each in root.iter("rt", "rp"))
        return any(map(len, annotations))

    @cached_property
    def tags(self) -> list["Tag"]:
        """Beautiful Soup's twin of each element in `tree.order`. The last is that of the page."""
        if self.tree.is_xml:
            from bs4 import BeautifulSoup

            soup = BeautifulSoup(etree.tostring(self.tree.roots[0]), "xml", huge_tree=True)
        else:
            soup = self.soup
        return [*soup.find_all(True), soup]

    @cached_property
    def elements(self) -> dict[int, Element]:
        """The way back from `tags`, by a tag's `id`."""
        return dict(zip(map(id, self.tags[:-1]), self.tree.order, strict=True))

    @cached_property
    def _markup(self) -> str:
        if not self.for_items:
            return first_tags(self.text, limits.MAX_TREE_TAGS)
        if self.text.count("<") > (most := limits.MAX_TREE_TAGS_FOR_ITEMS):
            raise TooManyTags(f"met over {most:,} tags, which is too many for --each", "")
        return self.text

    def _checked(self, tree: Tree) -> Tree:
        if tree.fault and self.for_items:
            raise ParsedInPart(f"stopped at {one_line(tree.fault, 200)}", "")
        return tree


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= _MAX_INTEGER_DIGITS else digits


def _has_huge_tag(html: str) -> bool:
    """Whether a long stretch of many words lies inside a tag. It skips ahead, to cost nothing."""
    for end in range(_HUGE_TAG_CHARACTERS, len(html), _HUGE_TAG_CHARACTERS):
        start = end - _HUGE_TAG_CHARACTERS
        if (
            html.find(">", start, end) < 0
            and html.rfind("<", 0, start) > html.rfind(">", 0, start)
            and len(html[start:end].split()) > 1000
        ):
            return True
    return False
