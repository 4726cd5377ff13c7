import signal
import subprocess
import sys
import time

import pytest

PROGRAM = """
import asyncio, re, sys, time
from crawlctl.worker import watchdog

watchdog.PATIENCE = 2

async def culprit():
    watching = asyncio.create_task(watchdog.keep_watch())
    await asyncio.sleep(0)
    print("watched", flush=True)
    %s

asyncio.run(culprit())
"""


def start(statement):
    command = [sys.executable, "-c", PROGRAM % statement]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "watched\n"
    return process


@pytest.mark.parametrize("statement", ["time.sleep(60)", "re.match('(a+)+b', 'a' * 60)"])
def test_a_stuck_loop_ends_the_process_and_says_where(statement):
    process = start(statement)
    assert "in culprit" in process.communicate()[1]
    assert process.returncode == -signal.SIGPROF


def test_a_process_that_was_frozen_carries_on():
    process = start("await asyncio.sleep(5)")
    process.send_signal(signal.SIGSTOP)
    time.sleep(3.5)
    process.send_signal(signal.SIGCONT)
    assert (process.communicate()[1], process.returncode) == ("", 0)
