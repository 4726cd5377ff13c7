"""What goes to the child that runs a spider, and what comes back."""

from collections.abc import Sequence
from typing import NamedTuple

from crawlctl.reading.items import Items
from crawlctl.reading.links import FollowedLink
from crawlctl.rules.requests import SpiderRequest


class Fetched(NamedTuple):
    """A page, as it is scraped. Under --render the body is what the browser left, in UTF-8."""

    url: str
    status: int
    headers: Sequence[tuple[str, str]]
    body: bytes
    media_type: str | None
    encoding: str
    base: str  # what its links are relative to
    depth: int
    request: SpiderRequest | None


class Failure(NamedTuple):
    detail: str  # one sentence
    traceback: str


class Scraped(NamedTuple):
    """A callback that fails gives neither items nor links, whatever it yielded before."""

    callback: str | None  # None under --each
    items: Items = Items()
    links: Sequence[FollowedLink] = ()
    is_truncated: bool = False  # it followed more than --max-links
    printed: str | None = None
    failure: Failure | None = None

    @property
    def truncation(self) -> str | None:
        sentence = f"Only the spider's first {len(self.links):,} Follows were taken."
        return sentence if self.is_truncated else None

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return len(self.items.json or "") + sum(link.request_size for link in self.links)
