"""From the model's chances to a page that holds only its content, with its structure whole."""

from collections.abc import Sequence

from lxml import etree

from crawlctl.reading.content.elements import DROP, HEADINGS
from crawlctl.reading.content.region.blocks import Block, Box, Layout
from crawlctl.reading.content.region.features import Sums

MIN_CHANCE = 0.36  # under a half, since a lost paragraph costs more than a stray line
BODY_SHARE = 0.75  # a box with so much of its text kept is part of the content's body

_EXACT = ("pre", "table", "blockquote")
_PROSE = ("p", "ul", "ol", "li", "dt", "dd", *HEADINGS)


def kept_blocks(layout: Layout, chances: Sequence[float]) -> list[bool]:
    """The model judges by words, and so thinks little of a short line, a table or a heading."""
    blocks, kept = layout.blocks, [chance > MIN_CHANCE for chance in chances]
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
