import asyncio
import threading
import uuid

import psycopg
import pytest
from temporalio.client import Client, WorkflowFailureError
from temporalio.worker import Worker

from crawlctl import CrawlEnd
from crawlctl.engine.runs import CrawlStarter
from crawlctl.store.database import Database
from crawlctl.workflows.run_messages import ChildRequest
from tests.support.changing import with_etag
from tests.support.crawling import until
from tests.support.site import html
from tests.support.user_workflow import UserWorkflow


@pytest.fixture
async def temporal(stack):
    return await Client.connect(stack.info.temporal_address)


@pytest.fixture
async def start(stack, temporal):
    queue = str(uuid.uuid4())

    async def start(*urls, **keywords):
        keywords = {"task_queue": stack.client.task_queue(), "name": queue, "delay": 0} | keywords
        return await temporal.start_workflow(
            UserWorkflow.run, args=[urls, keywords], id=str(uuid.uuid4()), task_queue=queue
        )

    async with Worker(temporal, task_queue=queue, workflows=[UserWorkflow]):
        yield start


async def whole_history(temporal, workflow_id):
    """Of a workflow and all its children, as the bytes that Temporal stores."""
    stored = b""
    async for event in temporal.get_workflow_handle(workflow_id).fetch_history_events():
        stored += event.SerializeToString()
        if child := event.start_child_workflow_execution_initiated_event_attributes.workflow_id:
            stored += await whole_history(temporal, child)
    return stored


async def test_a_child_recrawl_sends_secrets_that_no_history_holds(stack, site, temporal, start):
    site.route("/", with_etag(html()))
    old = stack.crawl(site.url("/"), header="X-Key: s3cret")
    handle = await start(recrawl=old.name, name="child-recrawl", max_time="1h")
    assert await handle.result() == CrawlEnd("child-recrawl", "finished", "exhausted", 1)
    assert site.hits("/")[1].header("x-key") == "s3cret"
    assert site.hits("/")[1].header("if-none-match")
    history = await whole_history(temporal, handle.id)
    assert b"fetch_batch" in history
    assert b"s3cret" not in history


async def test_a_bad_order_fails_the_workflow_and_starts_nothing(stack, site, start):
    taken = stack.crawl(site.url("/taken")).name
    before = len(stack.client.crawls())
    for urls, keywords, message in [
        ([site.url()], {"header": "X-Key: 1"}, "header would be kept in Temporal's history"),
        ([site.url()], {"proxy": site.url()}, "proxy would be kept in Temporal's history"),
        ([site.url()], {"headers": "X-Key: 1"}, "did you mean 'header'"),
        ([site.url(host="me:pw@127.0.0.1")], {}, "password would be kept"),
        ([site.url()], {"extract": "a=[["}, "--extract"),
        ([site.url()], {"name": taken}, "exists"),
        ([], {"recrawl": "nowhere"}, "no crawl named"),
        ([], {}, "either URLs or recrawl"),
    ]:
        with pytest.raises(WorkflowFailureError) as failure:
            await (await start(*urls, **keywords)).result()
        error = failure.value
        while error.cause:
            error = error.cause
        assert message in error.message
    assert len(stack.client.crawls()) == before


@pytest.mark.parametrize("ending", ["cancel", "terminate"])
async def test_the_crawl_is_cancelled_with_the_workflow(stack, site, start, ending):
    site.page("/", wait=(go := threading.Event()))
    handle = await start(site.url("/"), name=f"child-{ending}")
    await asyncio.to_thread(until, lambda: site.count("/"))
    await getattr(handle, ending)()
    status = await asyncio.to_thread(stack.client.crawl(f"child-{ending}").wait)
    assert status.state == "cancelled"
    go.set()


async def test_a_cancel_that_comes_while_the_crawl_is_being_written_reaches_it(stack, site, start):
    with psycopg.connect(stack.info.database_url) as holder:
        holder.execute("LOCK TABLE crawlctl.run")
        handle = await start(site.url("/"), name="child-early")
        waiting = "SELECT pid FROM pg_locks WHERE relation = 'run'::regclass AND NOT granted"
        await asyncio.to_thread(until, lambda: stack.sql(waiting))
        await handle.cancel()
        while not any(
            event.HasField("external_workflow_execution_cancel_requested_event_attributes")
            for event in (await handle.fetch_history()).events
        ):
            await asyncio.sleep(0.02)
    with pytest.raises(WorkflowFailureError):
        await handle.result()
    assert stack.client.crawl("child-early").status().state == "cancelled"


async def test_beginning_twice_makes_one_crawl(stack, site):
    database = Database(stack.info.database_url)
    begin = CrawlStarter(database, str(uuid.uuid4())).begin_child
    request = ChildRequest("once", [site.url()], None, {})
    at_once = await asyncio.gather(begin(request), begin(request))
    assert {*at_once} == {await begin(request)}
    await database.close()
