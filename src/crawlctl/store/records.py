"""What passes between a visit and the store."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum
from typing import Any, NamedTuple, TypedDict

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.rules.states import Budget, State, StopReason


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


class Token(NamedTuple):
    """What every write of a batch is conditional on."""

    crawl_id: int
    batch_id: int
    revision: int


@dataclass(slots=True)
class Claim:
    """A URL that a batch has taken out of the frontier."""

    id: int
    lane_id: int
    url: str
    key: bytes
    kind: UrlKind
    depth: int
    hops: int
    tries: int
    crashes: int
    charged: bool  # before this claim, or because a request has gone out since


class LaneRow(NamedTuple):
    id: int
    origin: str
    failures: int
    crawl_delay: float


class CommitResult(NamedTuple):
    """What a commit brings back."""

    lanes: list[LaneRow]
    claims: list[Claim]
    ledger: Budget
    cookies_changed_at: datetime | None


@dataclass(slots=True)
class LaneNews:
    """What a batch has learnt of an origin since its last commit."""

    id: int
    requests: int = 0
    total_ms: int = 0
    answered: bool = False
    recovered: bool = False
    failures: int = 0
    trouble_outcome: Outcome | None = None
    trouble: str | None = None
    held_for: float = 0.0
    crawl_delay: float | None = None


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


class StoredHeads(TypedDict):
    """The request and response heads, with secrets masked."""

    version: str
    phrase: str
    response: list[tuple[str, str]]
    request: list[tuple[str, str]]


@dataclass(slots=True)
class PageRecord:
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


class AttemptRecord(NamedTuple):
    started: float  # on the monotonic clock; stored by the database's
    elapsed_ms: int
    status: int | None  # a 304 here, where the result has the status of the page that it confirmed


@dataclass(slots=True)
class Result:
    """How a visit ended."""

    claim: Claim
    outcome: Outcome
    reason: Reason | None = None
    detail: str | None = None
    status: int | None = None
    attempt: AttemptRecord | None = None  # None when the URL was never tried
    page: PageRecord | None = None
    charged: bool = False
    retry_in: float | None = None  # set when it is to be tried again
    dead_letter: bool = False
    links: bytes = b""
    anchors: list[tuple[str, str]] = field(default_factory=list)
