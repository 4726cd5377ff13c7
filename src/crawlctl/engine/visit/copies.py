"""Telling that one page answers at every path, so that its relative links lead on without end.

A link that leads deeper hands its URL the fingerprint of its page, after those that the page was
handed itself. A page that finds its own fingerprint there often enough is one of endless copies.
Pages that are alike side by side, as a manual's versions are, never meet in one lineage.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from zlib import crc32

from crawlctl.reading.audit.facts import OPENING
from crawlctl.reading.links import FollowedLink, Link
from crawlctl.reading.markup import visible_text

FINGERPRINT_BYTES = 4
GENERATIONS = 16  # that a lineage holds
MANY_LINKS = 5  # with more that lead deeper, each generation is so large that one fewer is crawled
TAGS_COMPARED = 60
WORDS_COMPARED = 100

# What differs between copies: the page's own path, a time, a duration, a token.
_VARYING = re.compile(r"/|%2[Ff]|[0-9][:.][0-9]|(?=[a-fA-F]{0,6}[0-9])[0-9a-fA-F]{7}")
_COUNTER = re.compile(r"(?<![0-9])[0-9]++(?= ?(?:m?s|sec|seconds|queries|visit(?:or)?s|views)\b)")
_RELATIVE = re.compile(r"(?:\./)?((?:\.\./)*+)([^/:?#]++/[^?#]*+)")


class Lineage:
    """That of one page's links."""

    def __init__(
        self,
        inherited: bytes | None,
        opening: str | None,
        links: Sequence[Link | FollowedLink],
        max_repeats: int,
    ) -> None:
        self._inherited = inherited
        self._opening = opening if max_repeats else None
        self._links = links
        self._max_repeats = max_repeats

    def of(self, href: str) -> tuple[bytes | None, bool]:
        """What a link hands on, and whether it only leads to more copies."""
        if self._opening is None or not _leads_deeper(href):
            return self._inherited, False
        return self._deeper

    @cached_property
    def _deeper(self) -> tuple[bytes, bool]:
        hrefs = sorted({link.href for link in self._links if _leads_deeper(link.href)})
        own, above = _fingerprint(self._opening or "", hrefs), self._inherited or b""
        places = range(0, len(above), FINGERPRINT_BYTES)
        copies = sum(above.startswith(own, place) for place in places)
        allowed = max(1, self._max_repeats - (len(hrefs) > MANY_LINKS))
        return (above + own)[-GENERATIONS * FINGERPRINT_BYTES :], copies >= allowed


def _leads_deeper(href: str) -> bool:
    match = _RELATIVE.match(href)
    return match is not None and match[2].count("/") > match[1].count("/")


def _fingerprint(opening: str, hrefs: list[str]) -> bytes:
    # Where a page was cut depends on what varies, so it is cut again by tags and by words.
    tags, words = (TAGS_COMPARED, WORDS_COMPARED) if len(opening) >= OPENING else (None, None)
    text = visible_text(" <".join(opening.split("<")[:tags]))
    constant = [word for word in _COUNTER.sub("", text).split() if not _VARYING.search(word)][
        :words
    ]
    return crc32(" ".join([*constant, *hrefs]).encode(errors="replace")).to_bytes(FINGERPRINT_BYTES)
