"""The hashes of the pieces of a sample of a page's text, by which near-duplicates are found.

Every page is sketched as it is crawled, so all that can wait is left to the report. Sketches are
stored: a change here must leave old ones comparable with each other.
"""

import struct
from bisect import bisect
from itertools import repeat
from zlib import crc32

from crawlctl.reading.markup import visible_text

WINDOW = 240  # characters of text; a longer page gives three of these
MIN_PIECES = 12  # with fewer, it has too little text to be compared
MIN_SHARED = 0.7  # of two samples' pieces; one changed word in twenty leaves about so many
MAX_LENGTH_RATIO = 1.15
BANDS = 6

_MARKUP_READ = (320, 1200)  # characters for a window: at first, and if that gives little text
_LENGTH_BYTES = 4  # a sketch is the page's length, and then two bytes for each piece
_BAND_SLOTS = 3
_SLOTS = BANDS * _BAND_SLOTS
_EDGES = [(slot + 1) * 2**16 // _SLOTS for slot in range(_SLOTS)]
_SIGNATURE = struct.Struct(f"{_SLOTS}H")
# Text is cut at these bytes, about one in fifteen in any script. Unlike runs of words, such pieces
# are found without a loop in Python, and they too stay the same where the text round them changes.
_CUTS = b"\n.py7" + bytes(range(0x85, 0xC0, 8))
_TO_CUTS = bytes.maketrans(_CUTS, bytes(len(_CUTS)))


def sample_of(text: str, start: int, end: int) -> str:
    """The visible text of that part of a page, or of its start, middle and end."""
    if end - start <= 3 * _MARKUP_READ[0]:
        return visible_text(text[start:end])
    middle = (start + end) // 2
    for size in _MARKUP_READ:
        first = visible_text(text[start : min(start + size, middle)])
        second = _text_within(text[middle : min(middle + size, end)])
        third = _text_within(text[max(end - size, middle) : end])
        if len(first) + len(second) + len(third) >= 2 * WINDOW:
            break
    return f"{first[:WINDOW]}\n{second[:WINDOW]}\n{third[-WINDOW:]}"


def _text_within(markup: str) -> str:
    """It may begin in the middle of a tag."""
    before, closed, rest = markup.partition(">")
    return visible_text(rest if closed and "<" not in before else markup)


def sketch_of(sample: str, length: int) -> bytes | None:
    pieces = set(sample.encode(errors="replace").translate(_TO_CUTS).split(b"\0"))
    if len(pieces) < MIN_PIECES:
        return None
    hashes = struct.pack(f"<{len(pieces)}I", *map(crc32, pieces))
    return length.to_bytes(_LENGTH_BYTES) + hashes[::2]


def signature_of(sketch: bytes) -> bytes:
    """A MinHash. Each slot has the highest hash below its edge, so one sort serves them all."""
    hashes = sorted(_hashes(sketch))
    shifted = [hashes[-1], *hashes]
    return _SIGNATURE.pack(*map(shifted.__getitem__, map(bisect, repeat(hashes), _EDGES)))


def band_of(number: int) -> slice:
    """The signatures of sketches that are alike very likely agree in one of their BANDS."""
    return slice(2 * _BAND_SLOTS * number, 2 * _BAND_SLOTS * (number + 1))


def are_alike(one: bytes, other: bytes) -> bool:
    shorter, longer = sorted(int.from_bytes(each[:_LENGTH_BYTES]) for each in (one, other))
    if longer > MAX_LENGTH_RATIO * shorter:
        return False
    first, second = set(_hashes(one)), set(_hashes(other))
    return len(first & second) >= MIN_SHARED * len(first | second)


def _hashes(sketch: bytes) -> memoryview:
    return memoryview(sketch)[_LENGTH_BYTES:].cast("H")
