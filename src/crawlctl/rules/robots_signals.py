"""What a site's two files say of AI use, path by path: robots.txt and TDMRep's tdmrep.json."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from crawlctl.rules.ai_use import Preferences, stated_preferences, tdm_preferences
from crawlctl.rules.robots_rules import canonical, canonical_pattern
from crawlctl.rules.urls import target_of

TDMREP_PATH = "/.well-known/tdmrep.json"
MAX_TDMREP_BYTES = 500 * 1024
MAX_TDMREP_RULES = 1000
MAX_SIGNAL_CHARACTERS = 16_000  # of one robots.txt

_PATH_AND_REST = re.compile(r"([/*]\S*+)?(.*)", re.DOTALL)


class PathRule(NamedTuple):
    pattern: str  # canonical, with robots.txt's `*` and `$`
    preferences: Preferences

    def matches(self, target: str) -> bool:
        """`target` ends in `$`. Taking each part where it first occurs needs no backtracking."""
        first, *others = self.pattern.split("*")
        if not target.startswith(first):
            return False
        position = len(first)
        for part in others:
            if (position := target.find(part, position)) < 0:
                return False
            position += len(part)
        return True


def packed_signals(values: Iterable[str]) -> str:
    """The values of signal lines as they are stored. Past the limit, the longest are left out."""
    packed = "\n".join(sorted(values, key=len))
    if len(packed) <= MAX_SIGNAL_CHARACTERS:
        return packed
    return packed[: MAX_SIGNAL_CHARACTERS + 1].rpartition("\n")[0]


def robots_path_rules(packed: str) -> list[PathRule]:
    """In the order of their precedence: the longest path first, and there the refusals."""
    rules = []
    for line in packed.split("\n"):
        parts = _PATH_AND_REST.match(line)
        assert parts
        pattern = canonical_pattern(parts[1] or "/")
        for use, is_allowed in stated_preferences(parts[2]).items():
            rules.append(PathRule(pattern, {use: is_allowed}))
    return sorted(rules, key=lambda rule: (-len(rule.pattern), *rule.preferences.values()))


def tdmrep_path_rules(body: bytes) -> list[PathRule]:
    """In the file's order, which is their precedence. Raises ValueError if it is no such file."""
    if len(body) > MAX_TDMREP_BYTES:
        raise ValueError(f"it is larger than {MAX_TDMREP_BYTES // 1024} KiB")
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    rules = []
    for rule in parsed if isinstance(parsed, list) else [parsed]:
        if isinstance(rule, dict) and isinstance(location := rule.get("location"), str):
            value = rule.get("tdm-reservation")
            preferences = tdm_preferences([str(int(value) if isinstance(value, bool) else value)])
            path = location if location.startswith(("/", "*")) else f"/{location}"
            rules.append(PathRule(canonical_pattern(path), preferences))
    if parsed != [] and not rules:
        raise ValueError("it has no rule with a location")
    if len(rules) > MAX_TDMREP_RULES:
        raise ValueError(f"it has more than {MAX_TDMREP_RULES:,} rules")
    return rules


def preferences_at(rules: list[PathRule], url: str) -> Preferences:
    """For each use, the first rule decides that matches the URL and speaks of that use."""
    said: Preferences = {}
    if rules:
        target = f"{canonical(target_of(url))}$"
        for rule in rules:
            if rule.matches(target):
                said = rule.preferences | said
    return said
