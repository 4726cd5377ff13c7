"""The workflow's view of PostgreSQL: the crawl's state and budget, and what is due when."""

import logging
from dataclasses import replace

from crawlctl.engine.broken_spiders import pause_if_broken
from crawlctl.rules.errors import (
    AttemptsExhausted,
    PermanentFailure,
    PolicyDenied,
    TransientFailure,
)
from crawlctl.rules.outcomes import FAILURES, Outcome, Reason
from crawlctl.rules.pace import Pace
from crawlctl.rules.states import State
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls, progress
from crawlctl.store.queue import batches, budgets, claims, retries, twins, workers
from crawlctl.store.records import CrawlRow
from crawlctl.workflows.messages import Finish, Retry, Survey, SurveyRequest

RETRY_LEAD = 2.0  # seconds; a retry that is due this soon waits in its activity, and saves a timer
MAX_LABEL = 150

log = logging.getLogger(__name__)


async def run_survey(database: Database, request: SurveyRequest) -> Survey:
    """Clear up after dead workers and origins that were given up, then read how things stand."""
    crawl_id = request.crawl_id
    if (crawl := await crawls.by_id(database, crawl_id)) is None:
        return Survey(State.DELETING)
    if urls := await batches.take_over_expired(database, crawl_id):
        log.warning("Took over %d URLs of a lost batch.", urls, extra={"crawl": crawl.name})
    is_running = crawl.state is State.RUNNING
    more_to_abandon = is_running and await retries.abandon_given_up(database, crawl_id)
    budget = await budgets.read(database, crawl_id)
    if budget.has_inbox and not budget.active:
        await crawls.empty_inbox(database, crawl_id)
        budget = await budgets.read(database, crawl_id)
    if is_running and not budget.pending and await _release_twins(database, crawl):
        budget = await budgets.read(database, crawl_id)
    is_spider_done = (
        crawl.options.spider and is_running and budget.stop_reason() and not budget.active
    )
    if is_spider_done and await pause_if_broken(database, crawl_id, crawl.revision, is_ending=True):
        return await run_survey(database, request)
    failures = await _failures_by_type(database, crawl_id)
    survey = Survey(crawl.state, crawl.stop_reason, crawl.revision, budget, failures=failures)
    if not is_running:
        return survey

    await retries.requeue_due(database, crawl_id)
    waiting = await retries.waiting(database, crawl_id, request.retrying, request.retry_room)
    later = [url.due_in for url in waiting if url.due_in > RETRY_LEAD]
    alive = await workers.count_visiting(database, crawl.options)
    pace = Pace(crawl.options.delay, crawl.options.per_origin)
    outlook = await claims.outlook(database, crawl_id, pace.batches, alive)
    return replace(
        survey,
        workers=min(alive, outlook.useful_batches),
        batch_due_in=await claims.next_due(database, crawl_id, budget),
        retries=[
            Retry(crawl_id, url.id, _label(url.url), url.due_in)
            for url in waiting
            if url.due_in <= RETRY_LEAD
        ],
        next_due_in=0.0 if more_to_abandon else min(later, default=None),
        renders=bool(crawl.options.render),
        runs_code=bool(crawl.options.spider),
        own_queues=await workers.own_queues(database, crawl_id, crawl.options),
    )


async def finish_crawl(database: Database, finish: Finish) -> Survey:
    """The survey tells whether it has ended: a command may have come first."""
    ended = await crawls.set_state(
        database,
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
    return await run_survey(database, SurveyRequest(finish.crawl_id, [], 0))


async def _release_twins(database: Database, crawl: CrawlRow) -> bool:
    if all(group.reason != Reason.WWW_TWIN for group in await progress.counts(database, crawl.id)):
        return False
    return await twins.release(database, crawl.id, as_links=crawl.options.check_links)


async def _failures_by_type(database: Database, crawl_id: int) -> dict[str, int]:
    """URLs by the type of their last failure, under the names that retry policies use."""
    counts = dict.fromkeys((PolicyDenied, TransientFailure, PermanentFailure, AttemptsExhausted), 0)
    for group in await progress.counts(database, crawl_id):
        if group.dead_letter:
            counts[AttemptsExhausted] += group.urls
        elif group.outcome == Outcome.DISALLOWED:
            counts[PolicyDenied] += group.urls
        elif group.outcome in FAILURES:
            counts[PermanentFailure] += group.urls
        elif group.outcome == Outcome.PENDING and group.reason:
            counts[TransientFailure] += group.urls
    return {kind.__name__: urls for kind, urls in counts.items()}


def _label(url: str) -> str:
    """A query may hold a token, and history is no place for one."""
    path, question_mark, _ = url.partition("?")
    return path[:MAX_LABEL].replace("`", "%60") + ("?…" if question_mark else "")
