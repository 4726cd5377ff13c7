"""A MinHash of a sample of a page's text, by which pages that are nearly alike are found.

Sketches are stored, so a change here must leave old ones comparable with each other.
"""

import struct
from bisect import bisect
from itertools import repeat
from operator import eq
from zlib import crc32

from crawlctl.reading.markup import visible_text

WINDOW = 400  # characters of text; a longer page gives three of these
MIN_PIECES = 12  # with fewer, it has too little text to be compared
SLOTS = 32  # of two bytes, which are followed by four for the page's length
BANDS = 8
MIN_ALIKE = 0.75  # the share of equal slots; one changed word in twenty leaves about so many
MAX_LENGTH_RATIO = 1.15

_MARKUP_READ = (500, 2000)  # characters for a window: at first, and if that gives little text
_BAND_BYTES = 2 * SLOTS // BANDS
_PACKED = struct.Struct(f"<{SLOTS}HI")
_HASHES = struct.Struct(f"<{SLOTS}I")
_EDGES = [(slot + 1) * 2**32 // SLOTS for slot in range(SLOTS)]
# Text is cut at these bytes, about one in fifteen in any script. Unlike runs of words, such pieces
# are found without a loop in Python, and they too stay the same where the text round them changes.
_CUTS = b"\n.gpy7" + bytes(range(0x85, 0xC0, 8))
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
    pieces = sample.encode(errors="replace").translate(_TO_CUTS).split(b"\0")
    hashes = sorted(set(map(crc32, pieces)))
    if len(hashes) < MIN_PIECES:
        return None
    # Each slot has the highest hash below its edge, so one sort serves for all of them.
    shifted = [hashes[-1], *hashes]
    highest = map(shifted.__getitem__, map(bisect, repeat(hashes), _EDGES))
    return _HASHES.pack(*highest)[::2] + length.to_bytes(4, "little")


def band_of(sketch: bytes, number: int) -> bytes:
    """Sketches that are alike very likely have one of their BANDS in common."""
    return sketch[number * _BAND_BYTES : (number + 1) * _BAND_BYTES]


def are_alike(one: bytes, other: bytes) -> bool:
    (*slots, length), (*other_slots, other_length) = _PACKED.unpack(one), _PACKED.unpack(other)
    if max(length, other_length) > MAX_LENGTH_RATIO * min(length, other_length):
        return False
    return sum(map(eq, slots, other_slots)) >= MIN_ALIKE * SLOTS
