"""Words into lines. A wide gap ends a line too, so each cell or column has lines of its own."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from statistics import median
from typing import NamedTuple

from crawlctl.reading.documents.characters import RIGHT_TO_LEFT, UNSPACED
from crawlctl.reading.documents.pdf.words import Box, Style, Word

# In ems.
WIDE_GAP = 0.9
SPACE = 0.33  # the widest in a line that is not justified

NEAR_RUNS = 8  # before and after one, where the other rows of its table are looked for
MAX_SPACES = 200  # in a row, in code

BULLETS = "•◦▪▫■□●○‣\u2043∙·◆◇►▸➢➤✓✔"
_LETTERED = r"\(?(?:[a-z]|[ivx]{1,4}|\d{1,2})\)|[a-z]\."
MARKER = re.compile(rf"[{BULLETS}*\u2217\u2013-]|\d{{1,3}}[.)]|{_LETTERED}")
SECTION_NUMBER = re.compile(r"(?:\d{1,3}|[A-Z])(?:\.\d{1,3})*\.?")
# The dots that lead to a page number, in a table of contents or an index.
LEADER = re.compile(r" ?(?:[.·] ?){5,}+(?=[\divxlc][\divxlc, \u2013-]*$)")


class Span(NamedTuple):
    text: str
    tag: str | None = None  # code, sup or sub
    href: str | None = None


@dataclass(slots=True)
class Line:
    spans: list[Span]
    text: str
    left: float
    right: float
    y: float
    size: float
    is_bold: bool
    lead: float  # the width of its first word
    pitch: float  # the width of each character if it is monospaced, or else 0
    is_gapped: bool = False  # it has a wide gap

    def overlaps(self, other: "Line") -> bool:
        return self.left < other.right and other.left < self.right

    def is_level_with(self, other: "Line") -> bool:
        return abs(self.y - other.y) < self.size / 2


class Shapes(NamedTuple):
    """What is drawn among the words."""

    dots: Sequence[Box] = ()  # bullets
    rules: Sequence[Box] = ()  # upright, as between cells
    dashes: Sequence[Box] = ()  # underscores, which TeX's old fonts lack


def lines_of(words: Sequence[Word], shapes: Shapes) -> list[Line]:
    """In the order in which they are drawn."""
    runs = [_bulleted(_underscored(run, shapes.dashes), shapes.dots) for run in _runs(words)]
    cuts = [_wide_gaps(run) | _ruled_gaps(run, shapes.rules) for run in runs]
    starts = [[run[index].left for index in own] for run, own in zip(runs, cuts, strict=True)]
    lines: list[Line] = []
    for number, (run, own) in enumerate(zip(runs, cuts, strict=True)):
        near = chain(*starts[max(0, number - NEAR_RUNS) : number + NEAR_RUNS + 1])
        ends = sorted({0, *own, *_aligned_gaps(run, set(near)), len(run)})
        lines += (_line(run[start:end]) for start, end in pairwise(ends))
    return lines


def rejoined(lines: Iterable[Line]) -> list[Line]:
    """Outside a table a wide gap is only a space, or in code several."""
    whole: list[Line] = []
    for line in lines:
        if whole and (first := whole[-1]).is_level_with(line) and first.right < line.left:
            first.pitch = first.pitch if line.pitch else 0
            space = _spaces(line.left - first.right, first.pitch) if first.pitch else " "
            append(first.spans, line.spans[0], space)
            first.spans += line.spans[1:]
            first.is_gapped = True
            first.text += space + line.text
            first.right, first.is_bold = line.right, first.is_bold and line.is_bold
        else:
            whole.append(line)
    return whole


def _runs(words: Sequence[Word]) -> Iterator[list[Word]]:
    """The words that follow each other along one baseline."""
    run: list[Word] = []
    for word in words:
        if run and not _goes_on(run, word):
            yield run
            run = []
        run.append(word)
    if run:
        yield run


def _goes_on(run: list[Word], word: Word) -> bool:
    first, last = run[0], run[-1]
    size = max(last.style.size, word.style.size)
    if min(abs(word.y - last.y), abs(word.y - first.y)) > size * 0.6:
        return False
    if word.left < last.left - size:
        return any(RIGHT_TO_LEFT.search(each.text) for each in (first, last, word))
    return word.style.turn == last.style.turn


def _bulleted(run: list[Word], dots: Sequence[Box]) -> list[Word]:
    first = run[0]
    size = first.style.size
    for dot in dots:
        if (
            first.y - size < dot.top < dot.bottom < first.y + 1
            and 0 < first.left - dot.right < size
        ):
            return [Word("•", dot.left, dot.right, first.y, Style(size), True), *run]
    return run


def _underscored(run: list[Word], dashes: Sequence[Box]) -> list[Word]:
    level = [dash for dash in dashes if abs(dash.bottom - run[0].y) < 1]
    for index, (before, word) in enumerate(pairwise(run) if level else (), 1):
        is_near = word.left - before.right < word.style.size
        if is_near and any(before.right < (d.left + d.right) / 2 < word.left for d in level):
            run[index] = word._replace(text=f"_{word.text}", left=before.right, is_spaced=False)
    return run


def _wide_gaps(run: list[Word]) -> set[int]:
    """Each by the index of the word after it."""
    gaps = [_gap(before, word) for before, word in pairwise(run)]
    if max(gaps, default=0) <= WIDE_GAP or LEADER.search(" ".join(word.text for word in run)):
        return set()
    least = max(WIDE_GAP, _stretched_space(run, gaps) * 1.6)
    wide = {index for index, gap in enumerate(gaps, 1) if gap > least}
    return wide - {1} if _is_label(run[0], gaps[0]) else wide


def _ruled_gaps(run: list[Word], rules: Sequence[Box]) -> set[int]:
    y = run[0].y
    xs = [rule.left for rule in rules if rule.top < y - 2 and y < rule.bottom + 1]
    pairs = enumerate(pairwise(run), 1) if xs else ()
    return {index for index, (one, other) in pairs if any(one.right < x < other.left for x in xs)}


def _aligned_gaps(run: list[Word], starts: set[float]) -> Iterator[int]:
    """The longest cell of a column leaves only a small gap, but the next starts as others do."""
    for index, (before, word) in enumerate(pairwise(run) if starts else (), 1):
        is_aligned = any(abs(word.left - start) < 0.2 for start in starts)
        if is_aligned and (gap := _gap(before, word)) > SPACE and not _is_label(before, gap):
            yield index


def _gap(before: Word, word: Word) -> float:
    """In ems, whichever way the script runs."""
    distance = max(word.left - before.right, before.left - word.right)
    return distance / max(before.style.size, word.style.size)


def _is_code(words: list[Word]) -> bool:
    """A symbol or an ideograph that the font lacks comes from another font."""
    others = [word.text for word in words if not word.style.is_mono]
    return len(others) < len(words) and not any(
        text in BULLETS or (text.isascii() and text.strip("<>-_\\{}|'\"`")) for text in others
    )


def _stretched_space(run: list[Word], gaps: list[float]) -> float:
    """The space between words, if the line is justified prose."""
    spaces = [gap for gap in gaps if gap > 0.1]
    usual = median(spaces)
    is_even = sum(abs(gap - usual) < 0.05 for gap in spaces) >= max(2, len(spaces) * 0.6)
    is_prose = sum(word.text.islower() and not word.style.is_mono for word in run) > 1
    return usual if is_even and is_prose and usual < 6 else 0


def _is_label(word: Word, gap: float) -> bool:
    """A list's marker, or a heading's number."""
    is_number = word.style.is_bold and SECTION_NUMBER.fullmatch(word.text)
    return gap < 4 and bool(is_number or MARKER.fullmatch(word.text))


def _line(words: list[Word]) -> Line:
    main = _main_word(words)
    pitch = 0.0
    if _is_code(words):
        mono = [word for word in words if word.style.is_mono]
        pitch = median((word.right - word.left) / len(word.text) for word in mono)
    spans: list[Span] = []
    before = None
    for word in words:
        space = _space(before, word, pitch) if before else ""
        append(spans, Span(word.text, _tag(word, main), word.href), space)
        before = word
    text = "".join(span.text for span in spans)
    first = words[0]
    return Line(
        spans,
        text,
        left=min(word.left for word in words),
        right=max(word.right for word in words),
        y=main.y,
        size=main.style.size,
        is_bold=main.style.is_bold and all(_may_be_in_bold(word) for word in words),
        lead=main.style.size if UNSPACED.match(first.text) else first.right - first.left,
        pitch=pitch,
    )


def append(spans: list[Span], span: Span, space: str = "") -> None:
    """The space goes inside a tag or a link only if that goes on."""
    if spans and space and spans[-1][1:] != span[1:]:
        append(spans, Span(space, None, span.href if span.href == spans[-1].href else None))
        space = ""
    if spans and spans[-1][1:] == span[1:]:
        spans[-1] = Span(spans[-1].text + space + span.text, span.tag, span.href)
    else:
        spans.append(span)


def _main_word(words: list[Word]) -> Word:
    """The longest that is in the line's own font. It may be shorter than an exponent."""
    prose = [word for word in words if not word.style.is_mono and word.text not in BULLETS] or words
    longest = max(prose, key=lambda word: len(word.text))
    largest = max(words, key=lambda word: word.style.size)
    is_shifted = 0.1 < abs(longest.y - largest.y) / largest.style.size < 0.6
    return largest if is_shifted and longest.style.size > largest.style.size / 2 else longest


def _may_be_in_bold(word: Word) -> bool:
    return word.style.is_bold or word.style.is_mono or not any(map(str.isalpha, word.text))


def _space(before: Word, word: Word, pitch: float) -> str:
    gap = _gap(before, word)
    if pitch:
        return _spaces(gap * word.style.size, pitch) or " " * word.is_spaced
    if UNSPACED.match(word.text) and UNSPACED.match(before.text[-1]):
        return " " if gap > 0.4 else ""
    return " " if gap > 0.15 or (word.is_spaced and before.style == word.style) else ""


def _spaces(width: float, pitch: float) -> str:
    return " " * min(round(width / pitch), MAX_SPACES)


def _tag(word: Word, main: Word) -> str | None:
    rise = (main.y - word.y) / main.style.size
    is_small = word.style.size < main.style.size * 0.9
    is_raised = rise > 0.15 if is_small else rise > 0.3 and len(word.text) < 5
    if is_raised and word.text not in BULLETS:
        return "sup"
    if rise < -0.08 and is_small:
        return "sub"
    return "code" if word.style.is_mono and word.text not in BULLETS else None
