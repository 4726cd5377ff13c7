"""A group's Allow and Disallow lines, put to protego so that it decides as RFC 9309 does.

protego tries every wildcard rule on every URL, and a file may hold 40,000. So it is handed only
the rules that could match, a small block at a time. It gives a verdict and no line, so after a
denial it is asked about single rules.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote

from protego import Protego

from crawlctl.rules.steps import Steps
from crawlctl.rules.urls import decode_unreserved, uppercase_escapes

# A block is small, since nothing else runs while protego reads it. A longer rule is one by itself.
BLOCK_RULES = 32
BLOCK_CHARACTERS = 1000
PARSED_BLOCKS_KEPT = 256  # over all origins
MISSES_TO_FORGET = 5000  # then the blocks that are kept make way for others

_RESERVED = "/?&=:@!()+,;"  # Each means something other than its escape does.
_NOT_CANONICAL = re.compile(rf"[^\w.~{_RESERVED}-]", re.ASCII)
_WILDCARDS = re.compile(r"\*+")


class Line(NamedTuple):
    number: int
    field: str
    value: str


class _Rule(NamedTuple):
    line: Line
    pattern: str  # canonical

    @property
    def allows(self) -> bool:
        return self.line.field == "allow"


class _Block(NamedTuple):
    """Rules as text, which takes a fifth of the memory that objects would."""

    clues: tuple[str, ...]  # Of each, its longest part between wildcards, which a match must have.
    packed: str  # a line for each

    def near(self, target: str) -> list[_Rule]:
        """Those that could match."""
        places = [place for place, clue in enumerate(self.clues) if clue in target]
        if not places:
            return []
        longest = 2 * len(target)  # a wildcard before each character
        lines = self.packed.split("\n")
        return [
            _Rule(Line(int(number), field, value), pattern)
            for number, field, pattern, value in (lines[place].split(" ", 3) for place in places)
            if len(pattern) <= longest
        ]


class RuleSet(NamedTuple):
    blocks: list[_Block]  # no rule prevails over one in an earlier block

    def finding_denial(self, target: str) -> Steps[Line | None]:
        """The Disallow line that decides on this path and query, or None if it is allowed."""
        if not self.blocks or (target := canonical(target)) == "/robots.txt":
            return None
        target += "$"  # for the `$` that ends a rule to match
        for block in self.blocks:
            near = block.near(target)
            is_allowed = not near or _can_fetch(near, target)
            yield
            if not is_allowed:
                disallows = [rule for rule in near if not rule.allows]
                for rule in disallows[:-1]:
                    if not _can_fetch([rule], target):
                        return rule.line
                    yield
                return disallows[-1].line
            # It is allowed either because an Allow has matched, or because nothing has.
            allows = [rule for rule in near if rule.allows]
            if allows and _can_fetch([*allows, _DISALLOW_ALL], target):
                return None
        return None


_DISALLOW_ALL = _Rule(Line(0, "disallow", ""), "")  # shorter than any other, so it yields to all


def reading_rules(lines: Iterable[Line]) -> Steps[RuleSet]:
    # The longest rule prevails, and of two equally long the Allow.
    by_rank: defaultdict[tuple[int, bool], list[_Rule]] = defaultdict(list)
    for line in lines:
        if line.value:
            rule = _Rule(line, canonical_pattern(line.value))
            by_rank[-len(rule.pattern), not rule.allows].append(rule)
        yield
    blocks = []
    for rules in _in_blocks(rule for rank in sorted(by_rank) for rule in by_rank[rank]):
        clues = tuple(max(rule.pattern.split("*"), key=len) for rule in rules)
        packed = (f"{line.number} {line.field} {pattern} {line.value}" for line, pattern in rules)
        blocks.append(_Block(clues, "\n".join(packed)))
        yield
    return RuleSet(blocks)


def _in_blocks(rules: Iterable[_Rule]) -> Iterator[list[_Rule]]:
    block: list[_Rule] = []
    characters = 0
    for rule in rules:
        characters += len(rule.pattern)
        if block and (len(block) == BLOCK_RULES or characters > BLOCK_CHARACTERS):
            yield block
            block, characters = [], len(rule.pattern)
        block.append(rule)
    if block:
        yield block


def _can_fetch(rules: list[_Rule], target: str) -> bool:
    return _parsed_blocks.parse(rules).can_fetch(_spell(target), "*")


class _ParsedBlocks:
    """A cache that takes no more once it is full.

    What protego parses holds reference cycles. If a large file kept replacing the entries, they
    would pile up in the garbage collector's oldest generation, and take it a second to free.
    """

    def __init__(self) -> None:
        self._kept: dict[tuple[tuple[str, str], ...], Protego] = {}
        self._misses = 0

    def parse(self, rules: list[_Rule]) -> Protego:
        key = tuple([(rule.line.field, rule.pattern) for rule in rules])
        if parsed := self._kept.get(key):
            return parsed
        lines = "".join(f"{field}: {_spell(pattern)}\n" for field, pattern in key)
        parsed = Protego.parse(f"user-agent: *\n{lines}")
        self._misses += 1
        if self._misses > MISSES_TO_FORGET:
            self._kept, self._misses = {}, 0
        if len(self._kept) < PARSED_BLOCKS_KEPT and len(rules[0].pattern) <= BLOCK_CHARACTERS:
            self._kept[key] = parsed
        return parsed


_parsed_blocks = _ParsedBlocks()


def canonical_pattern(value: str) -> str:
    pattern = canonical(_WILDCARDS.sub("*", value.removesuffix("$")), also_kept="*")
    return f"{pattern}$" if value.endswith("$") else pattern


def canonical(text: str, also_kept: str = "") -> str:
    """One percent-encoding for rules and URLs. A literal `*` or `$` is escaped in it."""
    if not _NOT_CANONICAL.search(text.replace(also_kept, "")):
        return text
    text = uppercase_escapes(decode_unreserved(text))
    return quote(text, f"%{_RESERVED}{also_kept}", errors="replace")


def _spell(text: str) -> str:
    """A rule or URL for protego, three characters for each of its own: `/a*` is `/-2f-61***`.

    protego leaves such text as it is. Other text it rewrites, and so departs from the RFC: `%3F`
    equals `?` and `%E9` equals `%E8`, a `?` or `&` counts as three towards the longest rule,
    `/a$` also matches `/a$b`, and `Allow: /index.html` also allows `/`.
    """
    return f"/-{text.encode().hex('-')}".replace("-2a", "***")
