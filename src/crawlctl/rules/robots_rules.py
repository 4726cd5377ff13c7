"""A group's Allow and Disallow lines, put to protego so that it decides as RFC 9309 does.

protego tries every wildcard rule on every URL, and a file may hold 40,000. So it is handed only
the rules that could match, a block at a time; nearly every real file is one block. It gives a
verdict and no line, so after a denial it is asked about single rules.
"""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple
from urllib.parse import quote

from protego import Protego

from crawlctl.rules.urls import decode_unreserved, uppercase_escapes

BLOCK_RULES = 256
# Rules of up to this many characters in all are quick to parse, and small enough to cache.
SHORT_TEXT = 1000

_RESERVED = "/?&=:@!()+,;"  # Each means something other than its escape does.
_NOT_CANONICAL = re.compile(rf"[^\w.~{_RESERVED}-]", re.ASCII)
_WILDCARDS = re.compile(r"\*+")


class Line(NamedTuple):
    number: int
    field: str
    value: str


class _Rule(NamedTuple):
    line: Line
    allows: bool
    length: int
    clue: str  # Its longest part between wildcards. A URL that lacks it cannot match.
    text: str  # The line as protego gets it.


class RuleSet:
    def __init__(self, lines: Iterable[Line]) -> None:
        rules = [_rule(line) for line in lines if line.value]
        # The longest rule prevails, and of two equally long the Allow. In this order, no rule
        # prevails over one in an earlier block.
        rules.sort(key=lambda rule: (-rule.length, not rule.allows))
        starts = range(0, len(rules), BLOCK_RULES)
        self._blocks = [_Block(rules[start : start + BLOCK_RULES]) for start in starts]

    def denying_line(self, target: str) -> Line | None:
        """The Disallow line that decides on this path and query, or None if it is allowed."""
        if not self._blocks or (target := _canonical(target)) == "/robots.txt":
            return None
        target += "$"  # for the `$` that ends a rule to match
        for index, block in enumerate(self._blocks):
            if line := block.denying_line(target):
                overruled = any(earlier.has_allow_for(target) for earlier in self._blocks[:index])
                return None if overruled else line
        return None


class _Block:
    def __init__(self, rules: list[_Rule]) -> None:
        self._rules = rules

    def denying_line(self, target: str) -> Line | None:
        longest = 2 * len(target)  # a wildcard before each character
        near = [rule for rule in self._rules if rule.clue in target and rule.length <= longest]
        disallows = [rule for rule in near if not rule.allows]
        if not disallows:
            return None
        spelt, text = _spell(target), "".join([rule.text for rule in near])
        protego = _parse_short(text) if len(text) <= SHORT_TEXT else self._whole
        if protego.can_fetch(spelt, "*"):
            return None
        for rule in disallows[:-1]:
            parse = _parse_short if len(rule.text) <= SHORT_TEXT else _parse
            if not parse(rule.text).can_fetch(spelt, "*"):
                return rule.line
        return disallows[-1].line

    def has_allow_for(self, target: str) -> bool:
        is_near = any(rule.allows and rule.clue in target for rule in self._rules)
        return is_near and self._allow_list.can_fetch(_spell(target), "*")

    @cached_property
    def _whole(self) -> Protego:
        return _parse("".join(rule.text for rule in self._rules))

    @cached_property
    def _allow_list(self) -> Protego:
        """Denies all that no Allow of this block matches."""
        return _parse("disallow: /\n" + "".join(rule.text for rule in self._rules if rule.allows))


def _parse(rules: str) -> Protego:
    return Protego.parse(f"user-agent: *\n{rules}")


_parse_short = lru_cache(maxsize=512)(_parse)


def _rule(line: Line) -> _Rule:
    pattern = _canonical(_WILDCARDS.sub("*", line.value.removesuffix("$")), also_kept="*")
    if line.value.endswith("$"):
        pattern += "$"
    clue = max(pattern.split("*"), key=len)
    text = f"{line.field}: {_spell(pattern)}\n"
    return _Rule(line, line.field == "allow", len(pattern), clue, text)


def _canonical(text: str, also_kept: str = "") -> str:
    """One percent-encoding for rules and URLs. A literal `*` or `$` is escaped in it."""
    if not _NOT_CANONICAL.search(text.replace(also_kept, "")):
        return text
    text = uppercase_escapes(decode_unreserved(text))
    return quote(text, f"%{_RESERVED}{also_kept}", errors="replace")


def _spell(canonical: str) -> str:
    """A rule or URL for protego, three characters for each of its own: `/a*` is `/-2f-61***`.

    protego leaves such text as it is. Other text it rewrites, and so departs from the RFC: `%3F`
    equals `?` and `%E9` equals `%E8`, a `?` or `&` counts as three towards the longest rule,
    `/a$` also matches `/a$b`, and `Allow: /index.html` also allows `/`.
    """
    return f"/-{canonical.encode().hex('-')}".replace("-2a", "***")
