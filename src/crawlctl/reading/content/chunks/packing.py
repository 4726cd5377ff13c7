"""Joining small parts of a text into pieces of bounded length, so that an edit moves few cuts.

Filling each piece in turn would let one longer paragraph move every cut after it. Here each gap
has a rank that depends only on the text beside it, and gaps close in that order while the result
fits. So a change has effects only near itself.
"""

from collections.abc import Sequence
from heapq import nsmallest
from typing import NamedTuple, Self
from zlib import crc32


class Room(NamedTuple):
    """How long a piece may be."""

    size: int
    lead: int = 0  # of that, what is to stand before the first piece, such as a heading
    frame: int = 0  # what is to stand round each piece, such as a table's header
    margin: int = 0  # what is to stand before each line, such as a quote's mark

    def cost(self, text: str) -> int:
        return len(text) + self.margin * text.count("\n")

    @property
    def free(self) -> int:
        return self.size - self.lead - self.frame - self.margin

    def holds(self, text: str) -> bool:
        return self.cost(text) <= self.free

    def later(self) -> Self:
        """For any piece but the first."""
        return self._replace(lead=0)


class Part(NamedTuple):
    text: str
    gap: str | None  # what joins it to the part before; None if nothing may
    strength: int = 0  # of that gap: the higher, the better a place to cut


def packed(parts: Sequence[Part], room: Room) -> list[str]:
    """A part that is too long by itself stays whole."""
    # A run of joined parts is known from both its ends, and its cost is kept at its start.
    other_end = list(range(len(parts)))
    costs = [room.cost(part.text) for part in parts]
    is_joined = [False] * len(parts)
    first_free, free = room.free, room.later().free
    gaps = [index for index, part in enumerate(parts) if index and part.gap is not None]
    for index in sorted(gaps, key=lambda index: _rank(parts[index])):
        start, end = other_end[index - 1], other_end[index]
        cost = costs[start] + room.cost(parts[index].gap or "") + costs[index]
        if cost <= (free if start else first_free):
            other_end[start], other_end[end], costs[start] = end, start, cost
            is_joined[index] = True
    pieces: list[list[str]] = []
    for part, joined in zip(parts, is_joined, strict=True):
        if joined:
            pieces[-1] += part.gap or "", part.text
        else:
            pieces.append([part.text])
    return list(map("".join, pieces))


def parts_of(pieces: Sequence[str], gap: str | None, strength: int = 0) -> list[Part]:
    """The pieces of one thing. They may join its neighbours, but not each other again."""
    return [Part(piece, None if index else gap, strength) for index, piece in enumerate(pieces)]


def _rank(part: Part) -> tuple[int, list[int]]:
    """The lowest hashes of its words, which most edits leave as they are."""
    return part.strength, nsmallest(3, set(map(crc32, part.text.encode().split())))
