"""A page as a row of blocks of text, and the boxes that hold them."""

from dataclasses import dataclass, field

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import HEADINGS, line_of, weight

_WHOLE = frozenset(("pre", "table", "blockquote", *HEADINGS))  # these are kept or dropped as one
_LISTS = ("ul", "ol")
_BLOCK_TAGS = (
    *_WHOLE, *_LISTS, "address", "article", "aside", "body", "center", "dd", "details", "div", "dl",
    "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "li", "main", "p",
    "section", "summary",
)  # fmt: skip
_NOT_IN_PLAIN_LIST = tuple(set(_BLOCK_TAGS) - {*_LISTS, "li", "p", "pre"})


@dataclass(slots=True, eq=False)
class Box:
    """An element with text. It holds the blocks from `start` up to `end`, or is the one block."""

    element: Element
    parent: "Box | None"
    start: int
    end: int = 0
    children: list["Box"] = field(default_factory=list)

    def holding(self, blocks: int) -> "Box":
        """The nearest box round it that has so many, or else the page."""
        box = self
        while box.parent and box.end - box.start < blocks:
            box = box.parent
        return box


@dataclass(slots=True)
class Block:
    box: Box
    text: str
    weight: int
    linked: int  # the weight of its links
    links: int


@dataclass
class Layout:
    boxes: list[Box]  # in the page's order, so a parent comes before its children
    blocks: list[Block]


def layout_of(page: Element) -> Layout:
    """Text that stands loose between blocks is wrapped in a div of its own."""
    holders = _holders(page)
    layout = Layout([], [])
    waiting: list[tuple[Element, Box | None, bool]] = [(page, None, False)]
    while waiting:
        element, parent, is_linked = waiting.pop()
        box = Box(element, parent, len(layout.blocks))
        is_linked = is_linked or (element.tag == "a" and "href" in element.attrib)
        if element in holders and not _is_whole(element):
            _wrap_loose_text(element, holders)
            waiting += ((child, box, is_linked) for child in reversed(element))
        elif text := line_of(element):
            size, links = weight(element), element.findall(".//a[@href]")
            linked = size if is_linked else min(size, sum(map(weight, links)))
            layout.blocks.append(Block(box, text, size, linked, len(links) + is_linked))
            box.end = len(layout.blocks)
        else:
            continue
        layout.boxes.append(box)
    for box in reversed(layout.boxes):
        if box.parent and box.end:
            box.parent.end = max(box.parent.end, box.end)
    layout.boxes = [box for box in layout.boxes if box.end]
    for box in layout.boxes[1:]:
        if box.parent:
            box.parent.children.append(box)
    return layout


def _holders(page: Element) -> set[Element]:
    """The elements that have a block inside."""
    holders = {page}
    for block in page.iter(*_BLOCK_TAGS):
        for ancestor in block.iterancestors():
            if ancestor in holders:
                break
            holders.add(ancestor)
    return holders


def _is_whole(element: Element) -> bool:
    if element.tag in _LISTS:
        return next(element.iter(*_NOT_IN_PLAIN_LIST), None) is None
    return element.tag in _WHOLE


def _wrap_loose_text(holder: Element, holders: set[Element]) -> None:
    children = list(holder)
    run: Element | None = None
    if (holder.text or "").strip():
        run = etree.Element("div")
        run.text, holder.text = holder.text, None
        holder.insert(0, run)
    for child in children:
        if child in holders or child.tag in _BLOCK_TAGS:
            run = None
            if (child.tail or "").strip():
                run = etree.Element("div")
                run.text, child.tail = child.tail, None
                child.addnext(run)
            continue
        if run is None:
            child.addprevious(run := etree.Element("div"))
        run.append(child)
