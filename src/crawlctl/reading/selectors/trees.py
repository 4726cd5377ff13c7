"""HTML or XML as an lxml tree, with what selectors need to know about it."""

import re
from collections.abc import Iterable
from functools import cached_property
from html.entities import html5
from typing import Any, NamedTuple

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.selectors.values import storable_text

_XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"
# A section in which `&` means nothing, or an `&` that begins none of XML's own references.
_FOREIGN_AMPERSAND = re.compile(
    r"""(?P<section> <!\[CDATA\[.*?(?:\]\]>|\Z) | <!--.*?(?:-->|\Z) )
    | &(?!(?:amp|lt|gt|quot|apos|\#[0-9]++|\#x[0-9a-fA-F]++);) (?P<entity>\w{1,32};)?""",
    re.DOTALL | re.VERBOSE,
)
_FORBIDDEN_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Place(NamedTuple):
    """An element's number among its siblings, counted from 1."""

    from_start: int
    from_end: int


class Tree:
    """`fault` says why the parser gave up, if it did. It may then hold only part of the page."""

    def __init__(self, root: Element | None, fault: str | None, *, is_xml: bool) -> None:
        # Whatever follows </html> is put in a further root.
        self.roots = [] if root is None else [root, *root.itersiblings(Element)]
        self.fault = fault
        self.is_xml = is_xml
        self.namespaces = {"xml": _XML_NAMESPACE}
        self._places: dict[str | None, dict[Element, Place]] = {}

    def name(self, written: str) -> str:
        """What lxml calls the element or attribute that the page spells so."""
        if not self.is_xml:
            return written.lower()
        prefix, colon, local = written.partition(":")
        if colon and local and prefix in self.namespaces:
            return f"{{{self.namespaces[prefix]}}}{local}"
        return written

    @cached_property
    def order(self) -> dict[Element, int]:
        """Each element's number in the page."""
        elements = (element for root in self.roots for element in root.iter(Element))
        return {element: number for number, element in enumerate(elements)}

    @cached_property
    def in_templates(self) -> set[Element]:
        """The elements that, as in browsers, no CSS selector finds."""
        found: set[Element] = set()
        for root in () if self.is_xml else self.roots:
            for template in root.iter("template"):
                if template not in found:
                    found.update(template.iterdescendants())
        return found

    def place(self, element: Element, *, of_type: bool) -> Place:
        tag = str(element.tag) if of_type else None
        places = self._places.setdefault(tag, {})
        if element not in places:
            # Numbering them all at once keeps a table of many rows from taking quadratic time.
            parent = element.getparent()
            siblings = self.roots if parent is None else list(parent.iterchildren(tag or Element))
            for before, sibling in enumerate(siblings):
                places[sibling] = Place(before + 1, len(siblings) - before)
        return places[element]


def parse_html(html: str, *, may_be_huge: bool) -> Tree:
    """It gives up past 256 levels or 10 MB of one text. If it `may_be_huge`, past 2,048 levels."""
    try:
        data = html.encode()  # lxml itself replaces NUL
    except UnicodeEncodeError:
        data = storable_text(html).encode()
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=may_be_huge, collect_ids=False)
    return Tree(*_parse(data, parser), is_xml=False)


def parse_xml(xml: str) -> Tree:
    """Elements of a default namespace lose it, so that `//entry` finds those of an Atom feed."""
    xml = _FOREIGN_AMPERSAND.sub(_without_entity, _FORBIDDEN_IN_XML.sub("\ufffd", xml.lstrip()))
    parser = etree.XMLParser(
        encoding="utf-8", huge_tree=True, collect_ids=False, recover=True, resolve_entities=False
    )
    tree = Tree(*_parse(xml.encode(), parser), is_xml=True)
    for root in tree.roots:
        declarations: Iterable[Any] = etree.iterwalk(root, events=("start-ns",))
        for _, (prefix, uri) in declarations:
            if prefix:
                tree.namespaces.setdefault(prefix, uri)
        for element in root.iter(Element):
            if element.prefix is None and (tag := str(element.tag)).startswith("{"):
                element.tag = tag.rpartition("}")[2]
    return tree


def _parse(
    data: bytes, parser: etree.HTMLParser | etree.XMLParser
) -> tuple[Element | None, str | None]:
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError:
        root = None
    fatal = parser.error_log.filter_from_fatals()
    for error in fatal:
        if error.type == etree.ErrorTypes.ERR_NO_MEMORY:
            raise MemoryError
    return root, next((f"line {error.line}: {error.message.strip()}" for error in fatal), None)


def _without_entity(found: re.Match[str]) -> str:
    """Feeds often use HTML's entities. Any other stays as written, so that none is expanded."""
    if found["section"]:
        return found[0]
    entity = found["entity"] or ""
    return "".join(f"&#{ord(letter)};" for letter in html5.get(entity, "")) or f"&amp;{entity}"
