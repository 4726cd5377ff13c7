"""robots.txt, as RFC 9309 reads it, with the slips that site owners commonly make."""

import codecs
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from crawlctl.rules.urls import decode_unreserved, target_of, uppercase_escapes

MAX_ROBOTS_BYTES = 500 * 1024
MAX_CRAWL_DELAY = 60.0
MAX_SITEMAPS = 1000
MAX_QUOTED_RULE = 200

_FIELDS = {
    "allow": "allow",
    **dict.fromkeys(("user-agent", "useragent", "user agent"), "user-agent"),
    **dict.fromkeys(
        ("disallow", "dissallow", "dissalow", "disalow", "diasllow", "disallaw"), "disallow"
    ),
    **dict.fromkeys(("crawl-delay", "crawldelay", "crawl delay"), "crawl-delay"),
    **dict.fromkeys(("sitemap", "site-map"), "sitemap"),
}
# The colon may be missing, if a single word follows.
_RECORD = re.compile(
    rf"({'|'.join(_FIELDS)})(?:[ \t]*:|[ \t]+(?=\S+\Z))(.*)", re.IGNORECASE | re.ASCII
)
_LINE_BREAK = re.compile(r"\r\n?|\n")
_TOKEN = re.compile(r"[\w.-]+")
_BAD_BYTE = re.compile("[\x00\udc80-\udcff]")
_NOT_CANONICAL = re.compile(r"[^A-Za-z0-9._~/?&=:@!()+,;-]")


def decode_robots(body: bytes) -> str:
    """The text of a robots.txt, up to the last whole line within the limit."""
    head = body[:MAX_ROBOTS_BYTES]
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = head.decode("utf-16", "replace")
    elif head[:8].count(0) == 4:
        text = head.decode("utf-16-le" if head[0] else "utf-16-be", "replace")
    else:
        # Some editors leave only the start of a byte order mark.
        text = re.sub(rb"\A\xef(?:\xbb\xbf?)?", b"", head).decode("utf-8", "surrogateescape")
    if len(body) > MAX_ROBOTS_BYTES:
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
    # A byte that is not UTF-8 becomes the escape by which a URL would name it.
    return _BAD_BYTE.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)


@lru_cache(maxsize=64)
def product_token(user_agent: str) -> str:
    """The lower-case name by which sites address the crawler that sends this User-Agent."""
    agent = user_agent.lower()
    if agent.startswith("mozilla/"):
        words = _TOKEN.findall(re.sub(r"\+?https?://\S+|\S+@\S+", "", agent))
        if "compatible" in words[:-1]:
            return str(words[words.index("compatible") + 1])
        for word in words:
            if "bot" in word or "crawl" in word or "spider" in word:
                return str(word)
    first = _TOKEN.search(agent)
    return first[0] if first else ""


class _Rule(NamedTuple):
    parts: list[str]  # What lies between the wildcards.
    anchored: bool
    clue: str  # The longest part: a quick way to rule most URLs out.
    length: int
    denial: str | None

    def matches(self, target: str) -> bool:
        """Each part is taken at its first place, so nothing is ever tried twice."""
        first, *rest = self.parts
        if not target.startswith(first):
            return False
        position = len(first)
        if not rest:
            return not self.anchored or position == len(target)
        for part in rest:
            position = target.find(part, position)
            if position < 0:
                return False
            position += len(part)
        return not self.anchored or target.endswith(rest[-1])


@dataclass
class _Group:
    """All that the file says to one agent."""

    rules: list[_Rule] = field(default_factory=list)
    delays: list[float] = field(default_factory=list)


class Robots:
    """What one robots.txt asks of one crawler."""

    def __init__(self, text: str, user_agent: str) -> None:
        records = list(_records(text))
        group = _group_for(product_token(user_agent), records)
        # The longest rule decides, and of two equally long ones the Allow.
        self._rules = sorted(group.rules, key=lambda rule: (-rule.length, bool(rule.denial)))
        self.crawl_delay: float | None = max(group.delays, default=None)
        sitemaps = dict.fromkeys(value for _, name, value in records if name == "sitemap" and value)
        self.sitemaps: list[str] = list(sitemaps)[:MAX_SITEMAPS]

    def denial(self, url: str) -> str | None:
        """The line that forbids this resolved URL, or None if it is allowed."""
        if not self._rules:
            return None
        target = _canonical(target_of(url))
        if target == "/robots.txt":
            return None
        for rule in self._rules:
            if rule.clue in target and rule.matches(target):
                return rule.denial
        return None


def _records(text: str) -> Iterator[tuple[int, str, str]]:
    """Line number, field and value of each line that means something."""
    for number, line in enumerate(_LINE_BREAK.split(text.removeprefix("\ufeff")), start=1):
        if record := _RECORD.match(line.partition("#")[0].strip()):
            yield number, _FIELDS[record[1].lower()], record[2].strip()


def _group_for(token: str, records: list[tuple[int, str, str]]) -> _Group:
    """The groups that name `token`, merged, or else those for `*`."""
    groups: dict[str, _Group] = {}
    addressed: dict[str, _Group] = {}
    after_rule = False
    for number, name, value in records:
        if name == "user-agent":
            if after_rule:
                addressed, after_rule = {}, False
            for agent in _agents(value) & {token, "*"}:
                addressed[agent] = groups.setdefault(agent, _Group())
        elif name in ("allow", "disallow"):
            after_rule = True
            for group in addressed.values() if value else ():
                group.rules.append(_rule(number, name, value))
        elif name == "crawl-delay" and (delay := _seconds(value)) is not None:
            for group in addressed.values():
                group.delays.append(delay)
    return groups.get(token) or groups.get("*") or _Group()


def _agents(value: str) -> set[str]:
    """The tokens on a User-agent line, less any version."""
    names = (re.match(r"\*(?!\S)|[\w.-]+", name.strip()) for name in value.lower().split(","))
    return {name[0] for name in names if name}


def _rule(number: int, name: str, pattern: str) -> _Rule:
    anchored = pattern.endswith("$")
    parts = [_canonical(part) for part in re.split(r"\*+", pattern.removesuffix("$"))]
    shown = "".join(filter(str.isprintable, pattern[:MAX_QUOTED_RULE]))
    return _Rule(
        parts=parts,
        anchored=anchored,
        clue=max(parts, key=len),
        length=len("*".join(parts)) + anchored,
        denial=f"line {number}: Disallow: {shown}" if name == "disallow" else None,
    )


def _canonical(text: str) -> str:
    """One percent-encoding for rules and URLs. A literal `*` or `$` is escaped in it."""
    if not _NOT_CANONICAL.search(text):
        return text
    return uppercase_escapes(decode_unreserved(quote(text, "%/?&=:@!()+,;", errors="replace")))


def _seconds(value: str) -> float | None:
    try:
        seconds = float(value)
    except ValueError:
        return None
    return seconds if math.isfinite(seconds) and seconds >= 0 else None
