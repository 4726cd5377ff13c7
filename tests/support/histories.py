"""Reading a crawl's workflow history."""

import asyncio

from temporalio.client import Client
from temporalio.converter import DataConverter


def histories(stack, crawl):
    """Those of the latest run and of all that it continues, oldest first."""

    async def fetch():
        client = await Client.connect(stack.info.temporal_address)
        found, run_id = [], None
        while run_id != "":
            handle = client.get_workflow_handle(workflow_id_of(crawl), run_id=run_id)
            found.insert(0, await handle.fetch_history())
            started = found[0].events[0].workflow_execution_started_event_attributes
            run_id = started.continued_execution_run_id
        return found

    return asyncio.run(fetch())


def pending_activities(stack, crawl):
    described = _ask(stack, crawl, lambda workflow: workflow.describe())
    return described.raw_description.pending_activities


def query(stack, crawl, name):
    return _ask(stack, crawl, lambda workflow: workflow.query(name))


def cancel(stack, crawl):
    """As the Web UI's button does."""
    _ask(stack, crawl, lambda workflow: workflow.cancel())


def continue_as_new(stack, crawl):
    """Fill its history, until it goes on as a new run."""

    async def fill(workflow):
        first_run = (await workflow.describe()).run_id
        while (await workflow.describe()).run_id == first_run:
            for _ in range(20):
                await workflow.signal("wake")

    _ask(stack, crawl, fill)


def _ask(stack, crawl, question):
    async def ask():
        client = await Client.connect(stack.info.temporal_address)
        return await question(client.get_workflow_handle(workflow_id_of(crawl)))

    return asyncio.run(ask())


def workflow_id_of(crawl):
    return f"crawl/{crawl.name}/{crawl._inner._id}"


def has_ended(history):
    return history.events[-1].HasField("workflow_execution_completed_event_attributes")


def last_argument(history, activity, kind):
    scheduled = (event.activity_task_scheduled_event_attributes for event in history.events)
    *_, last = (each for each in scheduled if each.activity_type.name == activity)
    return DataConverter.default.payload_converter.from_payload(last.input.payloads[0], kind)


def failures(history):
    """For each retry_page: the type that Temporal last retried, and the type that ended it."""
    retried, ended = {}, {}
    for event in history.events:
        scheduled = event.activity_task_scheduled_event_attributes
        started = event.activity_task_started_event_attributes
        failed = event.activity_task_failed_event_attributes
        if scheduled.activity_type.name == "retry_page":
            retried[event.event_id] = ended[event.event_id] = ""
        elif started.scheduled_event_id in retried:
            retried[started.scheduled_event_id] = started.last_failure.application_failure_info.type
        elif failed.scheduled_event_id in ended:
            ended[failed.scheduled_event_id] = failed.failure.application_failure_info.type
    return sorted(zip(retried.values(), ended.values(), strict=True))
