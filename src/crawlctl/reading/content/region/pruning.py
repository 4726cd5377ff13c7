"""From the model's chances to a page that holds only its content, with its structure whole."""

from collections import defaultdict
from collections.abc import Sequence
from operator import mul

from lxml import etree

from crawlctl.reading.content.elements import DROP, HEADINGS
from crawlctl.reading.content.region.blocks import Block, Box, Layout
from crawlctl.reading.content.region.features import Sums

# The chance that a block needs. These figures were chosen by cross-validation, and lean to keeping.
UNSURE, SURE = 0.25, 0.55  # by how sure the model is of the page as a whole
IN_BODY = 0.36  # at most, in the box that holds the most paragraphs
ASIDE = 0.3  # at most so much more outside it, as that box's share grows beyond FEW
FEW, SLOPE = 0.15, 0.7
BODY_SHARE = 0.75  # a box with so much of its text kept is part of the content's body

_EXACT = ("pre", "table", "blockquote")
_PROSE = ("p", "ul", "ol", "li", "dt", "dd", *HEADINGS)


def kept_blocks(layout: Layout, chances: Sequence[float]) -> list[bool]:
    """The model judges by words, and so thinks little of a short line, a table or a heading."""
    blocks, kept = layout.blocks, _likely(layout.blocks, chances)
    shares = _Shares(layout, kept)
    for number, block in enumerate(blocks):
        kept[number] = kept[number] or _is_in_body(block, shares)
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
    sureness = sum(map(mul, chances, expected)) / total
    usual = max(UNSURE, SURE - SLOPE * (1 - sureness))
    inside = min(usual, IN_BODY)
    outside = usual + min(ASIDE, SLOPE * max(0, by_parent[body] / total - FEW))
    return [c > (inside if p is body else outside) for c, p in zip(chances, parents, strict=True)]


class _Shares:
    def __init__(self, layout: Layout, kept: Sequence[bool]) -> None:
        self.weights = Sums(block.weight for block in layout.blocks)
        self.kept = Sums(
            block.weight * is_kept for block, is_kept in zip(layout.blocks, kept, strict=True)
        )

    def of(self, box: Box) -> float:
        return self.kept.of(box) / self.weights.of(box)


def _is_in_body(block: Block, shares: _Shares) -> bool:
    box, tag = block.box, block.box.element.tag
    if tag in _EXACT or block.text.startswith("$$"):
        # It may be wrapped with a label, as in a tab, and may be longer than the prose round it.
        while box.parent and not shares.kept.of(box):
            box = box.parent
        others = shares.weights.of(box) - block.weight
        return 2 * block.linked < block.weight and shares.kept.of(box) >= BODY_SHARE * others
    if tag not in _PROSE or block.linked == block.weight or not (body := box.parent):
        return False
    is_between = shares.kept.between(body.start, box.start) and shares.kept.between(
        box.end, body.end
    )
    return bool(is_between) and shares.of(body) >= BODY_SHARE


def _introduces(block: Block, following: Block) -> bool:
    """Whether it is the heading or the label of the block after it."""
    element, box = block.box.element, block.box
    is_label = element.tag == "p" and not element.text and [c.tag for c in element] == ["strong"]
    while box.parent and box.end == block.box.end and box.start == block.box.start:
        box = box.parent
    return (is_label or element.tag in HEADINGS) and box.end >= following.box.end
