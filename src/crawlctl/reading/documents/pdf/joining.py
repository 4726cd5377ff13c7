"""Lines into running text: what becomes of each line's end."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from crawlctl.reading.documents.characters import UNSPACED
from crawlctl.reading.documents.pdf.lines import Line, Span, append

HYPHENS = "-\u2010\xad"

_WORD = re.compile(r"[^\W\d_]+")
_COMPOUND = re.compile(r"(?<![^\W\d_])(?=([^\W\d_]++-[^\W\d_]++))")
_LAST = re.compile(r"(?<![^\W\d_])[^\W\d_]++(?=.$)")
_ADDRESS_CUT = re.compile(r"(?:https?:|://\S*[/=?&#_~-])$")
# A hyphen after these is nearly always the author's.
_KEPT_AFTER = frozenset(("self", "well", "non", "third", "cross", "half", "high", "low", "long"))
_CONJUNCTIONS = frozenset(("and", "or", "und", "oder"))  # as in "pre- and post-processing"


class Joiner:
    """It learns from the whole document how its words are spelt."""

    def __init__(self, lines: Sequence[Line]) -> None:
        text = "\n".join(line.text for line in lines).lower()
        self._compounds = Counter(_COMPOUND.findall(text))
        self._words = Counter(match[0] for match in _WORD.finditer(text))
        cuts = list(_cuts(lines))
        self._words.subtract(half for cut in cuts for half in cut)
        # Word processors and browsers seldom hyphenate: they break only at the author's hyphens.
        verdicts = Counter(self._is_spelt_with_hyphen(*cut) for cut in cuts)
        self._hyphenates = verdicts[False] * 4 >= verdicts[True]

    def joined(self, lines: Sequence[Line]) -> list[Span]:
        spans = list(lines[0].spans)
        for before, line in pairwise(lines):
            space = self._between(before, line)
            if space is None:
                spans[-1] = spans[-1]._replace(text=spans[-1].text[:-1])
            append(spans, line.spans[0], space or "")
            spans += line.spans[1:]
        return spans

    def _between(self, before: Line, line: Line) -> str | None:
        """None if the hyphen at the line's end goes too."""
        end, last = before.text[-1], before.text.rpartition(" ")[2]
        if end == "\xad":
            return None
        if _ADDRESS_CUT.search(last) and (end == "-" or _goes_on_as_address(before, line)):
            return ""
        if end in HYPHENS and len(last) > 1:
            return self._at_hyphen(before, line)
        if before.spans[-1].tag == line.spans[0].tag == "code" and end in "._" and len(last) > 1:
            return ""
        is_unspaced = UNSPACED.match(end) and UNSPACED.match(line.text)
        return "" if is_unspaced or (end in "—\u2013/" and len(last) > 1) else " "

    def _at_hyphen(self, before: Line, line: Line) -> str | None:
        head, tail = _LAST.search(before.text), _WORD.match(line.text)
        if not (head and tail):
            return ""
        first, second = head[0].lower(), tail[0].lower()
        if (verdict := self._is_spelt_with_hyphen(first, second)) is not None:
            return "" if verdict else None
        if second in _CONJUNCTIONS and line.text[tail.end() : tail.end() + 1] == " ":
            return " "
        is_kept = (
            not self._hyphenates
            or before.spans[-1].tag == "code"
            or first in _KEPT_AFTER
            or len(first) == 1
            or tail[0][0].isupper() != head[0].isupper()
            or "-" in (before.text[head.start() - 1], line.text[tail.end() : tail.end() + 1])
            or all(len(half) > 3 and self._words[half] > 0 for half in (first, second))
        )
        return "" if is_kept else None

    def _is_spelt_with_hyphen(self, first: str, second: str) -> bool | None:
        """None if the word is nowhere else."""
        with_hyphen, without = self._compounds[f"{first}-{second}"], self._words[first + second]
        return with_hyphen > without if with_hyphen or without > 0 else None


def _cuts(lines: Sequence[Line]) -> Iterable[tuple[str, str]]:
    for before, line in pairwise(lines):
        if before.text[-1] in HYPHENS:
            head, tail = _LAST.search(before.text), _WORD.match(line.text)
            if head and tail:
                yield head[0].lower(), tail[0].lower()


def _goes_on_as_address(before: Line, line: Line) -> bool:
    if href := before.spans[-1].href:
        return href == line.spans[0].href
    return any(char in "/._-=" for char in line.text.partition(" ")[0].rstrip(".,"))
