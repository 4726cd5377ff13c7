"""What a page declares in its markup: meta tags, microdata, `<time>` and `rel=author`."""

import re
from collections.abc import Iterator
from itertools import islice

from lxml.etree import Element

from crawlctl.reading.html import one_line
from crawlctl.reading.metadata.json_ld import NOT_THE_PAGE
from crawlctl.reading.metadata.values import MAX_TEXT
from crawlctl.reading.selectors.values import element_value

MAX_META_TAGS = 1000
MAX_MARKED_ELEMENTS = 100  # of each kind

_DUBLIN_CORE = re.compile(r"\Adc(?:terms)?[.:]")
# What is in these speaks of other pages, or of what readers wrote.
_ASIDE_TAGS = ("aside", "nav")
_ASIDE_NAME = re.compile(
    r"(?:\A|\s)(?:comments?|comment-?list|related|sidebar|recent)(?:[-_](?:posts?|area))?(?:\s|\Z)"
)
_MODIFIED = re.compile(r"updat|modif|edited")
_PUBLISHED = re.compile(r"publish|entry-date")


class MetaTags:
    """By name in lower case. Dublin Core's prefixes are all `dc.`."""

    def __init__(self, root: Element) -> None:
        self._contents: dict[str, list[str]] = {}
        for tag in islice(root.iter("meta"), MAX_META_TAGS):
            if content := one_line(tag.get("content", ""), MAX_TEXT):
                for attribute in ("property", "name", "http-equiv"):
                    if name := one_line(tag.get(attribute, ""), MAX_TEXT).lower():
                        self._contents.setdefault(_DUBLIN_CORE.sub("dc.", name), []).append(content)

    def texts(self, *names: str) -> Iterator[str]:
        for name in names:
            yield from self._contents.get(name, ())

    def lists(self, *names: str) -> Iterator[str]:
        """For tags that are repeated, one for each person."""
        for name in names:
            people = dict.fromkeys(self._contents.get(name, ()))
            yield ("; " if any("," in person for person in people) else ", ").join(people)

    def open_graph(self) -> Iterator[tuple[str, str]]:
        for name, contents in self._contents.items():
            if name.startswith("og:"):
                yield name[3:], contents[0]


def microdata(root: Element, name: str) -> Iterator[str]:
    """A property's values, but for those of a comment, a review or another item on the page."""
    for element in _marked(root, f"descendant::*/@itemprop[contains(., '{name}')]/.."):
        if name in element.get("itemprop", "").split() and _is_of_the_page(element):
            names = _marked(element, "descendant::*[@itemprop='name']")
            yield _value(next(names, element))


def times(root: Element, *, modified: bool) -> Iterator[str]:
    """The `<time>` that is marked as the page's date, or else the only one in its only article."""
    is_list = len(list(islice(filter(_is_main, _marked(root, "descendant::article")), 2))) > 1
    found = list(filter(_is_main, _marked(root, "descendant::time")))
    marked: dict[str, None] = {}
    for time in found:
        parent = time.getparent()
        hints = f"{time.get('class', '')} {'' if parent is None else parent.get('class', '')}"
        is_published = "pubdate" in time.attrib or _PUBLISHED.search(time.get("class", ""))
        if _MODIFIED.search(hints.lower()):
            if modified or is_published:
                marked[_value(time)] = None
        elif not modified and (
            is_published
            or _PUBLISHED.search(hints.lower())
            or (len(found) == 1 and next(time.iterancestors("article"), None) is not None)
        ):
            marked[_value(time)] = None
    if len(marked) == 1 or not is_list:
        yield from marked


def author_links(root: Element) -> Iterator[str]:
    """The text of the links with rel=author. Where they name many, it is a list of pages."""
    links = filter(_is_main, _marked(root, "descendant::a[contains(@rel, 'author')]"))
    names = dict.fromkeys(filter(None, map(element_value, links)))
    if len(names) == 1:
        yield from names


def _marked(root: Element, path: str) -> Iterator[Element]:
    return islice(root.xpath(path), MAX_MARKED_ELEMENTS)


def _value(element: Element) -> str:
    return element.get("content") or element.get("datetime") or element_value(element)


def _is_main(element: Element) -> bool:
    return not any(
        outer.tag in _ASIDE_TAGS
        or (
            outer.tag not in ("html", "body")
            and _ASIDE_NAME.search(f"{outer.get('id', '')} {outer.get('class', '')}".lower())
        )
        for outer in (element, *element.iterancestors())
    )


def _is_of_the_page(element: Element) -> bool:
    for scope in element.iterancestors():
        kind, role = scope.get("itemtype", ""), scope.get("itemprop", "")
        if NOT_THE_PAGE.search(kind) and scope.tag not in ("html", "body"):
            return False
        if kind.endswith("Review") or role in ("review", "comment", "itemListElement", "video"):
            return False
    return _is_main(element)
