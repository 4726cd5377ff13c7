"""A change that fails here would break crawls that are running. See docs/development.md."""

import gzip
import json

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from crawlctl.workflows import crawl
from crawlctl.workflows.runs import ChildCrawlWorkflow, ScheduledRunWorkflow
from crawlctl.workflows.screenshots import ScreenshotWorkflow
from tests.workflows.record import HISTORIES

WORKFLOWS = [crawl.CrawlWorkflow, ChildCrawlWorkflow, ScheduledRunWorkflow, ScreenshotWorkflow]
RECORDINGS = sorted(HISTORIES.glob("*.json.gz"))


def histories_in(path):
    recorded = json.loads(gzip.decompress(path.read_bytes()))
    return [WorkflowHistory.from_json(run["id"], run["history"]) for run in recorded]


async def replay(path, **options):
    async def each():
        for history in histories_in(path):
            yield history

    await Replayer(workflows=WORKFLOWS, **options).replay_workflows(each())


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.name)
async def test_recorded_histories_replay_in_the_sandbox(path):
    await replay(path)


def test_the_recordings_cover_every_workflow_and_ending():
    histories = [history for path in RECORDINGS for history in histories_in(path)]
    starts = [h.events[0].workflow_execution_started_event_attributes for h in histories]
    assert {start.workflow_type.name for start in starts} == {w.__name__ for w in WORKFLOWS}
    endings = {history.events[-1].WhichOneof("attributes") for history in histories}
    for ending in ("completed", "canceled", "continued_as_new"):
        assert f"workflow_execution_{ending}_event_attributes" in endings


async def test_an_added_timer_is_caught(monkeypatch):
    look = crawl.CrawlWorkflow._look

    async def look_later(self):
        await workflow.sleep(1)
        return await look(self)

    monkeypatch.setattr(crawl.CrawlWorkflow, "_look", look_later)
    with pytest.raises(workflow.NondeterminismError):
        await replay(RECORDINGS[0], workflow_runner=UnsandboxedWorkflowRunner())
