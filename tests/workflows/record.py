"""Record histories for test_replay.py: `python -m tests.workflows.record NAME`. Needs a browser."""

import asyncio
import gzip
import json
import sys
import tempfile
from pathlib import Path

from temporalio.client import Client

from crawlctl.workflows.run_messages import CHILD_CRAWL_WORKFLOW, ChildRequest
from tests.support.crawling import Stack, until
from tests.support.histories import workflow_id_of
from tests.support.site import Reply, Site, html

HISTORIES = Path(__file__).parent / "histories"
_OF_THE_MACHINE = ("identity", "stackTrace", "normalName", "workerInstanceKey")


def act(stack, site, folder):
    """Take every workflow down its main branches."""
    site.robots("")
    site.fallback(lambda hit: Reply(body=html([f"{hit.path}0", f"{hit.path}1"])))
    site.page("/", ["/flaky", "/broken", "/held"])
    site.route("/flaky", Reply(500), Reply())
    site.route("/broken", Reply(500))
    site.route("/held", Reply(429, headers={"Retry-After": 4}), Reply())
    stack.crawl(site.url("/"), name="retried")

    paused = stack.start(site.url("/p"), name="paused", delay=0.05)
    until(lambda: site.count("/p00"))
    paused.pause()
    until(lambda: not paused.status().active)
    paused.resume(max_time=3)
    paused.wait()

    long = stack.start(site.url("/l"), name="long", delay=0.5)
    asyncio.run(_continue_and_cancel(stack, long))
    long.wait()

    stack.crawl(site.page("/one"), name="small")
    stack.run("screenshot", "small", "-o", folder / "pictures")
    asyncio.run(_run_child(stack, site))
    stack.run("schedule", "create", "small", "--every", "5s", "--keep-runs", 1)
    until(lambda: site.count("/one") > 2)
    stack.run("schedule", "delete", "small")


async def _continue_and_cancel(stack, crawl):
    client = await Client.connect(stack.info.temporal_address)
    workflow = client.get_workflow_handle(workflow_id_of(crawl))
    first_run = (await workflow.describe()).run_id
    while (await workflow.describe()).run_id == first_run:
        await workflow.signal("wake")
    while not (await workflow.describe()).raw_description.pending_activities:
        await asyncio.sleep(0.1)
    await workflow.cancel()


async def _run_child(stack, site):
    client = await Client.connect(stack.info.temporal_address)
    request = ChildRequest(
        urls=[site.page("/child")], name="child", recrawl=None, options={"delay": 0}
    )
    queue = stack.client.task_queue()
    await client.execute_workflow(CHILD_CRAWL_WORKFLOW, request, id="child", task_queue=queue)


async def _save(stack, name):
    client = await Client.connect(stack.info.temporal_address)
    recorded = []
    async for history in client.list_workflows().map_histories():
        events = json.loads(history.to_json(), object_hook=_without_the_machine)
        recorded.append({"id": history.workflow_id, "history": events})
    HISTORIES.mkdir(exist_ok=True)
    (HISTORIES / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(recorded).encode()))
    print(f"Recorded {len(recorded)} histories.")


def _without_the_machine(fields):
    if fields.get("kind") == "TASK_QUEUE_KIND_STICKY":
        return fields | {"name": "sticky"}
    return {key: value for key, value in fields.items() if key not in _OF_THE_MACHINE}


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Stack(Path(folder) / "home") as stack,
        Site() as s,
    ):
        act(stack, s, Path(folder))
        asyncio.run(_save(stack, sys.argv[1]))
