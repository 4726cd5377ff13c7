"""Lines into blocks: paragraphs, list items and code."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

from crawlctl.reading.documents.characters import UNSPACED
from crawlctl.reading.documents.pdf.joining import HYPHENS
from crawlctl.reading.documents.pdf.lines import BULLETS, LEADER, MARKER, Line
from crawlctl.reading.documents.pdf.tables import Part, Table, is_wordy

MAX_BLANK_LINES = 2  # within a block of code
MIN_FULL_LINE = 45  # characters; less is too little to show that a page ran out of room
MAX_NEIGHBOURS = 60  # the lines before and after one that show how wide its column is

_SENTENCE_END = re.compile(r"[.!?:。\uff01\uff1f\uff1a][\"'”\u2019)\]」]*$")


class Body(NamedTuple):
    """How most of a document's text is set."""

    size: float
    leading: float  # in ems, from one baseline to the next
    is_bold: bool
    is_mono: bool

    @classmethod
    def of(cls, lines: Sequence[Line]) -> Self:
        prose = [line for line in lines if not line.pitch]
        is_mono = _length(prose) < _length(lines) / 20
        sizes: Counter[float] = Counter()
        for line in lines if is_mono else prose:
            sizes[line.size] += len(line.text)
        [(size, _)] = sizes.most_common(1)
        leadings = Counter(
            round((line.y - above.y) / size, 1)
            for above, line in pairwise(lines)
            if above.size == line.size == size
            and 0.9 < (line.y - above.y) / size < 2.6
            and is_wordy(above)
            and not _SENTENCE_END.search(above.text)
            and not (line.text[0].isupper() or line.text[0].isdigit() or _marker(line))
        )
        leading = leadings.most_common(1)[0][0] if leadings else 1.3
        is_bold = _length([line for line in lines if line.is_bold]) > _length(lines) * 0.7
        return cls(size, leading, is_bold, is_mono)


@dataclass
class Block:
    lines: list[Line]
    is_code: bool = False
    marker: str | None = None  # of a list item
    level: int = 0  # of a heading
    is_open: bool = False  # its last line is full, so the text may go on

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @property
    def size(self) -> float:
        return self.lines[0].size


def blocks_of(parts: Sequence[Part], body: Body) -> list[Block | Table]:
    blocks: list[Block | Table] = []
    for index, part in enumerate(parts):
        if isinstance(part, Table):
            blocks.append(part)
            continue
        last = blocks[-1] if blocks else None
        after = parts[index + 1] if index + 1 < len(parts) else None
        if isinstance(last, Block) and _goes_on(last, part, after, body):
            last.lines.append(part)
        else:
            last = Block([part], _starts_code(part, after), _marker(part))
            blocks.append(last)
        last.is_open = not last.is_code and _is_full(parts, index)
    return blocks


def join_across_pages(pages: Sequence[list[Block | Table]], body: Body) -> None:
    """A paragraph is whole on the page where it starts, so it reads the same wherever it breaks."""
    for page, following in pairwise(pages):
        # Footnotes lie between its two parts.
        last = next((each for each in reversed(page) if not _is_small(each, body)), None)
        first = following[0] if following else None
        if not (isinstance(last, Block) and isinstance(first, Block)):
            continue
        if last.level or first.level or first.is_code or len(last.text) < MIN_FULL_LINE:
            continue
        if _resumes(last, first.lines[0]):
            last.lines += first.lines
            del following[0]


def _length(lines: Sequence[Line]) -> int:
    return sum(len(line.text) for line in lines)


def _is_small(block: Block | Table, body: Body) -> bool:
    return isinstance(block, Block) and not block.is_code and block.size < body.size * 0.92


def _marker(line: Line) -> str | None:
    if line.text[0] in BULLETS and line.text[1:].strip():
        return line.text[0]
    first, _, rest = line.text.partition(" ")
    return first if rest and not line.pitch and MARKER.fullmatch(first) else None


def _starts_code(line: Line, after: Part | None) -> bool:
    """A paragraph may start with a long path, which fills its first line."""
    is_path = (
        isinstance(after, Line)
        and not after.pitch
        and after.text[0].islower()
        and 0 < after.y - line.y < after.size * 1.3
        and abs(after.left - line.left) < 1
        and line.right + after.lead > after.right
    )
    return bool(line.pitch) and not is_path


def _goes_on(block: Block, line: Line, after: Part | None, body: Body) -> bool:
    above = block.lines[-1]
    drop = (line.y - above.y) / max(line.size, above.size)
    if block.is_code:
        # A line with a comment or a placeholder in another font is code, among code.
        is_among = line.spans[0].tag == "code" and isinstance(after, Line) and after.pitch > 0
        if not (line.pitch or (is_among and drop < 1.4 and abs(line.size - above.size) < 0.5)):
            return False
        return 0.5 < drop < 1.3 * (MAX_BLANK_LINES + 1)
    if drop < 0.5:
        return line.left > above.right and _resumes(block, line)  # in the next column
    is_large = min(above.size, line.size) > body.size * 1.15
    if (
        drop > max(body.leading, 1.2) * 1.2
        or not _is_like(above, line)
        or LEADER.search(above.text)
    ):
        return False
    if not (line.overlaps(above) or block.is_open):
        return False
    if marker := _marker(line):
        is_hanging = line.left > block.lines[0].left + line.size / 2
        is_new = block.marker and not is_hanging
        if marker in BULLETS or is_new or not block.is_open or _SENTENCE_END.search(above.text):
            return False
    if line.pitch:
        return block.is_open and not above.text.endswith(":") and _is_flush(block, line)
    if above.is_bold != line.is_bold and not above.pitch:
        return block.is_open and line.text[0].islower()
    if is_large:
        return not line.text[0].isdigit()
    if not _SENTENCE_END.search(above.text) and line.text[0].islower():
        return block.is_open or (abs(line.left - above.left) < line.size and is_wordy(above))
    return block.is_open and _is_flush(block, line)


def _is_like(above: Line, line: Line) -> bool:
    tolerance = 0.25 if above.pitch or line.pitch else 0.06
    return abs(above.size - line.size) < above.size * tolerance


def _is_flush(block: Block, line: Line) -> bool:
    """An indent starts a paragraph. The second line may hang, or end the first one's indent."""
    above = block.lines[-1]
    if len(block.lines) == 1:
        return not block.marker or line.left > above.left - line.size / 2
    return abs(line.left - above.left) < line.size * 0.7 or not _SENTENCE_END.search(above.text)


def _resumes(block: Block, line: Line) -> bool:
    """Whether a line at the top of a column or page goes on with the block's last sentence."""
    above = block.lines[-1]
    if not block.is_open or _marker(line) or line.pitch or not _is_like(above, line):
        return False
    if _SENTENCE_END.search(above.text) or LEADER.search(above.text):
        return False
    is_mid_sentence = line.text[0].islower() or above.text[-1] in f",{HYPHENS}"
    return is_mid_sentence or (len(block.lines) > 1 and above.is_bold == line.is_bold)


def _is_full(parts: Sequence[Part], index: int) -> bool:
    """Whether the next word would not have fitted on this line."""
    line, after = parts[index], parts[min(index + 1, len(parts) - 1)]
    assert isinstance(line, Line)
    if line.text[-1] in HYPHENS and line.text[-2:-1].isalpha():
        return True
    if len(line.text) < (8 if UNSPACED.match(line.text) else 20):
        return False
    edges = sorted(
        each.right
        for each in parts[max(0, index - MAX_NEIGHBOURS) : index + MAX_NEIGHBOURS]
        if isinstance(each, Line) and abs(each.left - line.left) < line.size * 3 and not each.pitch
    )
    edge = edges[len(edges) * 4 // 5] if edges else line.right  # a few lines may span two columns
    lead = after.lead if isinstance(after, Line) and after is not line else line.size * 4
    # Next to a picture or in a quotation, lines are full at a lesser width.
    is_even = isinstance(after, Line) and after is not line and abs(after.right - line.right) < 0.3
    is_even = is_even and is_wordy(line) and not _SENTENCE_END.search(line.text)
    return is_even or line.right + lead + line.size * 1.5 > edge
