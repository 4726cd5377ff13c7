"""Joining a worker's parts to the two servers, and parting from them in order."""

import asyncio
import logging
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from temporalio import activity
from temporalio.client import Client
from temporalio.runtime import (
    LogForwardingConfig,
    LoggingConfig,
    PrometheusConfig,
    Runtime,
    TelemetryConfig,
    TelemetryFilter,
)
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from crawlctl.activities.begin_child_crawl import BeginChildCrawl
from crawlctl.activities.begin_scheduled_run import BeginScheduledRun
from crawlctl.activities.fetch_batch import FetchBatch
from crawlctl.activities.finish import FinishCrawl
from crawlctl.activities.prune_runs import PruneRuns
from crawlctl.activities.retry_page import RetryPage
from crawlctl.activities.survey import SurveyCrawl
from crawlctl.activities.take_screenshots import TakeScreenshots
from crawlctl.client import temporal
from crawlctl.client.servers import Servers
from crawlctl.engine import meters
from crawlctl.engine.browser.shared import SharedBrowser
from crawlctl.engine.heartbeat import Heartbeat
from crawlctl.engine.politeness.connections import ConnectionLimit
from crawlctl.engine.services import Services
from crawlctl.rules.errors import ServerUnreachable
from crawlctl.rules.states import State
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls
from crawlctl.store.queue.workers import BROWSER, PLAIN
from crawlctl.web.browser.chromium import find_chromium
from crawlctl.web.http.client import HttpClient
from crawlctl.worker import metrics
from crawlctl.workflows.crawl import CrawlWorkflow
from crawlctl.workflows.messages import (
    ROLL_CALL_QUEUE,
    CrawlRef,
    browser_queue,
    code_queue,
    task_queue,
    worker_queue,
)
from crawlctl.workflows.runs import ChildCrawlWorkflow, ScheduledRunWorkflow
from crawlctl.workflows.screenshots import ScreenshotWorkflow

BATCH_CONNECTIONS = 6
HEARTBEAT_CONNECTIONS = 2  # renewals and leases
MAX_ACTIVITIES = 2000  # nearly all of them wait; --connections bounds the work
TEMPORAL_FAREWELL = 5.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerSettings:
    connections: int
    metrics_host: str
    metrics_port: int | None
    browser: bool
    allows_code: bool = False


async def serve(servers: Servers, settings: WorkerSettings, stopping: asyncio.Event) -> None:
    browser = SharedBrowser(await find_chromium()) if settings.browser else None
    await servers.start()
    url = (await servers.database()).url
    await servers.close()  # from here on, only a scrape of the metrics needs it
    name = f"{os.getpid()}@{socket.gethostname()}"
    sdk_metrics = metrics.loopback_address() if settings.metrics_port else None
    client = await temporal.connect(
        servers.temporal_settings(),
        runtime=_runtime(sdk_metrics),
        identity=f"{name}/{servers.database_id}",
    )
    await temporal.check(client, servers.database_id)

    async with AsyncExitStack() as stack:
        database = Database(url, BATCH_CONNECTIONS, for_worker=True)
        heartbeat_database = Database(url, HEARTBEAT_CONNECTIONS, for_worker=True)
        stack.push_async_callback(database.close)
        stack.push_async_callback(heartbeat_database.close)
        role, allows_code = BROWSER if browser else PLAIN, settings.allows_code
        own_queue = secrets.token_hex(6)
        heartbeat = Heartbeat(
            heartbeat_database, name, role, runs_code=allows_code, own_queue=own_queue
        )
        http = await stack.enter_async_context(HttpClient())
        connections = ConnectionLimit(settings.connections)
        services = Services(
            database, http, heartbeat, connections, browser, allows_code=allows_code
        )
        stack.push_async_callback(services.reader.close)
        if browser:
            stack.push_async_callback(browser.chromium.close)
        meters.CONNECTIONS.set_function(lambda: services.connections.in_use)
        if sdk_metrics and settings.metrics_port:
            address = settings.metrics_host, settings.metrics_port
            page = metrics.serving(*address, servers, sdk_metrics, heartbeat.health_problem)
            await stack.enter_async_context(page)
        workers = _workers(client, servers.database_id, own_queue, services)

        await heartbeat.renew()
        stack.push_async_callback(heartbeat.retire)
        renewing = asyncio.create_task(heartbeat.run())
        stack.callback(renewing.cancel)
        polling = [asyncio.create_task(worker.run()) for worker in workers]
        log.info("Working on the task queue %s.", workers[0].task_queue)
        await _wake_crawls(client, database)
        told_to_stop = asyncio.create_task(stopping.wait())
        await asyncio.wait([told_to_stop, renewing, *polling], return_when=asyncio.FIRST_COMPLETED)
        await _wind_down(workers, heartbeat)
        for task in (renewing, *polling):
            if task.done() and (error := task.exception()):
                raise ServerUnreachable(f"The worker had to stop ({error}); start it again.")


def _runtime(metrics_address: str | None) -> Runtime:
    logs = LoggingConfig(
        TelemetryFilter(core_level="WARN", other_level="ERROR"),
        LogForwardingConfig(logging.getLogger("temporalio.core")),
    )
    exporter = PrometheusConfig(bind_address=metrics_address) if metrics_address else None
    return Runtime(telemetry=TelemetryConfig(logging=logs, metrics=exporter))


def _workers(client: Client, database_id: str, own_queue: str, services: Services) -> list[Worker]:
    queue = task_queue(database_id)
    workflows: list[type]
    activities: list[Callable[..., object]]
    own_name = worker_queue(queue, own_queue)
    fetch_batch = FetchBatch(services, own_name).fetch_batch
    visits: list[Callable[..., object]] = [fetch_batch, RetryPage(services).retry_page]
    if services.browser:
        queue, workflows = browser_queue(queue), [ScreenshotWorkflow]
        activities = [TakeScreenshots(services).take_screenshots]
    else:
        workflows = [CrawlWorkflow, ScheduledRunWorkflow, ChildCrawlWorkflow]
        activities = [
            SurveyCrawl(services).survey,
            FinishCrawl(services).finish,
            BeginScheduledRun(services).begin_scheduled_run,
            BeginChildCrawl(services).begin_child_crawl,
            PruneRuns(services).prune_runs,
        ]
    # With one poll open and no eager tasks, a shared queue's tasks go round the workers in turn.
    one_poll = PollerBehaviorSimpleMaximum(1)
    # Otherwise each run reads its workflow from disk, where an upgrade may have replaced it.
    sandbox = SandboxRestrictions.default.with_passthrough_modules("crawlctl")
    polling = partial(
        Worker,
        client,
        max_concurrent_activities=MAX_ACTIVITIES,
        activity_task_poller_behavior=one_poll,
        max_heartbeat_throttle_interval=timedelta(seconds=1),
        graceful_shutdown_timeout=timedelta(hours=1),
    )
    main = polling(
        task_queue=queue,
        workflows=workflows,
        workflow_runner=SandboxedWorkflowRunner(restrictions=sandbox),
        activities=[*visits, *activities],
        disable_eager_activity_execution=True,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
    )
    roll_call = Worker(
        client,
        task_queue=ROLL_CALL_QUEUE,
        activities=[_present],
        activity_task_poller_behavior=one_poll,
    )
    workers = [main, roll_call, polling(task_queue=own_name, activities=[fetch_batch])]
    if services.allows_code:
        workers.append(polling(task_queue=code_queue(queue), activities=visits))
    return workers


@activity.defn(name="present")
async def _present() -> None:
    """Never called. A worker must have an activity to poll the roll-call queue at all."""


async def _wake_crawls(client: Client, database: Database) -> None:
    """So that each running crawl gives this worker a batch now."""
    with suppress(ServerUnreachable):
        for crawl in await crawls.every(database):
            if crawl.state is State.RUNNING:
                await temporal.nudge(client, CrawlRef(crawl.id, crawl.name))


async def _wind_down(workers: list[Worker], heartbeat: Heartbeat) -> None:
    """Wait for every batch to commit, but only briefly for a Temporal that may be away."""
    heartbeat.is_leaving = True
    with suppress(ServerUnreachable):
        await heartbeat.renew()
    farewell = asyncio.gather(*(worker.shutdown() for worker in workers), return_exceptions=True)
    while not farewell.done() and heartbeat.has_batches:
        await asyncio.wait([farewell], timeout=0.1)
    await asyncio.wait([farewell], timeout=TEMPORAL_FAREWELL)
