"""The client writes its calls to Temporal by hand, to save importing the SDK's client."""

import asyncio

from temporalio.client import Client

from crawlctl.workflows.messages import WAKE, WORKFLOW_TASK_TIMEOUT, CrawlRef
from tests.support.histories import workflow_id_of


def test_the_sdk_reads_back_all_that_a_workflow_is_started_with(stack, site):
    crawl = stack.start(site.url("/a"), delay=0)
    (row,) = stack.sql("SELECT id FROM crawl WHERE name = %s", [crawl.name])

    async def check():
        client = await Client.connect(stack.info.temporal_address)
        workflow = client.get_workflow_handle(workflow_id_of(crawl))
        first, second, *_ = (await workflow.fetch_history()).events
        started = first.workflow_execution_started_event_attributes
        arguments = await client.data_converter.decode(started.input.payloads, [CrawlRef])
        assert arguments == [CrawlRef(row.id, crawl.name)]
        assert started.workflow_task_timeout.ToTimedelta() == WORKFLOW_TASK_TIMEOUT
        assert second.workflow_execution_signaled_event_attributes.signal_name == WAKE
        summary = await (await workflow.describe()).static_summary()
        assert summary == f"Crawl of `{site.url('/').rstrip('/')}`"

    asyncio.run(check())
