"""What passes between the workflow and its activities: counts and ids, never bodies or secrets.

All of it is in recorded histories, so a new field needs a default and none may be renamed.
"""

from dataclasses import dataclass, field
from datetime import timedelta

from crawlctl.rules.states import Budget, State, StopReason

CRAWL_WORKFLOW = "CrawlWorkflow"
SCREENSHOT_WORKFLOW = "ScreenshotWorkflow"
WAKE = "wake"
PROGRESS = "progress"
# Polled by the workers of every database, so that `status` can tell a misdirected one.
ROLL_CALL_QUEUE = "crawlctl-roll-call"
# With the default of 10 s, a worker that dies holding a workflow task stalls the crawl that long.
WORKFLOW_TASK_TIMEOUT = timedelta(seconds=4)


def workflow_id(name: str, crawl_id: int) -> str:
    return f"crawl/{name}/{crawl_id}"


def screenshot_workflow_id(name: str, crawl_id: int) -> str:
    return f"screenshot/{name}/{crawl_id}"


def task_queue(database_id: str) -> str:
    return f"crawlctl-{database_id}"


def browser_queue(task_queue: str) -> str:
    return f"{task_queue}-browser"


def code_queue(task_queue: str) -> str:
    """For the visits of crawls with a spider. Only workers with --allow-code poll it."""
    return f"{task_queue}-code"


def worker_queue(task_queue: str, own_queue: str) -> str:
    """For the batches of one worker, which alone polls it."""
    return f"{task_queue}-worker-{own_queue}"


@dataclass(frozen=True)
class CrawlRef:
    id: int
    name: str


@dataclass(frozen=True)
class CrawlEnd:
    name: str
    state: State
    stop_reason: StopReason | None
    pages: int


@dataclass(frozen=True)
class SurveyRequest:
    crawl_id: int
    retrying: list[int]  # URLs that have their retry_page
    retry_room: int


@dataclass(frozen=True)
class Retry:
    crawl_id: int
    url_id: int
    label: str
    due_in: float


@dataclass(frozen=True)
class Survey:
    state: State
    stop_reason: StopReason | None = None  # of a crawl that has ended
    revision: int = 0
    ledger: Budget = field(default_factory=Budget)  # its name in histories; read it as `budget`
    workers: int = 0  # that are alive, and would have work in a batch of their own
    batch_due_in: float | None = None
    retries: list[Retry] = field(default_factory=list)  # those that are due, or nearly
    next_due_in: float | None = None  # when anything else is
    renders: bool = False  # its visits are for browser workers, which `workers` then counts
    failures: dict[str, int] = field(default_factory=dict)  # URLs, by their last failure's type
    runs_code: bool = False  # its visits are for workers with --allow-code
    own_queues: list[str] = field(default_factory=list)  # of able workers, in the order to use them

    @property
    def budget(self) -> Budget:
        return self.ledger


@dataclass(frozen=True)
class CrawlProgress:
    """The answer to the `progress` query, as of the last survey. Its fields are promised."""

    state: State
    stop_reason: StopReason | None  # set while it is still running once no request may start
    done: int
    pending: int
    pages: int
    bytes: int
    running_seconds: float
    pages_left: int | None  # None without that limit
    bytes_left: int | None
    seconds_left: float | None
    failures: dict[str, int]


@dataclass(frozen=True)
class BatchReport:
    visits: int = 0
    errors: dict[str, int] = field(default_factory=dict)  # by type
    declined: bool = False  # every worker that was asked has a batch of this crawl already


@dataclass(frozen=True)
class ScreenshotReport:
    done: int = 0  # by this batch
    pending: int = 0  # in the crawl
    workers: int = 0


@dataclass(frozen=True)
class Finish:
    crawl_id: int
    state: State
    stop_reason: StopReason | None = None
    error: str | None = None
    revision: int | None = None  # do nothing if a command has come since this one
