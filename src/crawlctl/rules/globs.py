"""The globs of --include and --exclude."""

from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import unquote

from crawlctl.rules.fragments import route_target
from crawlctl.rules.pattern_index import PatternIndex
from crawlctl.rules.urls import route_of, target_of


class Globs:
    """A glob matches the whole path and query, escaped or not. `*` is the only wildcard.

    Of `/app#/a`, it may match `/app#/a`, the `/app` that is requested, or the route's own `/a`.
    """

    def __init__(self, globs: Sequence[str]) -> None:
        self._globs = globs
        self._index = PatternIndex(globs)

    def first_match(self, url: str) -> str | None:
        """The first of the globs that matches. Takes time linear in the URL's length."""
        target = target_of(url)
        first = self._first_match(target)
        if "#" in url and (route := route_of(url)):
            first = min(first, *map(self._first_match, (target + route, route_target(url))))
        return self._globs[first] if first < len(self._globs) else None

    def _first_match(self, target: str) -> int:
        first = self._first_exact_match(target)
        return min(first, self._first_exact_match(unquote(target))) if "%" in target else first

    def _first_exact_match(self, text: str) -> int:
        for number in self._index.candidates(text):
            if matches(self._globs[number], text):
                return number
        return len(self._globs)


@lru_cache(maxsize=64)
def globs_of(option: tuple[str, ...]) -> Globs:
    """Built once, although each batch reads the crawl's options anew."""
    return Globs(option)


def matches(glob: str, text: str) -> bool:
    first, *rest = glob.split("*")
    if not rest:
        return text == first
    if not text.startswith(first):
        return False
    position = len(first)
    for part in rest[:-1]:
        if (found := text.find(part, position)) < 0:
            return False
        position = found + len(part)
    return text.endswith(rest[-1], position)
