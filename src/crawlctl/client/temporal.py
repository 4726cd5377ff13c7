"""Reaching Temporal, and the one place where its errors become ours.

The SDK's `Client` is slow to import, so that waits until one is made. On the local stack,
`start` and `status` do without it, and make their few gRPC calls on a `BareClient`.
"""

from __future__ import annotations

import asyncio
import json
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

from temporalio.api.common.v1 import Payload, Payloads, WorkflowExecution, WorkflowType
from temporalio.api.enums.v1 import TaskQueueType, WorkflowExecutionStatus
from temporalio.api.sdk.v1 import UserMetadata
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import (
    DescribeTaskQueueRequest,
    DescribeWorkflowExecutionRequest,
    DescribeWorkflowExecutionResponse,
    SignalWithStartWorkflowExecutionRequest,
    SignalWorkflowExecutionRequest,
)
from temporalio.service import ConnectConfig, RPCError, RPCStatusCode, ServiceClient

from crawlctl.rules.errors import ServerUnreachable, UsageError
from crawlctl.rules.states import Wait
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

if TYPE_CHECKING:
    from temporalio.client import Client

CONNECT_SECONDS = 5
RPC_TIMEOUT = timedelta(seconds=10)
STUCK_ATTEMPTS = 4
POLLER_FRESH_SECONDS = 75  # a poll lasts a minute, and is listed for five
HEARTBEAT_FRESH_SECONDS = 4


class BareClient(NamedTuple):
    """The two parts of a `Client` that plain gRPC calls need."""

    service_client: ServiceClient
    namespace: str


@dataclass(frozen=True)
class Sighting:
    """What Temporal knows of a crawl."""

    is_running: bool
    is_stuck: bool  # workers keep failing to run its workflow
    storage_error: str | None  # of an activity that waits to be tried again
    past_storage_error: str | None  # of one that is being tried again
    waits_for: Wait | None  # most of its batches
    has_pollers: bool
    strangers: list[str]  # workers that poll for another database


def settings(local_address: str | None = None) -> dict[str, Any]:
    """The local stack's server, or the one that the SDK's standard variables name."""
    if local_address:
        return {"target_host": local_address, "namespace": "default"}
    from temporalio.envconfig import ClientConfig

    try:
        config = ClientConfig.load_client_connect_config()
    except Exception as error:
        raise UsageError(
            f"The TEMPORAL_ settings cannot be read ({error}); correct them."
        ) from None
    return {"target_host": "localhost:7233", "namespace": "default", **config}


async def connect(config: dict[str, Any], patience: float | None = None, **extras: Any) -> Client:
    """`patience` is in seconds. It begins after the import, which a busy machine makes long."""
    from temporalio.client import Client

    async with _connecting(config["target_host"], patience):
        return await Client.connect(**config, **extras)


async def connect_bare(config: dict[str, Any], patience: float | None) -> BareClient:
    """Only for the local stack, whose server needs no TLS, key or plugin."""
    async with _connecting(address := config["target_host"], patience):
        return BareClient(await ServiceClient.connect(ConnectConfig(address)), config["namespace"])


@asynccontextmanager
async def _connecting(address: str, patience: float | None) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(patience or CONNECT_SECONDS):
            yield
    except (RuntimeError, ValueError, TimeoutError) as error:
        text = str(error)
        known = ("Connection refused", "dns error", "certificate", "Unauthenticated", "invalid")
        cause = next((k.lower() for k in known if k.lower() in text.lower()), "no answer")
        raise ServerUnreachable(
            f"Temporal at {address} is unreachable ({cause}); "
            "check that it runs, and TEMPORAL_ADDRESS with its TLS and API key settings."
        ) from None


@contextmanager
def translated_errors(client: Client | BareClient) -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        raise ServerUnreachable(
            f"Temporal at {client.service_client.config.target_host} failed "
            f"({error.message[:200].rstrip('.')}); check that it runs, and TEMPORAL_NAMESPACE."
        ) from None


async def check(client: Client | BareClient, database_id: str) -> None:
    """Fail now if the namespace cannot be used."""
    with translated_errors(client):
        await _pollers(client, task_queue(database_id))


async def wake(
    client: Client | BareClient, database_id: str, crawl: CrawlRef, summary: str
) -> None:
    """Tell the crawl's workflow to look at PostgreSQL, and start it if it is not running."""
    id_ = workflow_id(crawl.name, crawl.id)
    await _signal_with_start(client, CRAWL_WORKFLOW, crawl, id_, task_queue(database_id), summary)


async def nudge(client: Client | BareClient, crawl: CrawlRef) -> None:
    """Like `wake`, but only for a workflow that is running."""
    request = SignalWorkflowExecutionRequest(
        namespace=client.namespace,
        workflow_execution=WorkflowExecution(workflow_id=workflow_id(crawl.name, crawl.id)),
        signal_name=WAKE,
        identity=client.service_client.config.identity,
        request_id=str(uuid.uuid4()),
    )
    service = client.service_client.workflow_service
    with translated_errors(client), unless_missing():
        await service.signal_workflow_execution(request, retry=True, timeout=timedelta(seconds=2))


async def wake_screenshots(client: Client, database_id: str, crawl: CrawlRef) -> None:
    """Like `wake`, for the workflow that takes the crawl's screenshots."""
    id_ = screenshot_workflow_id(crawl.name, crawl.id)
    queue = browser_queue(task_queue(database_id))
    await _signal_with_start(client, SCREENSHOT_WORKFLOW, crawl, id_, queue)


async def _signal_with_start(
    client: Client | BareClient,
    workflow: str,
    crawl: CrawlRef,
    id_: str,
    queue: str,
    summary: str | None = None,
) -> None:
    request = SignalWithStartWorkflowExecutionRequest(
        namespace=client.namespace,
        workflow_id=id_,
        workflow_type=WorkflowType(name=workflow),
        task_queue=TaskQueue(name=queue),
        input=Payloads(payloads=[_payload(asdict(crawl))]),
        signal_name=WAKE,
        user_metadata=UserMetadata(summary=_payload(summary)) if summary else None,
        identity=client.service_client.config.identity,
        request_id=str(uuid.uuid4()),
    )
    request.workflow_task_timeout.FromTimedelta(WORKFLOW_TASK_TIMEOUT)
    service = client.service_client.workflow_service
    with translated_errors(client):
        await service.signal_with_start_workflow_execution(request, retry=True, timeout=RPC_TIMEOUT)


def _payload(value: object) -> Payload:
    """As the SDK's default converter writes it."""
    data = json.dumps(value, separators=(",", ":")).encode()
    return Payload(metadata={"encoding": b"json/plain"}, data=data)


async def takes_screenshots(client: Client, crawl: CrawlRef) -> bool:
    with translated_errors(client):
        return _is_running(await _describe(client, screenshot_workflow_id(crawl.name, crawl.id)))


async def sight(client: Client | BareClient, database_id: str, crawl: CrawlRef) -> Sighting:
    with translated_errors(client):
        workflow = await _describe(client, workflow_id(crawl.name, crawl.id))
        ours, everyone = await asyncio.gather(
            _pollers(client, task_queue(database_id)), _pollers(client, ROLL_CALL_QUEUE)
        )
    return Sighting(
        is_running=_is_running(workflow),
        is_stuck=workflow.pending_workflow_task.attempt >= STUCK_ATTEMPTS,
        storage_error=_storage_error(workflow, is_started=False),
        past_storage_error=_storage_error(workflow, is_started=True),
        waits_for=_waits_for(workflow),
        has_pollers=bool(ours),
        strangers=[name for name in everyone if not name.endswith(f"/{database_id}")],
    )


async def _describe(client: Client | BareClient, id_: str) -> DescribeWorkflowExecutionResponse:
    """Empty if there is no such workflow."""
    request = DescribeWorkflowExecutionRequest(
        namespace=client.namespace, execution=WorkflowExecution(workflow_id=id_)
    )
    service = client.service_client.workflow_service
    with unless_missing():
        return await service.describe_workflow_execution(request, retry=True, timeout=RPC_TIMEOUT)
    return DescribeWorkflowExecutionResponse()


def _is_running(workflow: DescribeWorkflowExecutionResponse) -> bool:
    status = workflow.workflow_execution_info.status
    return status == WorkflowExecutionStatus.WORKFLOW_EXECUTION_STATUS_RUNNING


def _storage_error(workflow: DescribeWorkflowExecutionResponse, *, is_started: bool) -> str | None:
    for pending in workflow.pending_activities:
        failure = pending.last_failure
        is_of_storage = failure.application_failure_info.type == "StorageUnavailable"
        if is_of_storage and pending.HasField("last_started_time") == is_started:
            return failure.message
    return None


def _waits_for(workflow: DescribeWorkflowExecutionResponse) -> Wait | None:
    """From the heartbeats. A batch that only waits for the site may just have nothing to do."""
    oldest = time.time() - HEARTBEAT_FRESH_SECONDS
    waits = Counter(
        json.loads(payload.data).get("waits_for")
        for pending in workflow.pending_activities
        if pending.activity_type.name == "fetch_batch"
        and pending.last_heartbeat_time.seconds > oldest
        for payload in pending.heartbeat_details.payloads
    )
    known = [wait for wait in Wait if waits[wait]]
    return max(known, key=lambda wait: (wait is not Wait.SITE, waits[wait]), default=None)


async def _pollers(client: Client | BareClient, queue: str) -> list[str]:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    service = client.service_client.workflow_service
    answer = await service.describe_task_queue(request, timeout=RPC_TIMEOUT)
    oldest = time.time() - POLLER_FRESH_SECONDS
    return [p.identity for p in answer.pollers if p.last_access_time.seconds > oldest]


@contextmanager
def unless_missing() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status is not RPCStatusCode.NOT_FOUND:
            raise
