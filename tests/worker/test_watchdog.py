import shutil
import signal
import subprocess
import sys
import time
from subprocess import PIPE

import pytest

PROGRAM = """
import asyncio, re, sys, threading, time
from crawlctl.worker import watchdog

watchdog.PATIENCE = 2

async def two_looks_after_a_line_of_input():
    await asyncio.to_thread(sys.stdin.readline)
    looks, sleep = threading.Semaphore(0), time.sleep  # the watchdog sleeps after each look
    time.sleep = lambda seconds: (looks.release(), sleep(seconds))
    for _ in range(2):
        await asyncio.to_thread(looks.acquire)

async def culprit():
    watching = asyncio.create_task(watchdog.keep_watch())
    await asyncio.sleep(0)
    print("watched", flush=True)
    %s

asyncio.run(culprit())
"""
STUCK = ["time.sleep(60)", "re.match('(a+)+b', 'a' * 60)"]
AS_PID_1 = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"]


def start(statement, prefix=()):
    command = [*prefix, sys.executable, "-c", PROGRAM % statement]
    process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True)
    assert process.stdout.readline() == "watched\n"
    return process


@pytest.mark.parametrize("statement", STUCK)
def test_a_stuck_loop_ends_the_process_and_says_where(statement):
    process = start(statement)
    assert "in culprit" in process.communicate()[1]
    assert process.returncode == -signal.SIGPROF


@pytest.mark.parametrize("statement", STUCK)
def test_a_containers_first_process_is_ended_too(statement):
    if not shutil.which("unshare") or subprocess.run([*AS_PID_1, "true"]).returncode:
        pytest.skip("this system allows no PID namespace")
    process = start(statement, AS_PID_1)
    try:
        assert "in culprit" in process.communicate(timeout=50)[1]
    finally:
        process.kill()
    assert process.returncode == signal.SIGPROF


def test_a_process_that_was_frozen_carries_on():
    process = start("await two_looks_after_a_line_of_input()")
    process.send_signal(signal.SIGSTOP)
    time.sleep(3.5)  # the fault: a freeze that outlasts the watchdog's patience
    process.send_signal(signal.SIGCONT)
    assert (process.communicate("thawed\n")[1], process.returncode) == ("", 0)
