import time

import pytest

from crawlctl.engine.batch.buffer import CommitBuffer
from crawlctl.engine.batch.timing import FIRST_IDLE_POLL, GATHER, CommitTimer
from tests.engine.clock import Clock


@pytest.mark.parametrize(("is_idle", "seconds"), [(False, GATHER), (True, FIRST_IDLE_POLL)])
def test_only_a_batch_with_visits_under_way_waits_to_gather_more(is_idle, seconds):
    async def waiting():
        buffer, began = CommitBuffer(memory=None), time.monotonic()
        buffer.add_released(1, due_in=0)
        await CommitTimer(buffer).wait(is_idle=is_idle)
        return time.monotonic() - began

    assert Clock().run(waiting()) == pytest.approx(seconds, abs=0.001)
