"""The links on a page whose text or attributes give an action away, where the URL does not."""

from collections.abc import Collection, Iterable
from operator import attrgetter

from crawlctl.reading.html import MARK
from crawlctl.reading.links import FollowedLink, Link
from crawlctl.rules.access.actions import is_opaque, verb_of_label
from crawlctl.rules.fragments import HASH_ROUTE
from crawlctl.rules.link_cache import PageResolver
from crawlctl.rules.steps import Steps
from crawlctl.store.database import as_json

# A record is changed and deleted at the URL that also shows it. So these speak only of their own
# link, and every other sign speaks of all the page's links to that URL.
_RECORD_METHODS = ("put", "patch", "delete")
_MARK_IN_JSON = as_json(MARK).strip('"')
_text_and_rel = attrgetter("text", "rel")


class LinkSigns:
    def __init__(self) -> None:
        self._by_key: dict[bytes, str] = {}

    def reading(
        self, links: Iterable[Link | FollowedLink], resolver: PageResolver, room: int
    ) -> Steps[None]:
        """Note the signs. `room` is how many characters of URLs may be looked at."""
        for link in links:
            yield
            mark = link.rel.partition(MARK)[2]
            bare = resolver.split(link.href)[0] if "#" in link.href else link.href
            # With any fragment but a route, the text is a heading's or a script's.
            names_page = bare == link.href and ("#" not in bare or HASH_ROUTE.search(bare))
            verb = verb_of_label(link.text) if names_page else None
            if mark in _RECORD_METHODS or not (mark or verb):
                continue
            if not (resolved := resolver.resolve(link.href, bare)):
                continue
            if (room := room - resolved.length) < 0:
                return
            if mark:
                self._by_key[resolved.key] = _sign_of_mark(mark)
            elif verb and is_opaque(resolved.url, verb):
                self._by_key[resolved.key] = f"the text of its link says '{verb}'"

    def of(self, link: Link | FollowedLink, key: bytes) -> str | None:
        mark = link.rel.partition(MARK)[2]
        return _sign_of_mark(mark) if mark else self._by_key.get(key)


def anchors_of(links: Collection[Link | FollowedLink]) -> str:
    """The text and rel of each, as JSON, and without their marks."""
    anchors = as_json(list(map(_text_and_rel, links)))
    if _MARK_IN_JSON not in anchors:
        return anchors
    return as_json([(link.text, link.rel.partition(MARK)[0]) for link in links])


def _sign_of_mark(mark: str) -> str:
    if mark == "confirm":
        return "its link asks for a confirmation"
    return f"its link is marked to send {mark.upper()}"
