"""Workflows that begin a crawl and run it as their child: for a schedule, or a user's workflow."""

import asyncio
from datetime import timedelta

from temporalio import workflow
from temporalio.exceptions import WorkflowAlreadyStartedError

with workflow.unsafe.imports_passed_through():
    from crawlctl.rules.states import State, StopReason
    from crawlctl.workflows import policies
    from crawlctl.workflows.messages import (
        CRAWL_WORKFLOW,
        WORKFLOW_TASK_TIMEOUT,
        CrawlEnd,
        CrawlRef,
        Finish,
        workflow_id,
    )
    from crawlctl.workflows.run_messages import (
        CHILD_CRAWL_WORKFLOW,
        SCHEDULED_RUN_WORKFLOW,
        ChildRequest,
    )

# Copying a million seeds, or deleting a million pages, takes minutes.
_BULK_WORK = policies.BOOKKEEPING | workflow.ActivityConfig(
    start_to_close_timeout=timedelta(days=1), heartbeat_timeout=timedelta(seconds=10)
)
REJOIN_EVERY = timedelta(seconds=30)
_FIRST_REVISION = 1  # that of a crawl which has had no command


@workflow.defn(name=SCHEDULED_RUN_WORKFLOW)
class ScheduledRunWorkflow:
    @workflow.run
    async def run(self, scheduled: CrawlRef) -> CrawlEnd | None:
        """None if this turn was skipped, because an earlier run has not ended."""
        if (crawl := await _begin("begin_scheduled_run", scheduled)) is None:
            return None
        try:
            end = await _crawl(crawl)
        except WorkflowAlreadyStartedError:
            return None
        await workflow.execute_activity("prune_runs", scheduled, **_BULK_WORK)
        return end


@workflow.defn(name=CHILD_CRAWL_WORKFLOW)
class ChildCrawlWorkflow:
    @workflow.run
    async def run(self, request: ChildRequest) -> CrawlEnd:
        crawl = await _begin("begin_child_crawl", request)
        assert crawl
        while True:
            try:
                return await _crawl(crawl)
            except WorkflowAlreadyStartedError:
                # `resume` came first. Once that workflow has ended, ours only reports the end.
                await workflow.sleep(REJOIN_EVERY)


async def _begin(activity: str, request: object) -> CrawlRef | None:
    """A cancellation waits for the crawl's row, which would otherwise be `running` for ever."""
    result_type: type = CrawlRef | None  # type: ignore[assignment]
    beginning: workflow.ActivityHandle[CrawlRef | None] = workflow.start_activity(
        activity, request, result_type=result_type, **_BULK_WORK
    )
    try:
        return await asyncio.shield(beginning)
    except asyncio.CancelledError:
        if crawl := await beginning:
            finish = Finish(crawl.id, State.CANCELLED, StopReason.CANCELLED, None, _FIRST_REVISION)
            await workflow.execute_activity("finish", finish, **policies.BOOKKEEPING)
        raise


async def _crawl(crawl: CrawlRef) -> CrawlEnd:
    end: CrawlEnd = await workflow.execute_child_workflow(
        CRAWL_WORKFLOW,
        crawl,
        id=workflow_id(crawl.name, crawl.id),
        result_type=CrawlEnd,
        task_timeout=WORKFLOW_TASK_TIMEOUT,
        parent_close_policy=workflow.ParentClosePolicy.ABANDON,
    )
    return end
