"""robots.txt, as RFC 9309 reads it, with the slips that site owners commonly make.

This module decodes the file and picks out the group that addresses us. protego reads that group's
Crawl-delay, and decides on its Allow and Disallow lines in `robots_rules`. It is not handed the
whole file because it chooses groups otherwise than the RFC: to it `crawl` addresses `crawlctl`
and `crawlctl/1.0` does not, and any line between two User-agent lines parts them.
"""

import codecs
import io
import re
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from protego import Protego

from crawlctl.rules.robots_rules import Line, RuleSet, reading_rules
from crawlctl.rules.robots_signals import packed_signals
from crawlctl.rules.steps import Steps, without_pause
from crawlctl.rules.urls import target_of

MAX_ROBOTS_BYTES = 500 * 1024
MAX_CRAWL_DELAY = 60.0
MAX_CRAWL_DELAY_LINES = 100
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
    **dict.fromkeys(("content-signal", "content-signals", "content-usage"), "signal"),
}
# A known field and its value. The colon may be missing, if a single word follows.
_RECORD = re.compile(
    rf"({'|'.join(_FIELDS)})(?:[ \t]*:|[ \t]+(?=\S+\Z))(.*)", re.IGNORECASE | re.ASCII
)
_TOKEN = re.compile(r"[\w.-]+")
_AGENT = re.compile(r"\*(?!\S)|[\w.-]+")
_BAD_BYTE = re.compile("[\x00\udc80-\udcff]")  # NUL, or a byte that surrogateescape has kept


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


class Group(NamedTuple):
    """What one robots.txt asks of one crawler."""

    rules: RuleSet
    crawl_delay: float | None
    sitemaps: list[str]
    ai_signals: str  # see robots_signals.py

    def finding_denial(self, url: str) -> Steps[str | None]:
        """The line that forbids this resolved URL, or None if it is allowed."""
        line = yield from self.rules.finding_denial(target_of(url))
        if line is None:
            return None
        shown = "".join(filter(str.isprintable, line.value[:MAX_QUOTED_RULE]))
        return f"line {line.number}: Disallow: {shown}"


class Robots:
    """A group, for a caller that has nothing else to do while it is read or asked."""

    def __init__(self, text: str, user_agent: str) -> None:
        self._group = without_pause(reading_group(text, user_agent))
        self.crawl_delay = self._group.crawl_delay
        self.sitemaps = self._group.sitemaps

    def denial(self, url: str) -> str | None:
        return without_pause(self._group.finding_denial(url))


def reading_group(text: str, user_agent: str) -> Steps[Group]:
    lines = yield from _reading_lines(text)
    token = product_token(user_agent)
    # RFC 9309 does not know signals, so they have no say in which rules are ours.
    ours = yield from _picking_lines_for(token, [line for line in lines if line.field != "signal"])
    rules = yield from reading_rules(line for line in ours if line.field != "crawl-delay")
    delay = _longest_delay(_values("crawl-delay", ours))
    signals = yield from _picking_signals_for(token, lines)
    return Group(rules, delay, _values("sitemap", lines)[:MAX_SITEMAPS], packed_signals(signals))


def _reading_lines(text: str) -> Steps[list[Line]]:
    """The lines that mean something."""
    lines = []
    for number, line in enumerate(io.StringIO(text.removeprefix("\ufeff"), newline=None), start=1):
        if record := _RECORD.match(line.partition("#")[0].strip()):
            lines.append(Line(number, _FIELDS[record[1].lower()], record[2].strip()))
        yield
    return lines


def _picking_lines_for(token: str, lines: list[Line]) -> Steps[list[Line]]:
    """The rules and delays of the groups that name `token`, merged, or else of those for `*`."""
    groups: dict[str, list[Line]] = {}
    addressed: dict[str, list[Line]] = {}
    after_rule = False
    for line in lines:
        if line.field == "user-agent":
            if after_rule:
                addressed, after_rule = {}, False
            for agent in _agents(line.value) & {token, "*"}:
                addressed[agent] = groups.setdefault(agent, [])
        elif line.field != "sitemap":
            after_rule = after_rule or line.field != "crawl-delay"
            for group in addressed.values():
                group.append(line)
        yield
    return groups.get(token, groups.get("*", []))


def _picking_signals_for(token: str, lines: list[Line]) -> Steps[list[str]]:
    """Those of our group, and any that stand before the first group, which are meant for all."""
    if not any(line.field == "signal" for line in lines):
        return []
    for_all = list(takewhile(lambda line: line.field != "user-agent", lines))
    ours = yield from _picking_lines_for(token, lines)
    return _values("signal", for_all + ours)


def _agents(value: str) -> set[str]:
    """The tokens on a User-agent line, less any version."""
    names = (_AGENT.match(name.strip()) for name in value.lower().split(","))
    return {name[0] for name in names if name}


def _values(field: str, lines: list[Line]) -> list[str]:
    """The values that these lines give a field, each once."""
    return list(dict.fromkeys(line.value for line in lines if line.field == field and line.value))


def _longest_delay(values: list[str]) -> float | None:
    """protego keeps the last delay of a group and we want the longest, so it reads each alone."""
    delays = (
        Protego.parse(f"User-agent: *\nCrawl-delay: {value}").crawl_delay("*")
        for value in values[:MAX_CRAWL_DELAY_LINES]
        if value.isprintable()  # protego also ends a line at a form feed and the like
    )
    return max((delay for delay in delays if delay is not None), default=None)
