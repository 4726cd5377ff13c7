"""What one page had to do without, as the sentence that is stored with it."""

from crawlctl.rules.access.graphql import persisted_hash
from crawlctl.rules.access.posts import MAX_FLAGS, Refused
from crawlctl.rules.outcomes import Sign
from crawlctl.rules.suggestions import to_allow_posts

MAX_SHOWN_URL = 200


class Lacks:
    def __init__(self) -> None:
        self._signs = 0
        self._of_page: list[str] = []
        self._posts: dict[str, None] = {}  # that --allow-post would let through
        self._persisted: dict[bytes | None, str] = {}  # the URL, by the operation's hash
        self._requests: dict[tuple[str, str], None] = {}

    @property
    def signs(self) -> int:
        return self._signs | (Sign.POST_REFUSED if self._posts else 0)

    @property
    def sentence(self) -> str | None:
        """The cause that tells most, and how many others there are."""
        # Most mutations only count a view, or the like.
        requests = sorted(self._requests, key=lambda lack: lack[1] == Refused.MUTATION.value)
        requests[:0] = {(url, Refused.PERSISTED.value) for url in self._persisted.values()}
        causes = self._of_page + [about_request(*each) for each in requests]
        if posts := list(self._posts)[: 10 * MAX_FLAGS]:
            causes.insert(0, about_request(posts[0], to_allow_posts(posts)))
        first, *more = causes or [""]
        return f"{first} (And {len(more):,} more.)" if more else first or None

    def note(self, sentence: str, sign: int = 0) -> None:
        self._of_page.append(sentence)
        self._signs |= sign

    def note_post(self, url: str) -> None:
        self._posts[url.partition("?")[0]] = None

    def note_request(self, url: str, why: str) -> None:
        self._requests[_shown(url), why] = None

    def note_end_of_list(self, url: str, why: str) -> None:
        if not self._signs & Sign.UNFINISHED:
            self.note(about_request(url, why), Sign.UNFINISHED)

    def note_persisted(self, url: str, body: bytes) -> None:
        self._persisted[persisted_hash(body)] = _shown(url)

    def note_text(self, body: bytes) -> None:
        """A client may come back with the text of a persisted operation."""
        if self._persisted and (found := persisted_hash(body)):
            self._persisted.pop(found, None)


def about_request(url: str, why: str) -> str:
    return f"It lacks {_shown(url)}: {why}"


def _shown(url: str) -> str:
    """A query may hold a secret."""
    return url.partition("?")[0][:MAX_SHOWN_URL]
