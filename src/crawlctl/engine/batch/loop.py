"""The batch loop: commit what the visits have returned, claim more URLs, and wait."""

import asyncio
import logging
import math
import time
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Self

from crawlctl.engine import meters
from crawlctl.engine.batch.backpressure import BufferBackpressure
from crawlctl.engine.batch.bottleneck import Bottleneck
from crawlctl.engine.batch.buffer import CommitBuffer
from crawlctl.engine.batch.committer import Committer
from crawlctl.engine.batch.counts import BatchCounts
from crawlctl.engine.batch.origin_queue import OriginQueue
from crawlctl.engine.batch.plans import Plan
from crawlctl.engine.batch.queues import OriginQueues
from crawlctl.engine.batch.timing import CommitTimer
from crawlctl.engine.broken_spiders import pause_if_broken
from crawlctl.engine.context import CrawlContext
from crawlctl.engine.heartbeat import Session
from crawlctl.engine.memory import Reservation
from crawlctl.engine.politeness.origin import Origin
from crawlctl.engine.services import Services
from crawlctl.engine.visit.result import Visited, VisitResult
from crawlctl.engine.visit.visit import Visit
from crawlctl.rules.admission import is_strictly_ranked
from crawlctl.rules.crashes import SUSPECT_AFTER
from crawlctl.rules.errors import StorageUnavailable
from crawlctl.rules.states import Budget, State
from crawlctl.store.database import CrawlChanged
from crawlctl.store.objects import folder_at
from crawlctl.store.queries import crawls
from crawlctl.store.queue import batches
from crawlctl.store.queue.claims import ClaimRequest, RetryRequest
from crawlctl.store.records import Claim, CommitResult

COMMIT_AT_FULLNESS = 0.5  # so that the other half of the buffer fills during the commit

# In seconds.
TAKE_OVER_EVERY = 1.0
CANCEL_GRACE = 1.5  # for requests in flight when the crawl is cancelled
STORAGE_RETRY = 0.25
STORAGE_PATIENCE = 10.0  # by then others may have taken over, so the results are dropped
CLOSE_PATIENCE = 2.0  # after an error

log = logging.getLogger(__name__)


class Batch:
    """One worker's part in one crawl. Its row in PostgreSQL is the token for all its writes."""

    @classmethod
    async def open(cls, services: Services, crawl_id: int, plan: Plan) -> Self:
        session = services.heartbeat.session()
        crawl = await services.load_crawl_to_visit(crawl_id)
        if crawl.body_folder and crawl.state is State.RUNNING:
            await folder_at(crawl.body_folder).check()  # so nothing is fetched that cannot be kept
        batch_id = await batches.open_batch(
            services.database, crawl_id, session.worker_id, takes_queues=plan.takes_queues
        )
        return cls(services, session, crawl, batch_id, plan)

    def __init__(
        self, services: Services, session: Session, crawl: CrawlContext, batch_id: int, plan: Plan
    ) -> None:
        self.counts = BatchCounts()
        self.is_stopping = False
        self.last_committed: Visited | None = None
        self.needs_workflow = asyncio.Event()  # for a retry_page, or more batches
        self._id = batch_id
        self._plan = plan
        self._database = services.database
        self._load_crawl = services.load_crawl_to_visit
        self._session = session
        self._suspects = services.suspects
        self._buffer = CommitBuffer(Reservation(services.memory.results, crawl.id))
        self._backpressure = BufferBackpressure(self._buffer, services.memory.bodies, crawl.id)
        self._committer = Committer(services.database, crawl, batch_id, self._buffer)
        self._timer = CommitTimer(self._buffer)
        self._queues = OriginQueues(self)
        self._bottleneck = Bottleneck(self._queues, self._backpressure)
        self._sender = services.new_sender(crawl, batch_id, session, self._backpressure)
        self._tools = services.new_visit_tools(self._sender, batch_id, self._backpressure)
        self._pending = 0  # of the whole crawl, at the last commit
        self._took_over_at = -math.inf
        self._has_spider_failed = False  # since the last check
        self._abort_timer: asyncio.TimerHandle | None = None
        self._bug: Exception | None = None
        self._storage_error: StorageUnavailable | None = None
        self._storage_failed_at = math.inf

    async def run(self) -> None:
        """Raises ClaimLost if it was taken over, and StorageUnavailable after an outage.

        A bug in a visit is raised too, once the other visits' results are stored.
        """
        with self._session.renewing(self._id, self._lose_session):
            try:
                await self._loop()
            except Exception:
                await self._end_visits()
                # Left to expire, it would look like a dead worker's, and its URLs like the cause.
                with suppress(StorageUnavailable, TimeoutError):
                    await asyncio.wait_for(self._close(), CLOSE_PATIENCE)
                raise
            finally:
                await self._end_visits()
        if error := self._bug or self._storage_error:
            raise error

    def stop(self, *, abort: bool = False) -> None:
        """Claim nothing new, and end once all that is in flight is committed."""
        self.is_stopping = True
        self._queues.release_all(abort=abort)
        self._timer.wake(urgently=True)

    def sample(self) -> BatchCounts:
        """Note what its work waits for at this moment. To be called at even intervals."""
        self._bottleneck.sample()
        self.counts.waits_for = self._bottleneck.wait
        return self.counts

    @property
    def _crawl(self) -> CrawlContext:
        return self._sender.crawl

    async def _loop(self) -> None:
        while True:
            self._timer.reset()
            self._obey_commands()
            try:
                with self._bottleneck.storing():
                    request = None if self.is_stopping else await self._prepare_claim()
                    result = await self._commit(request)
                if result is None:
                    continue
                self._distribute(result, request)
                await self._check_spider()
                if await self._is_done(result.budget):
                    return await self._close()
            except StorageUnavailable as error:
                await self._ride_out(error)
            await self._timer.wait(is_idle=self._queues.are_idle)

    # What the origin queues call, as their QueueOwner.

    def new_visit(self, claim: Claim, origin: Origin) -> Visit:
        return Visit(claim, origin, self._crawl, self._committer.admission, self._tools)

    def guard(self, claim: Claim) -> AbstractAsyncContextManager[None]:
        if claim.crashes < SUSPECT_AFTER:
            return nullcontext()
        return self._suspects.watching(claim, self._crawl.token(self._id), self._wait_until_stored)

    def on_bug(self, bug: Exception, claim: Claim) -> None:
        if not isinstance(bug, StorageUnavailable):
            log.error("A visit failed.", exc_info=bug, extra=self._crawl.log_fields(claim.url))
        self._bug = self._bug or bug
        self.stop()

    def on_give_back(self, unvisited: list[Claim]) -> None:
        self._buffer.add_unvisited(unvisited)

    def on_result(self, queue: OriginQueue, result: VisitResult) -> None:
        if visited := result.visited:
            if visited.record.retry_in is not None and not self._plan.take_retry_page(result.claim):
                visited = visited._replace(record=visited.record._replace(retry_in_batch=True))
            self._buffer.add_visited(visited)
            visited.links.mark_seen()
            self._make_way(queue, visited)
        else:
            self._buffer.add_unvisited([result.claim])
        self._buffer.add_report(queue.id, result.origin)
        self._buffer.add_cookies(result.cookies)
        if result.pause is not None:
            self._queues.release(queue, result.pause)
        self._timer.wake(urgently=self._is_commit_awaited(queue))

    def on_release(self, queue: OriginQueue, due_in: float) -> None:
        self._buffer.add_released(queue.id, due_in)

    def on_task_end(self, queue: OriginQueue) -> None:
        self._timer.wake(urgently=self._is_commit_awaited(queue))

    def _make_way(self, queue: OriginQueue, visited: Visited) -> None:
        if visited.links.discovered and is_strictly_ranked(self._crawl.options):
            queue.make_way_for(visited.links.discovered)

    def _is_commit_awaited(self, queue: OriginQueue) -> bool:
        return (
            self.is_stopping
            or (queue.is_idle and len(self._queues.open) <= 1)
            or queue.runs_low(self._crawl.options)
            or self._backpressure.buffer_fullness >= COMMIT_AT_FULLNESS
            or self._backpressure.has_byte_budget
        )

    async def _wait_until_stored(self) -> None:
        for _ in range(2):  # the first commit to end may have begun before the result came
            self._timer.wake(urgently=True)
            await self._backpressure.wait_for_commit()

    # The steps of the loop.

    def _obey_commands(self) -> None:
        state = self._crawl.state
        if state is not State.RUNNING and not self.is_stopping:
            self.stop()
        if state not in (State.RUNNING, State.PAUSED) and not self._abort_timer:
            loop = asyncio.get_running_loop()
            self._abort_timer = loop.call_later(CANCEL_GRACE, lambda: self.stop(abort=True))

    async def _prepare_claim(self) -> ClaimRequest | RetryRequest | None:
        await self._take_over_expired()
        request = await self._plan.prepare_claim(self._crawl, self._queues, self._pending)
        if self._plan.take_call_for_help():
            self.needs_workflow.set()
        return request

    async def _take_over_expired(self) -> None:
        if time.monotonic() - self._took_over_at < TAKE_OVER_EVERY:
            return
        self._took_over_at = time.monotonic()
        if urls := await batches.take_over_expired(self._database, self._crawl.id):
            log.warning("Took over %d URLs of a lost batch.", urls, extra=self._crawl.log_fields())

    async def _commit(self, request: ClaimRequest | RetryRequest | None) -> CommitResult | None:
        """None if a command has come, and the loop is to go round again under it."""
        began_at = time.monotonic()
        try:
            stored, result = await self._committer.commit(request)
        except CrawlChanged:
            await self._reload_crawl()
            return None
        self._storage_failed_at = math.inf
        self._pending = result.budget.pending
        self._backpressure.note_commit(result.budget, began_at)
        self._sender.cookies.mark_saved(stored.cookies)
        self._sender.cookies.note_last_change(result.cookies_changed_at)
        self.counts.add(stored.visited)
        if stored.visited:
            self.last_committed = stored.visited[-1]
        self._has_spider_failed |= stored.has_spider_error
        if stored.needs_retry_page:
            self.needs_workflow.set()
        return result

    async def _reload_crawl(self) -> None:
        """After a command, or a login."""
        self._sender.crawl = await self._load_crawl(self._crawl.id)
        if self._crawl.scope.credentials.is_present:
            await self._tools.login.shared.refresh()
            self._buffer.keep_cookies(self._sender.cookies.is_unsaved)  # none of an older login
        self._committer.use(self._crawl)
        self._queues.release_all()  # their URLs are claimed anew, under the new options

    def _distribute(
        self, result: CommitResult, request: ClaimRequest | RetryRequest | None
    ) -> None:
        queues = self._queues
        for row in result.queues:
            queues.add(row.id, self._sender.new_origin(row.origin, row))
        if self.is_stopping:
            queues.release_all()
        elif result.budget.stop_reason():
            self.stop()
        asked_for = request.prefetch if isinstance(request, ClaimRequest) else {}
        widths = self._plan.widths(self._crawl, queues)
        self._buffer.add_unvisited(queues.distribute(result.claims, asked_for, widths))
        for visited in self._buffer.visited:  # the claim knew nothing of their links
            if queue := queues.get(visited.record.claim.queue_id):
                self._make_way(queue, visited)
        # A queue whose last results are still to be committed may yet get their links.
        queues.release_idle(but={visited.record.claim.queue_id for visited in self._buffer.visited})
        if queues.open and not any(map(self._is_commit_awaited, queues.open)):
            self._timer.calm()  # this commit has made the room, and brought the URLs, they lacked

    async def _check_spider(self) -> None:
        if self._has_spider_failed:
            await pause_if_broken(
                self._database, self._crawl.id, self._crawl.revision, is_ending=False
            )
            self._has_spider_failed = False

    async def _is_done(self, budget: Budget) -> bool:
        if not self._queues.are_idle or self._buffer.has_results:
            return False
        return self.is_stopping or await self._plan.is_done(self._crawl, budget)

    async def _end_visits(self) -> None:
        self.stop(abort=True)
        await self._queues.wait_for_tasks()
        self._buffer.memory.resize(0)

    async def _close(self) -> None:
        refunds = [claim.id for claim in self._buffer.unvisited if not claim.charged]
        await batches.close_batch(self._database, self._crawl.token(self._id), refunds)
        if self._crawl.state is not State.RUNNING:  # so no survey may follow
            await crawls.empty_inbox(self._database, self._crawl.id)

    async def _ride_out(self, error: StorageUnavailable) -> None:
        """Stop, since a lost answer may have claimed URLs that only closing gives back."""
        meters.STORAGE_ERRORS.inc()
        if not self._storage_error:
            log.warning("Winding down a batch. %s", error, extra=self._crawl.log_fields())
        self._storage_error = error
        self._storage_failed_at = min(self._storage_failed_at, time.monotonic())
        if time.monotonic() - self._storage_failed_at > STORAGE_PATIENCE:
            raise error
        self.stop()
        await asyncio.sleep(STORAGE_RETRY)

    def _lose_session(self) -> None:
        self._storage_error = self._storage_error or StorageUnavailable(
            "The worker was out of touch with PostgreSQL for too long."
        )
        self.stop(abort=True)
