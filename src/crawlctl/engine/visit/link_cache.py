"""Links that were resolved before. A site's pages repeat most of each other's."""

import re
import sys
from dataclasses import dataclass

from crawlctl.rules.urls import Identity, origin_of, resolve

MAX_LINKS = 60_000  # then all are forgotten
MAX_LINK_LENGTH = 400

# Links that lead to the same URL from any page of an origin, and from any page of a folder.
_SAME_IN_ORIGIN = re.compile(r"/[^/\\\s]|https?://[^/\\]")
_SAME_IN_FOLDER = re.compile(r"[\w.][^:/]*(?:/|\Z)")
# A path in which the URL parser would change nothing, such as `docs/a.html`: no dot segment, escape
# or query. Joining it by hand is several times as quick.
_PLAIN_PATH = re.compile(r"/?(?:[\w-][\w.-]*+/?)++", re.ASCII)


@dataclass(slots=True)
class Resolved:
    url: str  # normal
    key: bytes
    seen_at_depth: int = sys.maxsize  # admission's note, which saves it a look-up in a large table


class LinkCache:
    """Links are looked up without their fragment."""

    def __init__(self, identity: Identity) -> None:
        self.of_origin: dict[str, Resolved] = {}
        self.of_folder: dict[str, Resolved] = {}
        self._identity = identity
        self._of_page: dict[str, Resolved | None] = {}
        self._tables: dict[tuple[str, str], dict[str, Resolved]] = {}
        self._size = 0
        self._base = self._origin = self._folder = self._encoding = ""

    def turn_to(self, base: str, encoding: str) -> None:
        """Make the tables those of a page."""
        if self._size > MAX_LINKS:
            self._tables, self._size = {}, 0
        self._base, self._encoding, self._of_page = base, encoding, {}
        self._origin = origin_of(base)
        self._folder = base.partition("#")[0].partition("?")[0].rpartition("/")[0] + "/"
        self.of_origin, self.of_folder = self._table(self._origin), self._table(self._folder)

    def resolve(self, href: str, bare: str) -> Resolved | None:
        """For a link that is in neither table."""
        if bare and bare[-1] <= " ":  # it is trimmed only if no fragment follows
            return self._resolve(href)
        if bare in self._of_page:
            return self._of_page[bare]
        found = self._of_page[bare] = self._resolve(href)
        if found and len(found.url) + len(bare) <= 2 * MAX_LINK_LENGTH:
            if _SAME_IN_ORIGIN.match(bare):
                self.of_origin[bare] = found
                self._size += 1
            elif _SAME_IN_FOLDER.match(bare):
                self.of_folder[bare] = found
                self._size += 1
        return found

    def _table(self, place: str) -> dict[str, Resolved]:
        if (table := self._tables.get((place, self._encoding))) is None:
            table = self._tables[place, self._encoding] = {}
            self._size += 1 + len(place) // MAX_LINK_LENGTH
        return table

    def _resolve(self, href: str) -> Resolved | None:
        resolved: str | None
        if _PLAIN_PATH.fullmatch(href):
            resolved = (self._origin if href[0] == "/" else self._folder) + href
        elif (resolved := resolve(href, self._base, self._encoding)) is None:
            return None
        url = self._identity.normalize(resolved)
        return Resolved(url, self._identity.key(url))
