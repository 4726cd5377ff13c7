"""The batch loop's commit: storing the buffer once, even if a page in it cannot be stored."""

import logging
from functools import partial

from crawlctl.engine import meters
from crawlctl.engine.batch.buffer import CommitBuffer, Snapshot
from crawlctl.engine.batch.exchanges import KnownExchanges, compressed_bodies
from crawlctl.engine.batch.packing import packed
from crawlctl.engine.context import CrawlContext
from crawlctl.engine.visit import records
from crawlctl.engine.visit.assets import admission_for
from crawlctl.engine.visit.links import FoundLinks
from crawlctl.engine.visit.result import Visited
from crawlctl.rules.errors import StorageUnavailable
from crawlctl.rules.outcomes import Reason
from crawlctl.store.database import Database, StoredAlready, UnstorableData
from crawlctl.store.queue import commits, relinks
from crawlctl.store.queue.claims import ClaimRequest, RetryRequest
from crawlctl.store.queue.commits import CommitGroup
from crawlctl.store.records import CommitResult, Received

log = logging.getLogger(__name__)


class Committer:
    def __init__(
        self, database: Database, crawl: CrawlContext, batch_id: int, buffer: CommitBuffer
    ) -> None:
        self.admission = admission_for(database, crawl)  # what any other has admitted is stale
        self._database = database
        self._batch_id = batch_id
        self._buffer = buffer
        self._known = KnownExchanges()
        self._received = Received()  # by the last commit, for the next to store
        self._is_relinking = False
        self._to_commit_singly = 0
        self._number = 1
        self._unanswered: Snapshot | None = None  # sent under that number, and perhaps stored

    def use(self, crawl: CrawlContext) -> None:
        self.admission = admission_for(self._database, crawl)
        self._known = KnownExchanges()
        self._received = Received()  # a command may have stored them

    async def commit(
        self, request: ClaimRequest | RetryRequest | None
    ) -> tuple[Snapshot, CommitResult]:
        """Returns what was stored, and what came back. Raises CrawlChanged after a command."""
        if self._is_relinking:  # first, so that the commit can claim the URLs that this revives
            crawl = self.admission.crawl
            token = crawl.token(self._batch_id)
            await relinks.advance(self._database, token, crawl.options.max_depth)
        while True:
            await self._readmit_stale_links()
            if self._unanswered:
                snapshot = self._buffer.same_as(self._unanswered)
            else:
                snapshot = self._buffer.snapshot(1 if self._to_commit_singly else None)
            try:
                result = await self._send(snapshot, request)
                break
            except StorageUnavailable:
                self._unanswered = snapshot
                raise
            except UnstorableData as error:
                self._unanswered = None
                await self._isolate(snapshot, error)
        self._buffer.remove(snapshot)
        self._number, self._unanswered = self._number + 1, None
        self._received, self._is_relinking = result.received, result.budget.relinking
        self._to_commit_singly = max(0, self._to_commit_singly - 1)
        return snapshot, result

    async def _send(
        self, snapshot: Snapshot, request: ClaimRequest | RetryRequest | None
    ) -> CommitResult:
        crawl = self.admission.crawl
        commit = partial(commits.commit, self._database, crawl.token(self._batch_id), crawl.options)
        group, known = snapshot.merged(self._number, self._received), self._known
        if new := known.new_in(snapshot.visited):
            group = group._replace(exchanges=new, exchange_bodies=await compressed_bodies(new))
        with meters.COMMIT_SECONDS.time():
            try:
                async with packed(group, crawl.body_folder, self._batch_id) as group:
                    result = await commit(group, request)
            except StoredAlready:
                return await commit(CommitGroup(self._number), request)
        known.note_stored(new)
        return result

    async def _readmit_stale_links(self) -> None:
        """For results whose links were admitted before a command, or before a page was refused."""
        for index, visited in enumerate(self._buffer.visited):  # it may grow meanwhile
            if visited.links.admission is not self.admission:
                claim, found = visited.record.claim, visited.links.found
                links = await self.admission.admit_again(claim, found)
                self._buffer.replace(index, visited._replace(links=links))

    async def _isolate(self, refused: Snapshot, error: UnstorableData) -> None:
        """Commit one page at a time until the refused one is found, and store it as a failure."""
        if len(refused.visited) > 1:
            self._to_commit_singly = len(refused.visited)
            return
        if not refused.visited or refused.visited[0].record.reason is Reason.UNREADABLE:
            raise error
        record, crawl = refused.visited[0].record, self.admission.crawl
        log.error("Cannot store a page: %s", error, extra=crawl.log_fields(record.claim.url))
        self.use(crawl)  # later pages left out the links of this one
        no_links = await self.admission.admit(record.claim, FoundLinks())
        self._buffer.replace(0, Visited(records.unstorable(record), no_links))
