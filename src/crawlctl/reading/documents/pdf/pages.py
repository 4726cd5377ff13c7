"""One page as lines, with what is drawn beside the text: links, bullets and rules."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from ctypes import c_float, c_int, create_string_buffer
from dataclasses import dataclass, field
from itertools import islice

from pypdfium2 import PdfDocument, PdfiumError, PdfPage, raw  # type: ignore[import-untyped]

from crawlctl.reading.documents.characters import UNPRINTABLE
from crawlctl.reading.documents.pdf.lines import Line, Shapes, lines_of
from crawlctl.reading.documents.pdf.words import Box, Word, WordReader
from crawlctl.rules.urls import resolve

# On one page.
MAX_MARKS = 500  # links, or shapes of one kind
MAX_OBJECTS = 20_000  # among which the shapes are looked for

MAX_STAMP_WORDS = 30  # such as a scanner adds
EDGE = 0.07  # of the page's height, where its own text hardly ever is
MAX_URL = 2048

_OPENING, _CLOSING = '([“”"', '.,;:!?)]”"'


@dataclass
class PageLayout:
    lines: list[Line] = field(default_factory=list)
    sideways: list[Line] = field(default_factory=list)  # at right angles to most of its text
    top: float = 0
    bottom: float = 0
    is_damaged: bool = False
    is_drawn_on: bool = False  # it has pictures or shapes, and hardly any text
    is_garbled: bool = False

    def is_at_edge(self, line: Line) -> bool:
        return min(line.y - self.top, self.bottom - line.y) < (self.bottom - self.top) * EDGE


def read_page(pdf: PdfDocument, index: int, url: str) -> PageLayout:
    try:
        with closing(pdf[index]) as page:
            return _read(page, url)
    except (PdfiumError, ArithmeticError, ValueError):  # the last two from absurd coordinates
        return PageLayout(is_damaged=True)


def _read(page: PdfPage, url: str) -> PageLayout:
    with closing(page.get_textpage()) as text_page:
        reader = WordReader(text_page)
        # A font that does not say what its glyphs mean gives their numbers, which start at 1.
        if len(UNPRINTABLE.findall(reader.text.replace("\r", ""))) > len(reader.text) / 4 + 20:
            return PageLayout(is_garbled=True)
        words = list(reader.words())
    is_drawn_on = len(words) <= MAX_STAMP_WORDS and any(
        drawn.type != raw.FPDF_PAGEOBJ_TEXT for drawn in page.get_objects(max_depth=1)
    )
    if not words:
        return PageLayout(is_drawn_on=is_drawn_on)
    if links := list(islice(_links(page, url), MAX_MARKS)):
        words = [piece for word in words for piece in _linked(word, links)]
    [(turn, _)] = Counter(word.style.turn for word in words).most_common(1)
    left, bottom, right, top = page.get_bbox()
    box = Box(left, -top, right, -bottom).turned(turn)
    return PageLayout(
        lines_of([word for word in words if word.style.turn == turn], _shapes(page, turn)),
        lines_of([word for word in words if word.style.turn != turn], Shapes()),
        box.top,
        box.bottom,
        is_drawn_on=is_drawn_on,
    )


def _links(page: PdfPage, url: str) -> Iterator[tuple[Box, str]]:
    position, link, rect = c_int(), raw.FPDF_LINK(), raw.FS_RECTF()
    buffer = create_string_buffer(MAX_URL)
    while raw.FPDFLink_Enumerate(page, position, link):
        action = raw.FPDFLink_GetAction(link)
        if not 1 < raw.FPDFAction_GetURIPath(page.pdf, action, buffer, MAX_URL) <= MAX_URL:
            continue
        href = resolve(buffer.value.decode(errors="replace"), url)
        if href and raw.FPDFLink_GetAnnotRect(link, rect):
            top, bottom = sorted((-rect.top, -rect.bottom))
            yield Box(rect.left, top, rect.right, bottom), href


def _linked(word: Word, links: list[tuple[Box, str]]) -> Iterator[Word]:
    """Brackets and stops that stick out of the link's box are parted from the word."""
    x, y = (word.left + word.right) / 2, word.y - word.style.size / 4
    for box, href in links:
        if box.top <= y <= box.bottom and box.left <= x <= box.right and not word.style.turn:
            start = len(word.text) - len(word.text.lstrip(_OPENING)) if word.left < box.left else 0
            end = len(word.text.rstrip(_CLOSING) if word.right > box.right + 0.5 else word.text)
            pieces = (
                (word.text[:start], None),
                (word.text[start:end], href),
                (word.text[end:], None),
            )
            for text, target in pieces if start < end else [(word.text, href)]:
                if text:
                    yield word._replace(text=text, href=target)
                    word = word._replace(is_spaced=False)
            return
    yield word


def _shapes(page: PdfPage, turn: int | None) -> Shapes:
    dots, rules, dashes = [], [], []
    for drawn in _paths(page):
        box = drawn.turned(turn)
        width, height = box.right - box.left, box.bottom - box.top
        if 2 < width < 8 and abs(width - height) < 0.5:  # browsers draw bullets so
            dots.append(box)
        elif width < 2.5 and height > 8:
            rules.append(box)
        elif width < 10 and height < 1.5:
            dashes.append(box)
    return Shapes(dots[:MAX_MARKS], rules[:MAX_MARKS], dashes[:MAX_MARKS])


def _paths(page: PdfPage) -> Iterator[Box]:
    handle, edges = page.raw, [c_float() for _ in range(4)]
    for index in range(min(raw.FPDFPage_CountObjects(handle), MAX_OBJECTS)):
        drawn = raw.FPDFPage_GetObject(handle, index)
        if raw.FPDFPageObj_GetType(drawn) == raw.FPDF_PAGEOBJ_PATH:
            raw.FPDFPageObj_GetBounds(drawn, *edges)
            left, bottom, right, top = (edge.value for edge in edges)
            yield Box(left, -top, right, -bottom)
