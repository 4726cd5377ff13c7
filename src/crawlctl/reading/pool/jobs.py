"""What the pool is asked to do, and the two ways in which that fails."""

import traceback
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, NamedTuple, Self, TypeVar

from crawlctl.rules.errors import CrawlctlError

MAX_TRACE = 4000  # characters; the end is kept
# For a job's control.
TRIVIAL_URL = "http://localhost/"
TRIVIAL_PAGE = b"<title>Title</title><p>Text <a href=/>link</a><script></script>"

T = TypeVar("T", covariant=True)


class Limits(NamedTuple):
    seconds: float = 30  # of CPU time, so that a busy machine does not count against a page
    memory: int = 250_000_000  # bytes, for the whole child
    result: int | None = None  # bytes, pickled
    # Freed memory seldom goes back to the system, so a child that keeps this much is replaced.
    kept: int = 120_000_000


@dataclass(frozen=True)
class Job(Generic[T]):
    """Both calls are pickled, so each is a top-level function or a `partial` of one."""

    call: Callable[[], T]
    control: Callable[[], object]  # the same reading of a trivial page; tried if `call` fails
    limits: Limits
    size: int = 0  # of the page, in bytes
    code: Hashable = None  # a user's, which may change its process; so no other job runs there


class PageUnreadable(Exception):
    """The page's fault. `cause` goes on from "Reading it", and `trace` is for a log."""

    needs_control = True  # the fault may yet be ours, until a trivial page has been read

    def __init__(self, cause: str, trace: str) -> None:
        super().__init__(cause, trace)
        self.cause = cause
        self.trace = trace

    @classmethod
    def raised(cls, error: BaseException) -> Self:
        trace = "".join(traceback.format_exception(error))
        return cls(f"failed with {type(error).__name__}", trace[-MAX_TRACE:])

    def __str__(self) -> str:
        return f"reading it {self.cause}"


class ReadingBroken(CrawlctlError):
    """Our fault, or the machine's: no page could have been read. Its argument is the cause."""

    def __str__(self) -> str:
        return (
            f"crawlctl cannot read pages ({self.args[0]}); check that the machine has memory and "
            "processes to spare, or reinstall crawlctl."
        )
