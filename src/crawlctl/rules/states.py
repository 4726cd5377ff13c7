"""The states of a crawl, and when it stops."""

from dataclasses import dataclass
from enum import StrEnum


class State(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    FAILED = "failed"
    DELETING = "deleting"


ENDED_STATES = (State.FINISHED, State.CANCELLED, State.FAILED)


class StopReason(StrEnum):
    EXHAUSTED = "exhausted"
    MAX_PAGES = "max_pages"
    MAX_TIME = "max_time"
    MAX_BYTES = "max_bytes"
    CANCELLED = "cancelled"


class Wait(StrEnum):
    """What work is waiting for."""

    POLITENESS = "politeness"
    SITE = "site"
    READING = "reading"
    RENDERING = "rendering"
    STORAGE = "storage"


@dataclass(frozen=True)
class Budget:
    """A crawl's limits, what it has spent of them, and what it has left to do."""

    max_pages: int | None = None
    max_bytes: int | None = None
    max_time: float | None = None
    pages: int = 0  # charged
    bytes: int = 0
    seconds: float = 0.0
    pending: int = 0
    owed: int = 0  # pending, and charged already
    active: int = 0  # pending, and claimed by a batch
    done: int = 0  # ended, and not skipped
    relinking: bool = False  # a shorter path, or a redirect, is yet to be followed in stored links
    has_inbox: bool = False  # discovered URLs are on their way to the batch that has their origin

    @property
    def is_unsettled(self) -> bool:
        """Whether more URLs may become pending with no further request."""
        return self.relinking or self.has_inbox

    @property
    def pages_left(self) -> int | None:
        return None if self.max_pages is None else max(0, self.max_pages - self.pages)

    @property
    def bytes_left(self) -> int | None:
        return None if self.max_bytes is None else max(0, self.max_bytes - self.bytes)

    @property
    def seconds_left(self) -> float | None:
        return None if self.max_time is None else max(0.0, self.max_time - self.seconds)

    def stop_reason(self) -> StopReason | None:
        if not self.pending and not self.is_unsettled:
            return StopReason.EXHAUSTED
        if self.bytes_left == 0:
            return StopReason.MAX_BYTES
        if self.seconds_left == 0:
            return StopReason.MAX_TIME
        if self.pages_left == 0 and not self.owed and not self.relinking:
            return StopReason.MAX_PAGES
        return None
