"""The workflow's view of PostgreSQL: what is due and when, and the final state."""

import logging

from temporalio import activity

from crawlctl.activities.errors import typed_failures
from crawlctl.rules.states import State
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls
from crawlctl.store.queue import batches, budgets, claims, retries, workers
from crawlctl.workflows.messages import Finish, Retry, Survey, SurveyOrder

RETRY_LEAD = 2.0  # a retry that is due this soon waits in its activity, which saves a timer
MAX_LABEL = 150

log = logging.getLogger(__name__)


class Bookkeeping:
    def __init__(self, database: Database) -> None:
        self._database = database

    @activity.defn
    async def survey(self, order: SurveyOrder) -> Survey:
        with typed_failures():
            return await self._survey(order)

    @activity.defn
    async def finish(self, finish: Finish) -> Survey:
        with typed_failures():
            ended = await crawls.set_state(
                self._database,
                finish.crawl_id,
                finish.state,
                only_from=[State.RUNNING, State.PAUSED],
                stop_reason=finish.stop_reason,
                error=finish.error,
                revision=finish.revision,
            )
            if ended:
                why = finish.stop_reason or finish.error
                log.info("The crawl is %s: %s.", ended.state, why, extra={"crawl": ended.name})
            return await self._survey(SurveyOrder(finish.crawl_id, [], 0))

    async def _survey(self, order: SurveyOrder) -> Survey:
        database, crawl_id = self._database, order.crawl_id
        if (crawl := await crawls.by_id(database, crawl_id)) is None:
            return Survey(State.DELETING)
        if urls := await batches.take_over_expired(database, crawl_id):
            log.warning("Took over %d URLs of a lost batch.", urls, extra={"crawl": crawl.name})
        if crawl.state is not State.RUNNING:
            spent = await budgets.read(database, crawl_id)
            return Survey(crawl.state, crawl.stop_reason, crawl.revision, spent)

        more_to_abandon = await retries.abandon_given_up(database, crawl_id)
        spent = await budgets.read(database, crawl_id)
        waiting = await retries.troubled(database, crawl_id, order.retrying, order.retry_room)
        later = [url.due_in for url in waiting if url.due_in > RETRY_LEAD]
        renders = bool(crawl.options.render)
        return Survey(
            state=crawl.state,
            revision=crawl.revision,
            ledger=spent,
            workers=await workers.count_alive(database, browser=renders),
            batch_due_in=await claims.next_due(database, crawl_id, spent),
            retries=[
                Retry(crawl_id, url.id, _label(url.url), url.due_in)
                for url in waiting
                if url.due_in <= RETRY_LEAD
            ],
            next_due_in=0.0 if more_to_abandon else min(later, default=None),
            renders=renders,
        )


def _label(url: str) -> str:
    """A query may hold a token, and history is no place for one."""
    path, question_mark, _ = url.partition("?")
    return path[:MAX_LABEL].replace("`", "%60") + ("?…" if question_mark else "")
