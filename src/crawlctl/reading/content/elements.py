"""Small operations on lxml's elements, which the steps of reading content share."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from lxml import etree
from lxml.etree import Element

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
# An element is renamed to one of these, and removed later along with all the others.
DROP, UNWRAP = "dropped", "unwrapped"
TEX = "tex"  # the class of a <code> that is a formula

# Control characters, those that reorder text, and noncharacters.
UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufdd0-\ufdef\ufffe\uffff]"
)


def text_of(element: Element) -> str:
    return etree.tostring(element, method="text", encoding="unicode", with_tail=False)


def line_of(element: Element) -> str:
    return " ".join(text_of(element).split())


def weight(element: Element) -> int:
    """The bytes of its text, less white space. In bytes, a word weighs alike in any script."""
    text = etree.tostring(element, method="text", encoding="utf-8", with_tail=False)
    return len(text.translate(None, b" \t\n\r"))


def link_weight(element: Element) -> int:
    return sum(map(weight, element.iter("a")))


def has_text(element: Element) -> bool:
    return any(map(str.strip, element.itertext()))


def refill(element: Element, tag: str, text: str) -> None:
    """Make it an element with nothing but this text."""
    element.clear(keep_tail=True)
    element.tag, element.text = tag, UNPRINTABLE.sub("", text)


def label(text: str) -> Element:
    """A paragraph in bold, which names what follows it."""
    paragraph = etree.Element("p")
    etree.SubElement(paragraph, "strong").text = text
    return paragraph


def prepend(parent: Element, child: Element) -> None:
    child.tail, parent.text = parent.text, None
    parent.insert(0, child)


def with_attribute(page: Element, name: str, value: str | None = None) -> list[Element]:
    """Several times as quick as `*[@name]`."""
    test = "" if value is None else "[.=$value]"
    return [each.getparent() for each in page.xpath(f"//@{name}{test}", value=value or "")]


def outermost(elements: Iterable[Element]) -> list[Element]:
    given = dict.fromkeys(elements)
    return [each for each in given if given.keys().isdisjoint(each.iterancestors())]


def class_names(*patterns: str) -> re.Pattern[str]:
    """Matches one whole name among those of a class attribute."""
    return re.compile(rf"(?<!\S)(?:{'|'.join(patterns)})(?!\S)", re.IGNORECASE)


class Classes:
    """A page's elements by class. Few of its class attributes differ, so each search is quick."""

    def __init__(self, page: Element) -> None:
        self._elements: defaultdict[str, list[Element]] = defaultdict(list)
        for element in page.iter(Element):
            if names := element.get("class"):
                self._elements[names].append(element)

    def find(self, pattern: re.Pattern[str]) -> Iterator[Element]:
        """Less those that have been given another class since."""
        for names in filter(pattern.search, self._elements):
            yield from (each for each in self._elements[names] if each.get("class") == names)
