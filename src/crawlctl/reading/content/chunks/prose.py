"""Cutting running text that is too long: at a line, or else a sentence, a word or a character."""

import re
import unicodedata
from collections.abc import Iterator

from crawlctl.reading.content.chunks.packing import Part, Room, packed, parts_of

_CJK_STOPS, _CJK_COMMAS = "\u3002\uff01\uff1f", "\u3001\uff0c\uff1b\uff1a"
_CLOSERS = "\"')*\u2019\u201d\u300d\u300f\uff09"
_STOPS = ".!?\u2026\u061f\u0964"

# What is better not cut. The bounds keep the search linear.
_ESCAPE = r"\\."
_CODE = r"(?<!`)(?P<ticks>`{1,20}+)(?!`).{1,2000}?(?<!`)(?P=ticks)(?!`)"
_LINK = r"\[(?:\\.|[^\[\]\\]){0,500}+\]\([^\s)]{0,2000}+\)"
_FORMULA = r"\$(?=\S)[^$`]{1,500}+(?<=\S)\$"
_SPANS = f"{_ESCAPE}|{_CODE}|{_LINK}|{_FORMULA}"

# From the best place to cut to the worst. A match without a `gap` is passed over.
_BOUNDARIES = (
    re.compile(r"(?<! )(?P<gap> *+\n)"),
    re.compile(
        rf"{_SPANS}|(?:[{_STOPS}][{_CLOSERS}]{{0,3}}(?=\s++[^a-z])"
        rf"|[{_CJK_STOPS}][{_CLOSERS}]{{0,3}}+)(?P<gap>\s*)"
    ),
    re.compile(rf"{_SPANS}|(?:[{_CJK_COMMAS}]|(?=\s))(?P<gap>\s*)"),
    re.compile(rf"{_ESCAPE}|{_CODE}|(?P<gap>\s+)"),
)
_SPACE = re.compile(r"(?P<gap>\s+)")
_HOLDS_CODE = re.compile(r"(?<![`\\])(`{1,20}+)(?!`)(.+?)(?<!`)\1(?!`)")
_SENTENCE_END = re.compile(rf"[{_STOPS}{_CJK_STOPS}][{_CLOSERS}]*\Z")
_JOINER = "\u200d"


def ends_sentence(text: str) -> bool:
    return _SENTENCE_END.search(text[-5:]) is not None


def split_prose(text: str, room: Room) -> list[str]:
    return _split(text, room, _BOUNDARIES, is_code=False)


def split_code_line(line: str, room: Room) -> list[str]:
    return _split(line, room, (_SPACE,), is_code=True)


def _split(
    text: str, room: Room, boundaries: tuple[re.Pattern[str], ...], *, is_code: bool
) -> list[str]:
    if room.holds(text):
        return [text]
    if not boundaries:
        return _cut(text, room) if is_code else _cut_word(text, room)
    parts: list[Part] = []
    for gap, stretch in _stretches(text, boundaries[0]):
        pieces = _split(stretch, room.later() if parts else room, boundaries[1:], is_code=is_code)
        parts += parts_of(pieces, gap)
    return packed(parts, room)


def _stretches(text: str, boundary: re.Pattern[str]) -> Iterator[tuple[str, str]]:
    """Each with the gap before it."""
    gap, start = "", 0
    for found in boundary.finditer(text):
        if found["gap"] is not None and start < found.start("gap") and found.end() < len(text):
            yield gap, text[start : found.start("gap")]
            gap, start = found["gap"], found.end()
    yield gap, text[start:]


def _cut_word(word: str, room: Room) -> list[str]:
    """Each piece of a code span is one too, since what it holds may be markup."""
    parts: list[Part] = []
    before, *rest = _HOLDS_CODE.split(word)
    parts += parts_of(_cut(before, room), "")
    for ticks, code, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        here = room.later() if parts else room
        if here.holds(span := f"{ticks}{code}{ticks}"):
            pieces = [span]
        else:
            pad = " " if "`" in code else ""
            inner = here._replace(frame=room.frame + 2 * len(ticks + pad))
            pieces = [f"{ticks}{pad}{piece}{pad}{ticks}" for piece in split_code_line(code, inner)]
        parts += parts_of(pieces, "") + parts_of(_cut(after, room.later()), "")
    return packed(parts, room)


def _cut(text: str, room: Room) -> list[str]:
    pieces, start = [], 0
    while start < len(text):
        end = start + max(1, (room.later() if start else room).free)
        good = (at for at in range(end, max(start, end - 20), -1) if _may_cut(text, start, at))
        end = next(good, end)
        pieces.append(text[start:end])
        start = end
    return pieces


def _may_cut(text: str, start: int, at: int) -> bool:
    """Not within an escape, nor between a character and its accents."""
    if at >= len(text):
        return True
    piece = text[start:at]
    is_escaped = (len(piece) - len(piece.rstrip("\\"))) % 2
    is_attached = unicodedata.category(text[at]).startswith("M") or _JOINER in text[at - 1 : at + 1]
    return not (is_escaped or is_attached)
