import json
import logging
import uuid
from datetime import timedelta

import pytest
from temporalio import activity, workflow
from temporalio.client import Client, WorkflowFailureError
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from crawlctl.worker.logs import set_up_logs

SDK_LOG = logging.getLogger("temporalio.activity")


@activity.defn
async def fail():
    SDK_LOG.warning("Another warning")
    raise ApplicationError("The cause", non_retryable=True)


@workflow.defn(sandboxed=False)
class Failing:
    @workflow.run
    async def run(self):
        await workflow.execute_activity(fail, start_to_close_timeout=timedelta(minutes=1))


@pytest.fixture
def own_loggers(monkeypatch):
    """Undoes what set_up_logs does to this process."""
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(SDK_LOG, "filters", [])
    levels = {log: log.level for log in (logging.root, logging.getLogger("crawlctl"))}
    yield
    for log, level in levels.items():
        log.setLevel(level)


async def test_the_sdks_line_on_a_failed_activity_is_dropped(stack, own_loggers, capsys):
    """The line is known by its wording, which a new release of the SDK may change."""
    temporal = await Client.connect(stack.info.temporal_address)

    async def lines_of_a_failure():
        name = str(uuid.uuid4())
        async with Worker(temporal, task_queue=name, workflows=[Failing], activities=[fail]):
            with pytest.raises(WorkflowFailureError):
                await temporal.execute_workflow(Failing.run, id=name, task_queue=name)
        return [json.loads(line) for line in capsys.readouterr().err.splitlines()]

    set_up_logs("info")
    assert [line["message"] for line in await lines_of_a_failure()] == ["Another warning"]

    SDK_LOG.filters.clear()
    _, dropped = await lines_of_a_failure()
    assert "The cause" in dropped["exception"]
