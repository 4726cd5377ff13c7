"""The words of a page, each with its place and font.

A call into PDFium costs far more than the work that it does, so only a word's first and last
characters are asked about, unless they were drawn apart.
"""

import math
import re
from collections.abc import Iterator
from ctypes import c_double, c_ushort, create_string_buffer
from typing import Any, NamedTuple

from pypdfium2 import PdfTextPage, raw  # type: ignore[import-untyped]

from crawlctl.reading.documents.characters import MONOSPACED, RIGHT_TO_LEFT, plain

# PDFium puts \x02 or \ufffe for a hyphen that ends a line, and no line break after it.
_WORD = re.compile("[^ \t\r\n\xa0\u2000-\u200a\x02\ufffe]+[\x02\ufffe]?|[\x02\ufffe]")
# Few fonts set the flags truthfully, so their names decide.
_BOLD = re.compile(
    r"bold|black|heavy|demi|-medi(?!um)|(?:cm|sf|ec)(?:ss)?[bs]x|cmb\d", re.IGNORECASE
)
_FORCE_BOLD = 1 << 18


class Style(NamedTuple):
    size: float
    is_mono: bool = False
    is_bold: bool = False
    turn: int | None = 0  # quarter turns anticlockwise; None if it is aslant, like a watermark


class Word(NamedTuple):
    """Or a part of one, in one style. Its place is as seen with the page turned to read it."""

    text: str
    left: float
    right: float
    y: float  # of its baseline
    style: Style
    is_spaced: bool  # from the one before
    href: str | None = None


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def turned(self, turn: int | None) -> "Box":
        box = self
        for _ in range(turn or 0):
            box = Box(-box.bottom, box.left, -box.top, box.right)
        return box


class WordReader:
    def __init__(self, page: PdfTextPage) -> None:
        self._page = page.raw
        self._styles: dict[bytes, Style] = {}
        self._fonts: dict[bytes, tuple[bool, bool]] = {}
        self._box, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self._x, self._y = c_double(), c_double()
        self.text = self._characters()

    def words(self) -> Iterator[Word]:
        for match in _WORD.finditer(self.text):
            start, end = match.span()
            # PDFium takes a superscript for a new line, so a line break is no sure space.
            is_spaced = self.text[start - 1 : start] != "\n"
            for first, last, style in self._runs(start, end):
                text = self.text[first : last + 1]
                if text[-1] in "\x02\ufffe":
                    text = f"{text[:-1]}-"
                if RIGHT_TO_LEFT.match(text) and self._runs_rightwards(first, last, style):
                    text = text[::-1]  # as it was drawn, which is not as it is read
                if style.turn is not None and (text := plain(text)):
                    yield Word(text, *self._place(first, last, style), style, is_spaced)
                is_spaced = False

    def _characters(self) -> str:
        """One for each of PDFium's indexes. Its own text leaves some out."""
        count = max(0, raw.FPDFText_CountChars(self._page))
        units = (c_ushort * (2 * count + 1))()
        if raw.FPDFText_GetText(self._page, 0, count, units) == count + 1:
            return "".join(map(chr, units[:count]))
        codes = (raw.FPDFText_GetUnicode(self._page, index) for index in range(count))
        return "".join(chr(code) if code < 0x110000 else "\0" for code in codes)

    def _runs(self, start: int, end: int) -> Iterator[tuple[int, int, Style]]:
        """The first and last index of each stretch of a word that has one style and baseline."""
        drawn = raw.FPDFText_GetTextObject(self._page, start)
        style = self._style(start, drawn)
        if bytes(drawn) != bytes(raw.FPDFText_GetTextObject(self._page, end - 1)):
            x, y = self._origin(start, style)
            for index in range(start + 1, end):
                here = self._style(index, raw.FPDFText_GetTextObject(self._page, index))
                x_before, (x, y_here) = x, self._origin(index, here)
                is_apart = abs(y_here - y) > style.size / 10 or abs(x - x_before) > style.size * 2
                if is_apart or here != style:
                    yield start, index - 1, style
                    start, style, y = index, here, y_here
        yield start, end - 1, style

    def _runs_rightwards(self, first: int, last: int, style: Style) -> bool:
        return self._origin(first, style)[0] < self._origin(last, style)[0]

    def _place(self, first: int, last: int, style: Style) -> tuple[float, float, float]:
        edges = (*self._edges(first, style), *self._edges(last, style))
        return min(edges), max(edges), self._origin(first, style)[1]

    def _edges(self, index: int, style: Style) -> tuple[float, float]:
        box = self._box
        raw.FPDFText_GetLooseCharBox(self._page, index, box)
        if not style.turn:
            return box.left, box.right
        turned = Box(box.left, -box.top, box.right, -box.bottom).turned(style.turn)
        return turned.left, turned.right

    def _origin(self, index: int, style: Style) -> tuple[float, float]:
        raw.FPDFText_GetCharOrigin(self._page, index, self._x, self._y)
        x, y = self._x.value, -self._y.value
        return Box(x, y, x, y).turned(style.turn)[:2] if style.turn else (x, y)

    def _style(self, index: int, drawn: Any) -> Style:
        if style := self._styles.get(key := bytes(drawn)):
            return style
        matrix = self._matrix
        raw.FPDFText_GetMatrix(self._page, index, matrix)
        size = raw.FPDFText_GetFontSize(self._page, index)
        font = raw.FPDFTextObj_GetFont(drawn)
        if (face := self._fonts.get(bytes(font))) is None:
            face = self._fonts[bytes(font)] = _face(font)
        size, turn = _size_and_turn(size, matrix.a, matrix.b, matrix.c, matrix.d)
        style = self._styles[key] = Style(size, *face, turn)
        return style


def _size_and_turn(size: float, a: float, b: float, c: float, d: float) -> tuple[float, int | None]:
    """Of a font under a matrix, which may also slant it."""
    height = abs(size * (a * d - b * c)) / (math.hypot(a, b) or 1)
    if not math.isfinite(height):
        return 1, None
    turns = math.atan2(b * size, a * size) / (math.pi / 2)
    return max(round(height, 1), 1), round(turns) % 4 if abs(turns - round(turns)) < 0.2 else None


def _face(font: Any) -> tuple[bool, bool]:
    """Whether it is monospaced, and bold."""
    buffer = create_string_buffer(256)
    raw.FPDFFont_GetBaseFontName(font, buffer, len(buffer))
    name = buffer.value.decode("latin-1").rpartition("+")[2]
    is_bold = _BOLD.search(name) or max(0, raw.FPDFFont_GetFlags(font)) & _FORCE_BOLD
    return bool(MONOSPACED.search(name)), bool(is_bold)
