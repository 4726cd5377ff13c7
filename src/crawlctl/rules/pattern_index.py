"""Picking, from many wildcard patterns, the few that could match a text."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import ahocorasick

_EDGE = "\0"  # stands for the start or end of a text


class PatternIndex:
    """Each pattern is filed under one of its literal parts, which any match must contain.

    One pass over a text finds all such parts in it, however many patterns there are.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        """`*` is the wildcard, and a pattern is to match a whole text."""
        parts = [list(filter(None, f"{_EDGE}{p}{_EDGE}".split("*"))) for p in patterns]
        uses = Counter(part for own in parts for part in own)
        filed: defaultdict[str, list[int]] = defaultdict(list)
        for number, own in enumerate(parts):
            # A part that few patterns share leaves the fewest to try.
            filed[min(own, key=lambda part: (part == _EDGE, uses[part], -len(part)))].append(number)
        self._filed = filed
        self._automaton = ahocorasick.Automaton()
        for part in filed:
            self._automaton.add_word(part, part)
        self._automaton.make_automaton()

    def candidates(self, text: str) -> list[int]:
        """The numbers of the patterns that could match, in rising order."""
        if not self._filed:
            return []
        found = {part for _, part in self._automaton.iter(f"{_EDGE}{text}{_EDGE}")}
        return sorted([number for part in found for number in self._filed[part]]) if found else []
