"""What the model is told of each block. A change here needs a new model: see bench/content."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, repeat
from operator import add, sub

from crawlctl.reading.content.elements import HEADINGS
from crawlctl.reading.content.region.blocks import Block, Box, Layout
from crawlctl.reading.content.region.clues import KINDS, kinds_of

PARAGRAPH = 80  # bytes outside links, from which a block counts as prose
GROWTH = (2, 5, 15)  # the boxes that are described hold at least so many blocks
MIN_ALIKE = 3
NEIGHBOURS = (1, 3, 10)  # blocks on each side

_TAGS = {"p": 1, "ul": 2, "ol": 2, "li": 3, "table": 4, "blockquote": 5, "pre": 6, "figcaption": -1}
_PAUSE = re.compile(r"[.,;!?。、\uff0c،।]")
_SENTENCE_END = re.compile(r"[.!?:。।][\"'\u201d\u2019)]?\Z")
_LONG_WORD = re.compile(r"\w{5,}")
_DIGIT = re.compile(r"\d")

Row = list[float]


class Sums:
    """Of one number for each block, over any run of blocks."""

    def __init__(self, values: Iterable[float]) -> None:
        self._before = [0.0, *accumulate(values)]
        self.total = self._before[-1]

    def between(self, start: int, end: int) -> float:
        return self._before[end] - self._before[start]

    def beside(self, reach: int) -> tuple[list[float], list[float]]:
        """For each block, the sum over so many before it, and that over so many after it."""
        before, padding = self._before, reach + 1
        earlier, later = [0.0] * reach + before, before[padding:] + [self.total] * padding
        return list(map(sub, before[:-1], earlier)), list(map(sub, later, before[1:]))

    def of(self, box: Box) -> float:
        return self._before[box.end] - self._before[box.start]


class Features:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        blocks = self._blocks = layout.blocks
        self.weights = Sums(block.weight for block in blocks)
        self._linked = Sums(block.linked for block in blocks)
        self._prose = Sums(map(_prose, blocks))
        self._wider = [list(map(block.box.holding, GROWTH)) for block in blocks]
        self._paragraphs: Counter[Box] = Counter()  # the prose directly in each box
        for block, wider in zip(blocks, self._wider, strict=True):
            self._paragraphs[wider[0]] += _prose(block)
        titles = (n for n, block in enumerate(blocks) if block.box.element.tag == "h1")
        self._title = next(titles, None)
        self._on_topic = Sums(map(_on_topic, blocks, repeat(_topic(layout, self._title))))

    def rows(self, chances: Sequence[float]) -> list[Row]:
        return list(map(add, self._of_markup(), self._of_chances(chances)))

    def _of_markup(self) -> list[Row]:
        """Its own text, its place in the page, and the boxes round it."""
        blocks, prose = self._blocks, self._prose
        all_prose = prose.total + 1
        main, body = self._densest(prose), self._paragraphs.most_common(1)[0][0]
        inherited, shapes = self._inherited(), self._shapes()
        of_box = {box: self._of_box(box, shapes) for box in set().union(*self._wider)}
        of_page = [all_prose, self._linked.total / self.weights.total, len(blocks)]
        of_page.append(prose.of(main) / all_prose)
        rows, seen = [], set()
        for number, block in enumerate(blocks):
            row = [*_of_text(block), block.text in seen, *inherited[block.box], *of_page]
            seen.add(block.text)
            row.append(self._on_topic.of(block.box) / block.weight)
            row.append(self._paragraphs[self._wider[number][0]] / all_prose)
            row += (*_place(block, body), self._paragraphs[body] / all_prose)
            row += (number / len(blocks), prose.between(0, number) / all_prose)
            row += (-1000 if self._title is None else number - self._title, *_place(block, main))
            for box in self._wider[number]:
                row += of_box[box]
            for other in (blocks[max(number - 1, 0)], blocks[min(number + 1, len(blocks) - 1)]):
                row += (other.weight, other.linked / other.weight)
            rows.append(row)
        return rows

    def _of_chances(self, chances: Sequence[float]) -> list[Row]:
        """How likely the clues make it to be content, and the blocks round it."""
        blocks, weights = self._blocks, self.weights
        likely = Sums(c * block.weight for c, block in zip(chances, blocks, strict=True))
        all_likely = likely.total + 1
        main = self._densest(likely)
        sides = [
            side
            for reach in NEIGHBOURS
            for side in zip(likely.beside(reach), weights.beside(reach), strict=True)
        ]
        rows = []
        for number, chance in enumerate(chances):
            row = [chance, all_likely, likely.between(0, number) / all_likely]
            row += (*_place(blocks[number], main), likely.of(main) / all_likely)
            for box in self._wider[number]:
                row += (likely.of(box) / weights.of(box), likely.of(box) / all_likely)
            row += [part[number] / (whole[number] + 1) for part, whole in sides]
            rows.append(row)
        return rows

    def _densest(self, values: Sums) -> Box:
        """The box in which most of the value is, and little else."""

        def merit(box: Box) -> float:
            return values.of(box) / (self.weights.of(box) + values.total + 1)

        return max(self._layout.boxes, key=merit)

    def _of_box(self, box: Box, shapes: dict[Box, int]) -> Row:
        size, count = self.weights.of(box), box.end - box.start
        has_title = self._title is not None and box.start <= self._title < box.end
        prose = self._prose.of(box)
        shares = self._linked.of(box) / size, prose / (self._prose.total + 1)
        on_topic = self._on_topic.of(box) / (self._on_topic.total + 1) * self.weights.total / size
        return [count, size / count, *shares, has_title, shapes[box], on_topic]

    def _shapes(self) -> dict[Box, int]:
        """For a box that is or lies in one of several alike, as cards and posts do, how many."""
        alike = dict.fromkeys(self._layout.boxes, 0)
        for box in self._layout.boxes:
            for child in box.children:
                alike[child] = alike[box]
            if len(box.children) < MIN_ALIKE:
                continue
            groups = [child for child in box.children if child.end - child.start > 1]
            counts = Counter(map(_shape, groups))
            for child in groups:
                if (count := counts[_shape(child)]) >= MIN_ALIKE:
                    alike[child] = count
        return alike

    def _inherited(self) -> dict[Box | None, Row]:
        """Its depth, the prose in its nearest <main> and <article>, and the kinds round it."""
        found: dict[Box | None, Row] = {None: [0, -1, -1, *repeat(0, len(KINDS))]}
        for box in self._layout.boxes:
            depth, main, article, *kinds = found[box.parent]
            if box.element.tag == "main" or box.element.get("role") == "main":
                main = self._prose.of(box) / (self._prose.total + 1)
            elif box.element.tag == "article":
                article = self._prose.of(box) / (self._prose.total + 1)
            for kind in kinds_of(box):  # a name tells less, the more of the page its box holds
                kinds[kind] = 1 - self.weights.of(box) / self.weights.total
            found[box] = [depth + (len(box.children) > 1), main, article, *kinds]
        return found


def _topic(layout: Layout, title: int | None) -> set[str]:
    """The longer words of the page's title and description."""
    page = layout.boxes[0].element
    texts = page.xpath("descendant::meta[@name='description' or @property='og:title']/@content")
    texts.append("" if title is None else layout.blocks[title].text)
    return set(_LONG_WORD.findall(" ".join(texts)[:1000].lower()))


def _on_topic(block: Block, topic: set[str]) -> int:
    return sum(map(topic.__contains__, _LONG_WORD.findall(block.text.lower())))


def _prose(block: Block) -> int:
    own = block.weight - block.linked
    return own if own >= PARAGRAPH and own > block.linked else 0


def _of_text(block: Block) -> Row:
    text, tag = block.text[:500], str(block.box.element.tag)
    return [
        block.weight,
        block.linked / block.weight,
        block.links,
        _TAGS.get(tag, 0),
        int(tag[1]) if tag in HEADINGS else 0,
        len(_PAUSE.findall(text)) / len(text),
        len(_DIGIT.findall(text)) / len(text),
        _SENTENCE_END.search(block.text[-2:]) is not None,
        block.text.endswith(("…", "...", "…]", "...]")),
    ]


def _place(block: Block, main: Box) -> tuple[int, int]:
    """How many blocks it is before or after that box, and how many branchings below it."""
    number = block.box.start
    if not main.start <= number < main.end:
        return number - (main.start if number < main.start else main.end - 1), -1
    box, branchings = block.box, 0
    while box is not main and box.parent:
        box = box.parent
        branchings += len(box.children) > 1
    return 0, branchings


def _shape(box: Box) -> tuple[object, str]:
    return box.element.tag, box.element.get("class", "").strip().partition(" ")[0]
