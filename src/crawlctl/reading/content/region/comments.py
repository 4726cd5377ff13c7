"""Readers' comments under an article. On a page that has little else they are the content."""

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import (
    DROP,
    HEADINGS,
    class_names,
    line_of,
    link_weight,
    outermost,
    weight,
)

MIN_ARTICLE = 500  # bytes of text before the comments, outside links

_NAME = class_names(
    r"(?:(?:post|article|blog|user|reader)[-_]?)?comments(?:[-_]?(?:area|section|wrap\w*))?",
    r"comments?[-_]?list(?:ing)?",
)
_SIGNS = (
    "descendant::*[self::form or self::article or self::time or contains(@class, 'comment')][1]"
)


def drop_comments(page: Element) -> None:
    sections = outermost(filter(_is_comments, page.iter("div", "section", "ol", "ul", "aside")))
    # Many such sections are replies to the posts of a thread.
    if 0 < len(sections) <= 2 and _text_before(sections[0]) >= MIN_ARTICLE:
        for section in sections:
            section.tag = DROP
        etree.strip_elements(page, DROP, with_tail=False)


def _is_comments(element: Element) -> bool:
    """A chapter on the comments of a programming language has such a name too, and no signs."""
    names = f"{element.get('class', '')} {element.get('id', '')}"
    if "omment" not in names or not _NAME.search(names):
        return False
    return element.tag in ("ol", "ul") or bool(element.xpath(_SIGNS)) or _has_count(element)


def _has_count(section: Element) -> bool:
    """As in "12 comments". With no heading it is no chapter either."""
    heading = next(section.iter(*HEADINGS), None)
    return heading is None or any(map(str.isdigit, line_of(heading)))


def _text_before(section: Element) -> int:
    size = 0
    for element in (section, *section.iterancestors()):
        for before in element.itersiblings(preceding=True):
            size += weight(before) - link_weight(before)
    return size
