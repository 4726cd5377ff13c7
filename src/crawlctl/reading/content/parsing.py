"""A page's markup as a tree, and the parts of it that the user's selectors name."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import DROP, UNPRINTABLE, outermost, text_of
from crawlctl.reading.content.options import DEFAULT, ContentOptions
from crawlctl.reading.document import declared_url

MAX_CHARACTERS = 10_000_000

# libxml2 leaves out whatever follows these, where browsers go on.
_EARLY_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)


class ParsedPage(NamedTuple):
    root: Element  # with its comments
    base: str
    selected: list[Element]


def parse_page(html: str, url: str, options: ContentOptions = DEFAULT) -> ParsedPage:
    markup = _EARLY_END.sub("", html[:MAX_CHARACTERS])
    if options.select or options.drop:
        root, selected = _parsed_with_selectors(markup, options)
    else:
        parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, collect_ids=False)
        root, selected = etree.fromstring(markup.encode(errors="replace"), parser), []
    if root is None:
        root = etree.Element("html")
    _make_printable(root)
    return ParsedPage(root, _base(root, url), selected)


def _parsed_with_selectors(
    markup: str, options: ContentOptions
) -> tuple[Element | None, list[Element]]:
    from crawlctl.reading.selectors.css import Css
    from crawlctl.reading.selectors.page import Page

    page = Page(markup, "", is_html=True, for_items=False)
    if not page.tree.roots:
        return None, []

    def matches(selectors: Sequence[str]) -> list[Element]:
        found = {each for css in selectors for each in Css(css, is_relative=False).matches(page)}
        return sorted(found, key=page.tree.order.__getitem__)

    selected, dropped = outermost(matches(options.select)), matches(options.drop)
    for element in dropped:
        element.tag = DROP
    root = page.tree.roots[0]
    if root.tag == DROP:
        return None, []
    selected = [each for each in selected if not each.xpath(f"ancestor-or-self::{DROP}")]
    etree.strip_elements(root, DROP, with_tail=False)
    return root, selected


def _base(root: Element, url: str) -> str:
    element = root.find(".//base[@href]")
    href = None if element is None else element.get("href")
    return declared_url(href, url) or url


def _make_printable(root: Element) -> None:
    if UNPRINTABLE.search(text_of(root)):
        for element in root.iter():
            if isinstance(element.tag, str):
                element.text = element.text and UNPRINTABLE.sub("", element.text)
            element.tail = element.tail and UNPRINTABLE.sub("", element.tail)
