"""What a page declares in its markup: meta tags, microdata, `<time>` and `rel=author`."""

import re
from collections.abc import Iterator
from itertools import islice

from lxml.etree import Element

from crawlctl.reading.html import one_line
from crawlctl.reading.metadata.json_ld import NOT_THE_PAGE
from crawlctl.reading.metadata.values import MAX_TEXT, as_author, as_date, first
from crawlctl.reading.selectors.values import element_value

MAX_META_TAGS = 1000
MAX_MARKED_ELEMENTS = 100  # of each kind
MAX_ANCESTORS = 50  # that are asked what an element is part of
MAX_NAMES = 500  # characters of an element's id and classes
MAX_BYLINE = 50  # characters; a longer one tells the author's life too

_DUBLIN_CORE = re.compile(r"\Adc(?:terms)?[.:]")
# What is in these speaks of other pages, or of what readers wrote.
_ASIDE_TAGS = ("aside", "nav", "blockquote")
_ASIDE_NAME = re.compile(
    r"(?:\A|\s)(?:comments?|comment-?list|related|sidebar|recent)(?:[-_](?:posts?|area))?(?:\s|\Z)"
)
# Those of the microformats, and their like.
_AUTHOR = re.compile(r"(?:\A|\s)(?:(?:[pu]-|post-|entry-)?author|\S*author[-_]*name)(?:\s|\Z)")
_MODIFIED = re.compile(r"updat|modif|edited")
_PUBLISHED = re.compile(r"publish|posted|(?:entry|post|article)[-_]*date")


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

    def texts_like(self, pattern: re.Pattern[str]) -> Iterator[str]:
        return self.texts(*filter(pattern.search, self._contents))

    def twitter_author(self) -> Iterator[str]:
        for number in "12":
            label = next(self.texts(f"twitter:label{number}"), "")
            if label.lower() in ("written by", "author"):
                yield from self.texts(f"twitter:data{number}")

    def people(self, *names: str) -> Iterator[str]:
        """For tags that are repeated, one for each person."""
        for name in names:
            people = dict.fromkeys(filter(None, (first(as_author, [t]) for t in self.texts(name))))
            yield ("; " if any("," in person for person in people) else ", ").join(people)

    def open_graph(self) -> Iterator[tuple[str, str]]:
        for name, contents in self._contents.items():
            if name.startswith("og:"):
                yield name[3:], contents[0]


def microdata(root: Element, name: str) -> Iterator[str]:
    """A property's values, but for those of a comment, a review or another item on the page."""
    for element in _marked(root, f"descendant::*[@itemprop][contains(@itemprop, '{name}')]"):
        if name in element.get("itemprop", "").split() and _is_of_the_page(element):
            inner = islice(element.iterdescendants(), MAX_MARKED_ELEMENTS)
            names = (each for each in inner if each.get("itemprop") == "name")
            yield _value(next(names, element))


def times(root: Element, *, modified: bool) -> Iterator[str]:
    """The `<time>` that is marked as the page's date, or else the only one that it has."""
    is_list = len(list(islice(filter(_is_main, _marked(root, "descendant::article")), 2))) > 1
    found = list(filter(_is_main, _marked(root, "descendant::time")))
    marked = list(filter(_is_update if modified else _is_publication, found))
    if not (marked or modified) and len(set(map(_value, found))) == 1:
        marked = [time for time in found if _is_in_article(time) and not _is_update(time)]
    values = dict.fromkeys(map(_value, marked))
    if len(values) == 1 or not is_list:
        yield from values


def bylines(root: Element) -> Iterator[str]:
    """The name marked by rel=author or a class. Where many are, the page lists other pages."""
    links = _marked(root, "descendant::a[contains(@rel, 'author')]")
    classed = _marked(root, "descendant::*[@class][contains(@class, 'author')]")
    for elements in links, (each for each in classed if _AUTHOR.search(_names(each))):
        texts = map(_text, filter(_is_main, elements))
        names = {
            first(as_author, [text])
            for text in texts
            if len(text) <= MAX_BYLINE and not as_date(text)
        }
        if len(named := list(filter(None, names))) == 1:
            yield from named


def _marked(root: Element, path: str) -> Iterator[Element]:
    return islice(root.xpath(path), MAX_MARKED_ELEMENTS)


def _value(element: Element) -> str:
    return element.get("content") or element.get("datetime") or _text(element)


def _text(element: Element) -> str:
    """Empty if it holds far more than a name or a date."""
    is_small = next(islice(element.iter(), MAX_MARKED_ELEMENTS, None), None) is None
    return element_value(element) if is_small else ""


def _names(*elements: Element) -> str:
    names = (each.get(attribute, "") for each in elements for attribute in ("id", "class"))
    return " ".join(name[:MAX_NAMES] for name in names).lower()


def _ancestors(element: Element) -> list[Element]:
    """The nearest first, and without `<body>`, whose marks are for the whole page."""
    nearest = islice(element.iterancestors(), MAX_ANCESTORS)
    return [each for each in nearest if each.tag not in ("html", "body")]


def _is_main(element: Element) -> bool:
    around = element, *_ancestors(element)
    return not (any(e.tag in _ASIDE_TAGS for e in around) or _ASIDE_NAME.search(_names(*around)))


def _is_update(time: Element) -> bool:
    return bool(_MODIFIED.search(_names(time, *_ancestors(time)[:1])))


def _is_publication(time: Element) -> bool:
    if "pubdate" in time.attrib or _PUBLISHED.search(_names(time)):
        return True
    return bool(_PUBLISHED.search(_names(*_ancestors(time)[:1]))) and not _is_update(time)


def _is_in_article(time: Element) -> bool:
    return next(time.iterancestors("article", "header"), None) is not None


def _is_of_the_page(element: Element) -> bool:
    for scope in _ancestors(element):
        kind, role = scope.get("itemtype", "")[:MAX_NAMES], scope.get("itemprop", "")
        if NOT_THE_PAGE.search(kind):
            return False
        if kind.endswith("Review") or role in ("review", "comment", "itemListElement", "video"):
            return False
    return _is_main(element)
