"""Links that were resolved before. A site's pages repeat most of each other's."""

import re
import sys
from dataclasses import dataclass

from crawlctl.rules.fragments import split_anchor, within_route
from crawlctl.rules.urls import Identity, origin_of, resolve, without_fragment

MAX_BYTES = 24_000_000  # then all are forgotten
ENTRY_BYTES = 300  # besides its characters
MAX_CACHED_LENGTH = 800  # of a link and its URL together
# A longer link is not read to its end, which could take seconds. No --max-url-length admits it.
MAX_LINK_LENGTH = 100_000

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
    length: int  # with that of its spelling, if that differs by more than a fragment
    seen_at_depth: int = sys.maxsize  # admission's note, which saves it a look-up in a large table


Table = dict[str, Resolved]  # by the link as written, less its anchor


class LinkCache:
    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self._tables: dict[tuple[str, str], Table] = {}
        self._bytes = 0

    def table(self, place: str, encoding: str) -> Table:
        """That of an origin or a folder."""
        if self._bytes > MAX_BYTES:
            self._tables, self._bytes = {}, 0
        if (table := self._tables.get((place, encoding))) is None:
            table = self._tables[place, encoding] = {}
            self._bytes += ENTRY_BYTES + len(place)
        return table

    def add(self, table: Table, bare: str, resolved: Resolved) -> None:
        length = len(bare) + resolved.length
        if length <= MAX_CACHED_LENGTH and self._bytes <= MAX_BYTES:
            table[bare] = resolved
            self._bytes += ENTRY_BYTES + length


class PageResolver:
    """Resolves the links of one page. Its user looks in the tables first, to save a call."""

    def __init__(self, cache: LinkCache, base: str, encoding: str) -> None:
        self._cache = cache
        self._base = base
        self._encoding = encoding
        self._origin = origin_of(base)
        self._folder = base.partition("#")[0].partition("?")[0].rpartition("/")[0] + "/"
        self.of_origin = cache.table(self._origin, encoding)
        self.of_folder = cache.table(self._folder, encoding)
        self.of_page: dict[str, Resolved | None] = {}

    def split(self, href: str) -> tuple[str, str]:
        """A link to a page as its `bare` part, which has any route that counts, and its anchor."""
        if self._cache.identity.hash_routes:
            return split_anchor(within_route(href, self._base))
        bare, _, anchor = href.partition("#")
        return bare, anchor

    def find(self, href: str, bare: str) -> Resolved | None:
        """Like `resolve`, but it looks in the tables itself."""
        return self.of_origin.get(bare) or self.of_folder.get(bare) or self.resolve(href, bare)

    def resolve(self, href: str, bare: str) -> Resolved | None:
        """`bare` is the link less its fragment, or as `split` gives it."""
        if bare and bare[-1] <= " ":  # it is trimmed only if no fragment follows
            return self._resolve(href, bare)
        if bare in self.of_page:
            return self.of_page[bare]
        if found := self._resolve(bare, bare):
            if _SAME_IN_ORIGIN.match(bare):
                self._cache.add(self.of_origin, bare, found)
            elif _SAME_IN_FOLDER.match(bare):
                self._cache.add(self.of_folder, bare, found)
        self.of_page[bare] = found
        return found

    def spelling(self, href: str) -> str | None:
        """The URL as a browser resolves it, before it is made normal."""
        href = href[: MAX_LINK_LENGTH + 1]
        if _PLAIN_PATH.fullmatch(href):
            return (self._origin if href[0] == "/" else self._folder) + href
        return resolve(href, self._base, self._encoding)

    def _resolve(self, href: str, bare: str) -> Resolved | None:
        if (spelling := self.spelling(href)) is None:
            return None
        identity = self._cache.identity
        if "#" not in bare:
            spelling = spelling.partition("#")[0]
        if len(spelling) <= MAX_LINK_LENGTH and len(bare) <= MAX_LINK_LENGTH:
            url = identity.normalize(spelling)
        elif len(url := without_fragment(spelling)) <= MAX_LINK_LENGTH:
            return None  # mostly padding, and the part that was not read says where it leads
        return Resolved(
            url, identity.key(url), len(url) + (len(spelling) if spelling != url else 0)
        )
