"""What one visit takes of its worker's memory, until its result is in the commit buffer."""

from typing import Protocol

from crawlctl.engine.memory import Reservation, WorkerMemory
from crawlctl.engine.visit.links import FoundLinks
from crawlctl.reading.spiders.messages import Scraped

# Estimates for the worst pages, which are all links.
READING_FACTOR = 12  # times the body's size,
LARGEST_READING = 12_000_000  # up to what --max-links allows by default
BYTES_PER_LINK = 500  # once it is admitted, besides its URL
LARGEST_URLS = 20_000_000  # admission cuts a page's links off by then


class Backlog(Protocol):
    """The responses that a batch has not committed yet."""

    def count_response(self, size: int, sign: int) -> None:
        """With 1 as it arrives, and -1 as it goes into the commit buffer."""

    async def wait_for_buffer(self) -> None: ...


class Footprint:
    def __init__(self, memory: WorkerMemory, crawl_id: int, backlog: Backlog) -> None:
        self.body = Reservation(memory.bodies, crawl_id)
        self._reading = Reservation(memory.readings, crawl_id)
        self._backlog = backlog
        self._counted: int | None = None

    def note_response(self, size: int) -> None:
        self._counted = size
        self._backlog.count_response(size, 1)

    async def wait_to_read(self) -> None:
        await self._grow(min(READING_FACTOR * self.body.size, LARGEST_READING))

    async def wait_to_admit(self, found: FoundLinks, scraped: Scraped | None = None) -> None:
        urls = min(len(found.links) * len(found.base), LARGEST_URLS)
        await self._grow(
            len(found.links) * BYTES_PER_LINK + urls + (scraped.size if scraped else 0)
        )

    def release(self) -> None:
        self.body.resize(0)
        self._reading.resize(0)
        if self._counted is not None:
            self._backlog.count_response(self._counted, -1)
            self._counted = None

    async def _grow(self, size: int) -> None:
        await self._reading.grow(size)
        await self._backlog.wait_for_buffer()
