"""Storing a batch's buffer, and mending a commit that PostgreSQL turns down."""

import logging
from typing import NamedTuple

from crawlctl.engine import meters
from crawlctl.engine.batch.buffer import CommitBuffer, Snapshot
from crawlctl.engine.context import ContextLoader, CrawlContext
from crawlctl.engine.visit import records
from crawlctl.engine.visit.links import FoundLinks, LinkAdmission
from crawlctl.engine.visit.result import Visited
from crawlctl.rules.outcomes import Reason
from crawlctl.store.database import CrawlChanged, Database, UnstorableData
from crawlctl.store.queue import commits
from crawlctl.store.queue.claims import ClaimRequest, RetryRequest
from crawlctl.store.records import CommitResult

log = logging.getLogger(__name__)


class Committed(NamedTuple):
    stored: Snapshot
    result: CommitResult


class Committer:
    def __init__(
        self,
        database: Database,
        contexts: ContextLoader,
        crawl: CrawlContext,
        batch_id: int,
        buffer: CommitBuffer,
    ) -> None:
        # A commit that is turned down replaces these two.
        self.crawl = crawl
        self.admission = LinkAdmission(crawl)
        self._database = database
        self._contexts = contexts
        self._batch_id = batch_id
        self._buffer = buffer
        self._is_relinking = False
        self._to_commit_singly = 0

    async def commit(self, request: ClaimRequest | RetryRequest | None) -> Committed | None:
        """None if it was turned down, and is to be tried again at once."""
        await self._readmit_stale_links()
        snapshot = self._buffer.snapshot(1 if self._to_commit_singly else None)
        token, options = self.crawl.token(self._batch_id), self.crawl.options
        group = snapshot.merged()
        try:
            with meters.COMMIT_SECONDS.time():
                result = await commits.commit(
                    self._database, token, options, group, request, relink=self._is_relinking
                )
        except CrawlChanged:
            self.crawl = await self._contexts.load(self.crawl.id)
            self.admission = LinkAdmission(self.crawl)
            return None
        except UnstorableData as error:
            await self._isolate(snapshot, error)
            return None
        self._buffer.remove(snapshot)
        self._is_relinking = result.budget.relinking
        self._to_commit_singly = max(0, self._to_commit_singly - 1)
        return Committed(snapshot, result)

    async def _readmit_stale_links(self) -> None:
        """For results whose links were admitted before a command, or before a page was refused."""
        for index, visited in enumerate(self._buffer.visited):  # it may grow meanwhile
            if visited.links.admission is not self.admission:
                claim, found = visited.record.claim, visited.links.found
                links = await self.admission.admit(claim, found, afresh=True)
                self._buffer.replace(index, visited._replace(links=links))

    async def _isolate(self, refused: Snapshot, error: UnstorableData) -> None:
        """Commit one page at a time until the refused one is found, and store it as a failure."""
        if len(refused.visited) > 1:
            self._to_commit_singly = len(refused.visited)
            return
        if not refused.visited or refused.visited[0].record.reason is Reason.UNREADABLE:
            raise error
        record = refused.visited[0].record
        log.error("Cannot store a page: %s", error, extra=self.crawl.log_fields(record.claim.url))
        self.admission = LinkAdmission(self.crawl)  # later pages left out the links of this one
        no_links = await self.admission.admit(record.claim, FoundLinks())
        self._buffer.replace(0, Visited(records.unstorable(record), no_links))
