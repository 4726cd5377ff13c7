"""What passes between the engine and the store."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.rules.requests import SpiderRequest
from crawlctl.rules.states import Budget, State, StopReason

if TYPE_CHECKING:  # every command imports this module, and few need the readers of pages
    from crawlctl.reading.assets.import_maps import ScriptContext
    from crawlctl.reading.audit.facts import PageAudit
    from crawlctl.reading.spiders.messages import Scraped

Hash = bytes  # for rows in which a column named `bytes` hides the type


@dataclass(frozen=True)
class CrawlRow:
    id: int
    name: str
    options: CrawlOptions
    named_origins: list[str]
    state: State
    stop_reason: StopReason | None
    error: str | None
    revision: int
    created_at: datetime
    finished_at: datetime | None
    previous_id: int | None
    body_folder: str | None = None


class Token(NamedTuple):
    """What every write of a batch is conditional on."""

    crawl_id: int
    batch_id: int
    revision: int


class Claim(NamedTuple):
    """A URL that a batch has taken out of the frontier."""

    id: int
    queue_id: int
    url: str
    key: bytes
    kind: UrlKind
    depth: int
    hops: int
    tries: int  # attempts since the last `retry`
    crashes: int  # workers that died while it was theirs
    charged: bool  # whether it still counts against --max-pages if it is given back
    priority: int = 0
    request: SpiderRequest | None = None
    folder: str | None = None  # see Scope.moved_folder
    lineage: bytes | None = None  # see engine/visit/copies.py


class GoodUrl(NamedTuple):
    """A page that has answered. If it fails, its origin is down."""

    id: int
    url: str


class QueueRow(NamedTuple):
    """An origin queue that a batch has taken."""

    id: int
    origin: str
    failures: int
    crawl_delay: float
    good_url: GoodUrl | None
    doubt: float


class Received(NamedTuple):
    """Rows of the inbox, and the URLs that other batches have passed on in them."""

    ids: Sequence[int] = ()
    urls: Sequence["DiscoveredUrl"] = ()


class CommitResult(NamedTuple):
    """What a commit brings back."""

    queues: list[QueueRow]
    claims: list[Claim]
    budget: Budget
    cookies_changed_at: datetime | None
    received: Received


class Hold(NamedTuple):
    reason: str
    until: float
    outcome: Outcome | None = None  # of the origin's URLs, if it is given up; unknown if not ours


class OriginReport(NamedTuple):
    """What some requests showed of their origin. Times are on the worker's monotonic clock."""

    requests: int = 0
    total_ms: int = 0
    answered: bool = False  # with any status, which earns it --origin-patience
    recovered_at: float | None = None  # its last answer that was no transient failure
    failures: int = 0  # after that answer; each makes the next hold longer
    hold: Hold | None = None
    crawl_delay: float | None = None  # if it has changed
    good_url_id: int | None = None
    doubt: float = 0.0  # runs of failed pages after that answer and those failures
    ai_signals: str | None = None  # of its robots.txt, if that was read

    def then(self, later: "OriginReport") -> "OriginReport":
        """This report and a later one, as one. A good answer after its end cancels a hold."""
        recovered_at = later.recovered_at or self.recovered_at
        hold = later.hold or self.hold
        if self.hold and later.hold:
            until = max(self.hold.until, later.hold.until)
            hold = Hold(later.hold.reason, until, later.hold.outcome or self.hold.outcome)
        return OriginReport(
            self.requests + later.requests,
            self.total_ms + later.total_ms,
            self.answered or later.answered,
            recovered_at,
            later.failures if later.recovered_at else self.failures + later.failures,
            None if hold and recovered_at and recovered_at > hold.until else hold,
            self.crawl_delay if later.crawl_delay is None else later.crawl_delay,
            later.good_url_id or self.good_url_id,
            later.doubt if later.recovered_at or later.failures else self.doubt + later.doubt,
            self.ai_signals if later.ai_signals is None else later.ai_signals,
        )


class Step(IntEnum):
    """What following a link adds to the depth."""

    SAME_DEPTH = 0
    DEEPER = 1
    NOT_FOLLOWED = 2


@dataclass(slots=True)
class DiscoveredUrl:
    """A URL put to the frontier: it is new, a shorter path to a known one, or nothing new."""

    key: bytes
    url: str
    original_url: str | None
    kind: UrlKind
    depth: int
    hops: int
    found_on: int | None
    reason: Reason | None
    detail: str | None
    query_path: str | None  # set when it counts against --max-query-variants
    priority: int = 0
    request: SpiderRequest | None = None
    folder: str | None = None
    lineage: bytes | None = None
    twin: bytes | None = None  # the key of the same page on the www twin, which may stand for it

    @property
    def is_path(self) -> bool:
        """Whether it was followed, or would have been but for its depth."""
        return self.reason is None or self.reason is Reason.MAX_DEPTH

    def merge_into(self, by_key: dict[bytes, "DiscoveredUrl"]) -> None:
        known = by_key.get(self.key)
        if known is None or (self._beats(known) if self.is_path else self._tells_more(known)):
            by_key[self.key] = self

    def _tells_more(self, earlier: "DiscoveredUrl") -> bool:
        """An image that is also linked to is missed as an asset."""
        return self.kind is UrlKind.ASSET and self.reason is earlier.reason is Reason.OUT_OF_SCOPE

    def _beats(self, earlier: "DiscoveredUrl") -> bool:
        if not earlier.is_path or self.takes_over(earlier):
            return True
        if {self.kind, earlier.kind} == {UrlKind.ASSET, UrlKind.LINK_CHECK}:
            return self.kind is UrlKind.ASSET  # the rule of queue/assets.py
        return self.depth < earlier.depth and not earlier.takes_over(self)

    def takes_over(self, other: "DiscoveredUrl") -> bool:
        """The rule of queue/takeovers.py."""
        if self.request is None or other.request is not None:
            return False
        return other.depth > 0 if other.kind is UrlKind.PAGE else bool(self.request)


class StoredNotes(TypedDict, total=False):
    fragments: dict[str, str]  # by each href that has one, the link's text
    base: str  # of those hrefs, unless that is the page's URL
    images: list[tuple[int, str]]  # a link's number on its page, and the alt text
    declared: list[tuple[int, str, bool]]  # its number, its role, and whether it is only declared


class StoredLinks(NamedTuple):
    packed: bytes = b""  # 17 bytes a link: its Step, then its target's key
    anchors: str = ""  # as JSON, the text and rel of each
    notes: StoredNotes | None = None


class StoredHeads(TypedDict):
    """The request and response heads, with secrets masked."""

    version: str
    phrase: str
    response: list[tuple[str, str]]
    request: list[tuple[str, str]]


class Place(NamedTuple):
    """Of something in a pack."""

    pack: str
    start: int
    size: int


class Exchange(NamedTuple):
    """A request and its response, which only an archive holds.

    A page has one for each response that it received in a browser. An error or a redirect has one
    for its own body, so that nothing else takes that for a page's.
    """

    key: Hash
    url: str
    post: bytes | None
    status: int
    head: StoredHeads
    sha256: Hash
    body: bytes
    is_cut: bool


def exchange_key(url: str, post: bytes | None, status: int, sha256: Hash) -> Hash:
    """Heads are left out, since their dates differ each time. A stored format."""
    request = b"GET" if post is None else b"POST" + post
    return hashlib.sha256(f"{status} {url}\n".encode() + sha256 + request).digest()[:16]


@dataclass(slots=True)
class PageRecord:
    """A URL's last response."""

    size: int | None
    final_url: str | None = None
    redirect_to: bytes | None = None
    content_type: str | None = None
    encoding: str | None = None
    title: str | None = None
    canonical: str | None = None
    noindex: bool = False
    sha256: bytes | None = None
    zstd: bytes | None = None
    rendered_sha256: bytes | None = None
    rendered_zstd: bytes | None = None
    head: StoredHeads | None = None
    fields: dict[str, Any] | None = None
    scraped: "Scraped | None" = None
    audit: "PageAudit | None" = None
    signs: int = 0
    script_context: "ScriptContext | None" = None
    exchanges: Sequence[Exchange] = ()


@dataclass(frozen=True)
class CallbackCounts:
    """Calls of one function of a spider."""

    name: str
    succeeded: int
    failed: int
    last_failure: str | None
    last_printed_on: str | None  # a URL

    @classmethod
    def of(cls, url: str, scraped: "Scraped") -> "CallbackCounts":
        failure, failed = scraped.failure, int(scraped.failure is not None)
        last_failure, printed_on = failure and failure.detail, url if scraped.printed else None
        return cls(scraped.callback or "", 1 - failed, failed, last_failure, printed_on)

    @staticmethod
    def summed(parts: Iterable["CallbackCounts"]) -> list["CallbackCounts"]:
        """One for each name. The parts are given in the order of time."""
        sums: dict[str, CallbackCounts] = {}
        for part in parts:
            sums[part.name] = sums[part.name].then(part) if part.name in sums else part
        return list(sums.values())

    def then(self, later: "CallbackCounts") -> "CallbackCounts":
        return CallbackCounts(
            self.name,
            self.succeeded + later.succeeded,
            self.failed + later.failed,
            later.last_failure or self.last_failure,
            later.last_printed_on or self.last_printed_on,
        )


class AttemptRecord(NamedTuple):
    started: float  # on the monotonic clock; stored by the database's
    elapsed_ms: int
    status: int | None  # a 304 here, where the result has the status of the page that it confirmed


class UrlRecord(NamedTuple):
    """How a visit ended."""

    claim: Claim
    outcome: Outcome
    reason: Reason | None = None
    detail: str | None = None
    status: int | None = None
    attempt: AttemptRecord | None = None  # None when the URL was never tried
    page: PageRecord | None = None
    charged: bool = False  # against --max-pages
    retry_in: float | None = None  # set when it is to be tried again
    retry_in_batch: bool = False  # and not by a retry_page of its own
    dead_letter: bool = False

    @property
    def scraped(self) -> "Scraped | None":
        return self.page.scraped if self.page else None

    @property
    def size(self) -> int:
        return (self.page.size or 0) if self.page else 0
