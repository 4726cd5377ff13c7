"""What one page had to do without, as the sentence that is stored with it."""

from crawlctl.rules.access.posts import MAX_FLAGS, Refused, flags_for
from crawlctl.rules.outcomes import Sign

MAX_SHOWN_URL = 200


class Lacks:
    def __init__(self) -> None:
        self._signs = 0
        self._of_page: list[str] = []
        self._posts: dict[str, None] = {}  # that --allow-post would let through
        self._requests: dict[tuple[str, str], None] = {}

    @property
    def signs(self) -> int:
        return self._signs | (Sign.POST_REFUSED if self._posts else 0)

    @property
    def sentence(self) -> str | None:
        """The cause that tells most, and how many others there are."""
        # Most mutations only count a view, or the like.
        requests = sorted(self._requests, key=lambda lack: lack[1] == Refused.MUTATION.value)
        causes = self._of_page + [f"It lacks {url}: {why}" for url, why in requests]
        if posts := list(self._posts)[: 10 * MAX_FLAGS]:
            fix = f"It is a POST, which {flags_for(posts)} would send."
            causes.insert(0, f"It lacks {_shown(posts[0])}: {fix}")
        first, *more = causes or [""]
        return f"{first} (And {len(more):,} more.)" if more else first or None

    def note(self, sentence: str, sign: int = 0) -> None:
        self._of_page.append(sentence)
        self._signs |= sign

    def note_post(self, url: str) -> None:
        self._posts[url.partition("?")[0]] = None

    def note_request(self, url: str, why: str) -> None:
        self._requests[_shown(url), why] = None

    def withdraw(self, url: str, why: str) -> None:
        self._requests.pop((_shown(url), why), None)


def _shown(url: str) -> str:
    """A query may hold a secret."""
    return url.partition("?")[0][:MAX_SHOWN_URL]
