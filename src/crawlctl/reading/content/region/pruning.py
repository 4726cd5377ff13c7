"""From the model's chances to a page that holds only its content, with its structure whole."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import mul

from lxml import etree

from crawlctl.reading.content.elements import DROP, HEADINGS
from crawlctl.reading.content.region.blocks import Block, Box, Layout
from crawlctl.reading.content.region.clues import kinds_of
from crawlctl.reading.content.region.features import Sums

# The chance that a block needs. These figures were chosen by cross-validation, and lean to keeping.
UNSURE, SURE = 0.25, 0.55  # by how sure the model is of the page as a whole
IN_BODY = 0.36  # at most, in the box that holds the most paragraphs
ASIDE = 0.3  # at most so much more outside it, as that box's share grows beyond FEW
FEW, SLOPE = 0.15, 0.7
BODY_SHARE = 0.75  # a box with so much of its text kept is part of the content's body
MIN_BODY = 100  # bytes

_STRUCTURE = ("pre", "table", "blockquote", "dl", "details")
_PROSE = ("p", "ul", "ol", "li", "dt", "dd", *HEADINGS)


def kept_blocks(layout: Layout, chances: Sequence[float]) -> list[bool]:
    """The model judges by words, and so thinks little of a short line, a table or a heading."""
    blocks, kept = layout.blocks, _likely(layout.blocks, chances)
    shares = _Shares(layout, kept)
    for box in _parts_of_body(layout, shares):
        for number in _unsuspected(box):
            kept[number] = True
    for number in reversed(range(len(blocks) - 1)):
        if kept[number + 1] and _introduces(blocks[number], blocks[number + 1]):
            kept[number] = True
    titles = [number for number, block in enumerate(blocks) if block.box.element.tag == "h1"]
    if titles and not any(map(kept.__getitem__, titles)):
        start = kept.index(True) if any(kept) else 0
        kept[min(titles, key=lambda number: abs(number - start))] = True
    return kept


def prune(layout: Layout, kept: Sequence[bool]) -> None:
    """What has no text, such as an image, stays only within the content's body."""
    shares = _Shares(layout, kept)
    for box in layout.boxes:
        if not shares.of(box):
            box.element.tag = DROP
        elif shares.of(box) < BODY_SHARE:
            for child in set(box.element).difference(each.element for each in box.children):
                child.tag = DROP
    etree.strip_elements(layout.boxes[0].element, DROP, with_tail=False)


def _likely(blocks: Sequence[Block], chances: Sequence[float]) -> list[bool]:
    parents = [block.box.holding(2) for block in blocks]
    expected = [chance * block.weight for chance, block in zip(chances, blocks, strict=True)]
    by_parent: defaultdict[Box, float] = defaultdict(float)
    for parent, weight in zip(parents, expected, strict=True):
        by_parent[parent] += weight
    total, body = sum(expected) + 1, max(by_parent, key=by_parent.__getitem__)
    sureness, share = sum(map(mul, chances, expected)) / total, by_parent[body] / total
    usual = max(UNSURE, SURE - SLOPE * (1 - sureness))
    inside = min(usual, IN_BODY)
    outside = usual + min(ASIDE, SLOPE * max(0, share - FEW))
    return [c > (inside if p is body else outside) for c, p in zip(chances, parents, strict=True)]


class _Shares:
    def __init__(self, layout: Layout, kept: Sequence[bool]) -> None:
        self.weights = Sums(block.weight for block in layout.blocks)
        self.kept = Sums(
            block.weight * is_kept for block, is_kept in zip(layout.blocks, kept, strict=True)
        )

    def of(self, box: Box) -> float:
        return self.kept.of(box) / self.weights.of(box)

    def is_between(self, box: Box, body: Box) -> bool:
        return all(
            self.kept.between(*side) for side in ((body.start, box.start), (box.end, body.end))
        )


def _parts_of_body(layout: Layout, shares: _Shares) -> Iterator[Box]:
    """Code, tables, tabs and the like beside kept prose, and short lines between it."""
    linked = Sums(block.linked for block in layout.blocks)
    structure = _structure(layout)
    for body in layout.boxes:
        if not (body.children and shares.kept.of(body)):
            continue
        prose = [child for child in body.children if child not in structure]
        kept = sum(map(shares.kept.of, prose))
        if kept < max(MIN_BODY, BODY_SHARE * sum(map(shares.weights.of, prose))):
            continue
        # Else it may be the page's frame, with a footer that is laid out as a table.
        has_paragraphs = (
            sum(shares.kept.of(each) for each in prose if not each.children) >= MIN_BODY
        )
        for child in body.children:
            link_share = linked.of(child) / shares.weights.of(child)
            is_between = shares.is_between(child, body)
            is_line = child.element.tag in _PROSE and is_between and link_share < 1
            if is_line or (
                child in structure and (is_between or has_paragraphs) and link_share < 0.5
            ):
                yield child


def _structure(layout: Layout) -> set[Box]:
    """The boxes that are, or hold, more than running text."""
    found = {block.box for block in layout.blocks if block.text.startswith("$$")}
    for box in reversed(layout.boxes):
        if box in found or box.element.tag in _STRUCTURE or box.element.get("role") == "tabpanel":
            found.update((box, box.parent or box))
    return found


def _unsuspected(box: Box) -> Iterator[int]:
    """Its blocks, less those under a name such as `share` or `related`."""
    waiting = [box]
    while waiting:
        if not kinds_of(box := waiting.pop()):
            waiting += box.children
            yield from () if box.children else (box.start,)


def _introduces(block: Block, following: Block) -> bool:
    """Whether it is the heading or the label of the block after it."""
    element, box = block.box.element, block.box
    is_label = element.tag == "p" and not element.text and [c.tag for c in element] == ["strong"]
    while box.parent and box.end == block.box.end and box.start == block.box.start:
        box = box.parent
    return (is_label or element.tag in HEADINGS) and box.end >= following.box.end
