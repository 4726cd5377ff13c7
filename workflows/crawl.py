"""The crawl's control loop. Read docs/development.md before changing it: crawls are running it."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError, TimeoutType
from temporalio.exceptions import TimeoutError as ActivityTimeout

with workflow.unsafe.imports_passed_through():
    from crawlctl.rules.states import State, StopReason
    from crawlctl.workflows import policies
    from crawlctl.workflows.details import current_details, one_line
    from crawlctl.workflows.messages import (
        CRAWL_WORKFLOW,
        PROGRESS,
        WAKE,
        BatchReport,
        CrawlEnd,
        CrawlProgress,
        CrawlRef,
        Finish,
        Survey,
        SurveyRequest,
        browser_queue,
        code_queue,
        worker_queue,
    )

MAX_RETRY_ACTIVITIES = 100
MAX_HISTORY_EVENTS = 2000
MAX_INTERNAL_ERRORS = 5
BATCH_LEAD = 1.0  # seconds before an origin is due that its batch starts
# Commands, batches and new workers all wake the workflow, so this is only a safety net.
SURVEY_EVERY = 15.0
PAUSED_SURVEY_EVERY = 300.0  # a command may die between its write and its signal
ORPHAN_SURVEY_EVERY = 1.0  # while URLs are claimed by a batch that this run did not start
AVOID_FAILING_WORKER = 60.0  # it may look alive, yet poll another Temporal server or lack a store

Handle = workflow.ActivityHandle[Any]


@workflow.defn(name=CRAWL_WORKFLOW)
class CrawlWorkflow:
    """Keeps the budget and decides when to stop. Each survey brings both up to date."""

    @workflow.init
    def __init__(self, crawl: CrawlRef) -> None:
        self._crawl = crawl
        self._survey = Survey(State.RUNNING)
        self._stop_reason: StopReason | None = None
        self._batches: dict[Handle, str | None] = {}  # with the worker's own queue, if it is on one
        self._avoided_until: dict[str, float] = {}  # own queues whose worker failed a batch
        self._retries: dict[int, Handle] = {}
        self._woken = False
        self._internal_errors: list[str] = []

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        """Something changed in PostgreSQL. The signal carries nothing, so none can be lost."""
        self._woken = True

    @workflow.query(name=PROGRESS)
    def progress(self) -> CrawlProgress:
        survey, budget = self._survey, self._survey.budget
        return CrawlProgress(
            state=survey.state,
            stop_reason=self._stop_reason,
            done=budget.done,
            pending=budget.pending,
            pages=budget.pages,
            bytes=budget.bytes,
            running_seconds=round(budget.seconds, 3),
            pages_left=budget.pages_left,
            bytes_left=budget.bytes_left,
            seconds_left=budget.seconds_left,
            failures=survey.failures,
        )

    @workflow.run
    async def run(self, crawl: CrawlRef) -> CrawlEnd:
        try:
            while await self._step():
                if workflow.info().get_current_history_length() > MAX_HISTORY_EVENTS:
                    # Running activities wind down by themselves. The next run surveys first.
                    workflow.continue_as_new(crawl)
        except (asyncio.CancelledError, ActivityError, ApplicationError) as error:
            await self._end_early(error)
            while self._woken:  # `resume` may have come meanwhile, and found this run still open
                if (await self._look()).state is State.RUNNING:
                    workflow.continue_as_new(crawl)
            raise
        end = self._survey
        return CrawlEnd(crawl.name, end.state, end.stop_reason, end.budget.pages)

    async def _step(self) -> bool:
        """Look, act and wait. False once the crawl has ended."""
        self._collect()
        survey = await self._look()
        if survey.state is State.RUNNING and not self._stop_reason:
            self._start_batches(survey)
            self._start_retries(survey)
            await self._sleep(self._next_look(survey))
        elif self._activities:
            await self._cancel_activities()
        elif survey.state is State.PAUSED:
            await self._sleep(PAUSED_SURVEY_EVERY)
        elif survey.state is not State.RUNNING:
            return self._woken
        elif survey.budget.active:  # an earlier run's batch is winding down, or is dead
            await self._sleep(ORPHAN_SURVEY_EVERY)
        else:
            await self._finish(
                Finish(self._crawl.id, State.FINISHED, self._stop_reason, None, survey.revision)
            )
            return self._woken or self._survey.state in (State.RUNNING, State.PAUSED)
        return True

    @property
    def _activities(self) -> list[Handle]:
        return [*self._batches, *self._retries.values()]

    async def _look(self) -> Survey:
        self._woken = False
        room = MAX_RETRY_ACTIVITIES - len(self._retries)
        request = SurveyRequest(self._crawl.id, list(self._retries), room)
        return await self._update("survey", request, "What is due, and when")

    async def _finish(self, finish: Finish) -> None:
        await self._update("finish", finish, f"End: {finish.stop_reason or finish.state}")

    async def _update(self, activity: str, argument: object, summary: str) -> Survey:
        config = policies.BOOKKEEPING | workflow.ActivityConfig(summary=summary)
        survey: Survey = await workflow.execute_activity(
            activity, argument, result_type=Survey, **config
        )
        self._survey = survey
        is_running = survey.state is State.RUNNING
        self._stop_reason = survey.budget.stop_reason() if is_running else survey.stop_reason
        self._show()
        return survey

    def _start_batches(self, survey: Survey) -> None:
        """One for each worker that there is work for."""
        if survey.batch_due_in is None or survey.batch_due_in > BATCH_LEAD:
            return
        free = (
            queue
            for queue in survey.own_queues
            if queue not in self._batches.values()
            and self._avoided_until.get(queue, 0) < workflow.time()
        )
        while len(self._batches) < max(1, survey.workers):
            self._start_batch(next(free, None))

    def _start_batch(self, own_queue: str | None) -> None:
        """With no `own_queue` any worker may take it, such as one of a release that has none."""
        config = policies.FETCH_BATCH | self._for_visits("Due URLs")
        if own_queue:
            config |= policies.FETCH_BATCH_ON_ONE_WORKER
            config["task_queue"] = worker_queue(workflow.info().task_queue, own_queue)
        handle = workflow.start_activity(
            "fetch_batch", self._crawl, result_type=BatchReport, **config
        )
        self._batches[handle] = own_queue

    def _start_retries(self, survey: Survey) -> None:
        for retry in survey.retries:
            config = policies.RETRY_PAGE | self._for_visits(f"`{retry.label}`")
            self._retries[retry.url_id] = workflow.start_activity("retry_page", retry, **config)

    def _for_visits(self, summary: str) -> workflow.ActivityConfig:
        queue = workflow.info().task_queue
        if self._survey.renders:
            queue = browser_queue(queue)
        if self._survey.runs_code:
            queue = code_queue(queue)
        return workflow.ActivityConfig(summary=summary, task_queue=queue)

    def _next_look(self, survey: Survey) -> float:
        waits = [survey.next_due_in, survey.budget.seconds_left]
        if not self._batches:
            waits.append(survey.batch_due_in)
        if self._activities:
            waits.append(SURVEY_EVERY)
        elif survey.budget.active:
            waits.append(ORPHAN_SURVEY_EVERY)
        return max(0.05, min((wait for wait in waits if wait is not None), default=SURVEY_EVERY))

    async def _sleep(self, seconds: float) -> None:
        self._show()
        with suppress(TimeoutError):
            await workflow.wait_condition(
                lambda: self._woken or any(handle.done() for handle in self._activities),
                timeout=seconds,
                timeout_summary=one_line(self.progress()),
            )

    async def _cancel_activities(self) -> None:
        for handle in self._activities:
            handle.cancel()
        await workflow.wait_condition(lambda: all(handle.done() for handle in self._activities))

    def _collect(self) -> None:
        """Forget the activities that have ended. A URL's failure is in PostgreSQL already."""
        for handle in self._activities:
            if not handle.done() or handle.cancelled():
                continue
            failure = handle.exception()
            cause = failure.cause if isinstance(failure, ActivityError) else None
            if isinstance(cause, ApplicationError) and cause.type == policies.INTERNAL_ERROR:
                self._internal_errors.append(cause.message)
            elif _is_its_workers_fault(cause) and (queue := self._batches.get(handle)):
                self._avoided_until[queue] = workflow.time() + AVOID_FAILING_WORKER
            elif failure is None and isinstance(report := handle.result(), BatchReport):
                self._internal_errors = [] if report.visits else self._internal_errors
        self._batches = {each: queue for each, queue in self._batches.items() if not each.done()}
        self._retries = {url: handle for url, handle in self._retries.items() if not handle.done()}
        if len(self._internal_errors) >= MAX_INTERNAL_ERRORS:
            raise ApplicationError(self._internal_errors[-1], type=policies.INTERNAL_ERROR)

    async def _end_early(self, error: BaseException) -> None:
        """Record a cancellation in the Web UI, or a fault of ours."""
        cause = error.cause if isinstance(error, ActivityError) else error
        if isinstance(cause, ApplicationError):
            finish = Finish(self._crawl.id, State.FAILED, error=cause.message)
        else:
            finish = Finish(self._crawl.id, State.CANCELLED, StopReason.CANCELLED)
        if workflow.patched("end-early-at-a-revision"):
            # Temporal may run `finish` again after a `resume`, which it must not undo.
            with suppress(ActivityError):  # the fault may be in the survey
                finish = replace(finish, revision=(await self._look()).revision)
        await self._finish(finish)
        if finish.revision and self._survey.state is State.RUNNING:
            self._woken = True  # a change came after the survey, perhaps with no signal
        await self._cancel_activities()

    def _show(self) -> None:
        details = current_details(self.progress(), len(self._batches), len(self._retries))
        workflow.set_current_details(details)


def _is_its_workers_fault(cause: BaseException | None) -> bool:
    """The worker never took the batch, or failed at it again and again."""
    if isinstance(cause, ActivityTimeout):
        return cause.type is TimeoutType.SCHEDULE_TO_START
    return isinstance(cause, ApplicationError)
