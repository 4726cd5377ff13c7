"""Reaching Temporal, and the one place where its errors become ours."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from crawlctl.rules.errors import ServerUnreachable, UsageError
from crawlctl.workflows.messages import (
    CRAWL_WORKFLOW,
    ROLL_CALL_QUEUE,
    SCREENSHOT_WORKFLOW,
    WAKE,
    WORKFLOW_TASK_TIMEOUT,
    CrawlRef,
    browser_queue,
    screenshot_workflow_id,
    task_queue,
    workflow_id,
)

CONNECT_SECONDS = 5
RPC_TIMEOUT = timedelta(seconds=10)
STUCK_ATTEMPTS = 4
POLLER_FRESH_SECONDS = 75  # a poll lasts a minute, and is listed for five


@dataclass(frozen=True)
class Sighting:
    """What Temporal knows of a crawl."""

    is_running: bool
    is_stuck: bool  # workers keep failing to run its workflow
    storage_error: str | None
    has_pollers: bool
    strangers: list[str]  # workers that poll for another database


def settings(local_address: str | None = None) -> dict[str, Any]:
    """The local stack's server, or the one that the SDK's standard variables name."""
    if local_address:
        return {"target_host": local_address, "namespace": "default"}
    try:
        config = ClientConfig.load_client_connect_config()
    except Exception as error:
        raise UsageError(
            f"The TEMPORAL_ settings cannot be read ({error}); correct them."
        ) from None
    return {"target_host": "localhost:7233", "namespace": "default", **config}


async def connect(config: dict[str, Any], **extras: Any) -> Client:
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            return await Client.connect(**config, **extras)
    except (RuntimeError, ValueError, TimeoutError) as error:
        text = str(error)
        known = ("Connection refused", "dns error", "certificate", "Unauthenticated", "invalid")
        cause = next((k.lower() for k in known if k.lower() in text.lower()), "no answer")
        raise ServerUnreachable(
            f"Temporal at {config['target_host']} is unreachable ({cause}); "
            "check that it runs, and TEMPORAL_ADDRESS with its TLS and API key settings."
        ) from None


@contextmanager
def translated_errors(client: Client) -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        raise ServerUnreachable(
            f"Temporal at {client.service_client.config.target_host} failed "
            f"({error.message[:200].rstrip('.')}); check that it runs, and TEMPORAL_NAMESPACE."
        ) from None


async def check(client: Client, database_id: str) -> None:
    """Fail now if the namespace cannot be used."""
    with translated_errors(client):
        await _pollers(client, task_queue(database_id))


async def wake(client: Client, database_id: str, crawl: CrawlRef, summary: str) -> None:
    """Tell the crawl's workflow to look at PostgreSQL, and start it if it is not running."""
    id_ = workflow_id(crawl.name, crawl.id)
    await _signal_with_start(client, CRAWL_WORKFLOW, crawl, id_, task_queue(database_id), summary)


async def nudge(client: Client, crawl: CrawlRef) -> None:
    """Like `wake`, but only for a workflow that is running."""
    handle = client.get_workflow_handle(workflow_id(crawl.name, crawl.id))
    with translated_errors(client), unless_missing():
        await handle.signal(WAKE, rpc_timeout=timedelta(seconds=2))


async def wake_screenshots(client: Client, database_id: str, crawl: CrawlRef) -> None:
    """Like `wake`, for the workflow that takes the crawl's screenshots."""
    id_ = screenshot_workflow_id(crawl.name, crawl.id)
    queue = browser_queue(task_queue(database_id))
    await _signal_with_start(client, SCREENSHOT_WORKFLOW, crawl, id_, queue)


async def _signal_with_start(
    client: Client, workflow: str, crawl: CrawlRef, id_: str, queue: str, summary: str | None = None
) -> None:
    with translated_errors(client):
        await client.start_workflow(
            workflow,
            crawl,
            id=id_,
            task_queue=queue,
            task_timeout=WORKFLOW_TASK_TIMEOUT,
            start_signal=WAKE,
            static_summary=summary,
            rpc_timeout=RPC_TIMEOUT,
        )


async def takes_screenshots(client: Client, crawl: CrawlRef) -> bool:
    handle = client.get_workflow_handle(screenshot_workflow_id(crawl.name, crawl.id))
    with translated_errors(client), unless_missing():
        description = await handle.describe(rpc_timeout=RPC_TIMEOUT)
        return description.status is WorkflowExecutionStatus.RUNNING
    return False


async def sight(client: Client, database_id: str, crawl: CrawlRef) -> Sighting:
    is_running, is_stuck, storage_error = False, False, None
    with translated_errors(client):
        with unless_missing():
            handle = client.get_workflow_handle(workflow_id(crawl.name, crawl.id))
            description = await handle.describe(rpc_timeout=RPC_TIMEOUT)
            is_running = description.status is WorkflowExecutionStatus.RUNNING
            is_stuck = description.raw_description.pending_workflow_task.attempt >= STUCK_ATTEMPTS
            for pending in description.raw_description.pending_activities:
                failure = pending.last_failure
                is_waiting = not pending.HasField("last_started_time")
                if failure.application_failure_info.type == "StorageUnavailable" and is_waiting:
                    storage_error = failure.message
        ours, everyone = await asyncio.gather(
            _pollers(client, task_queue(database_id)), _pollers(client, ROLL_CALL_QUEUE)
        )
    strangers = [name for name in everyone if not name.endswith(f"/{database_id}")]
    return Sighting(is_running, is_stuck, storage_error, bool(ours), strangers)


async def _pollers(client: Client, queue: str) -> list[str]:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    answer = await client.workflow_service.describe_task_queue(request, timeout=RPC_TIMEOUT)
    oldest = time.time() - POLLER_FRESH_SECONDS
    return [p.identity for p in answer.pollers if p.last_access_time.seconds > oldest]


@contextmanager
def unless_missing() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
