"""Signals while a command waits for a pipe."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from subprocess import PIPE

import psutil
import pytest

from crawlctl.client.files.text import read_lines
from tests.support.crawling import until
from tests.support.site import Reply

# Says when the command opens the named pipe, which nothing outside can tell.
ANNOUNCING = """
import sys
from crawlctl.__main__ import main
sys.addaudithook(lambda event, at: event == "open" and str(at[0]) == "fifo" and print(flush=True))
main()
"""


@pytest.fixture
def start(stack, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with ExitStack() as exits:

        def start(*arguments, verb=("start", "--name", "waiting")):
            command = [sys.executable, "-c", ANNOUNCING, *verb, *arguments]
            pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
            process = subprocess.Popen(command, cwd=tmp_path, env=stack.environment, **pipes)
            exits.enter_context(process)
            exits.callback(process.kill)
            return process

        yield start


def assert_ends(process, number, status):
    until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_SLEEPING)
    process.send_signal(number)
    assert process.wait(60) == status
    assert process.stderr.read() == b""


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_a_signal_ends_the_wait_for_more_seeds_and_leaves_no_crawl(stack, start, number, status):
    process = start("--seeds", "-")
    process.stdin.write(b"".join(b"http://127.0.0.1:1/%d\n" % n for n in range(15_000)))
    process.stdin.flush()
    writing = "SELECT FROM pg_stat_activity WHERE application_name = %s AND backend_xid <> 0"
    until(lambda: stack.sql(writing, ["crawlctl"]))
    assert_ends(process, number, status)
    assert not stack.sql("SELECT 1 FROM crawl WHERE name = 'waiting'")


@pytest.mark.parametrize("flag", ["--seeds", "--config", "--ca-cert"])
def test_ctrl_c_ends_the_wait_for_a_named_pipe(start, flag):
    process = start("http://127.0.0.1:1/", flag, "fifo")
    assert process.stdout.readline() == b"\n"
    assert_ends(process, signal.SIGINT, 130)


@pytest.mark.parametrize("verb", [["export", "--content", "text"], ["show"], ["show", "--raw"]])
def test_ctrl_c_ends_the_wait_for_a_reader(stack, site, start, verb):
    run = stack.crawl(site.route("/", Reply(body="word " * 100_000)))
    process = start(run.name, *(["/"] if "show" in verb else []), verb=verb)
    assert process.stdout.read(1)
    assert_ends(process, signal.SIGINT, 130)


def test_ctrl_c_ends_an_exports_wait_for_a_named_pipe(stack, site, start):
    process = start(stack.crawl(site.page("/")).name, "-o", "fifo", verb=["export"])
    assert process.stdout.readline() == b"\n"
    assert_ends(process, signal.SIGINT, 130)


def test_a_slow_writer_of_seeds_outlasts_the_servers_timeouts(stack, start, monkeypatch):
    monkeypatch.setitem(stack.environment, "PGOPTIONS", "-c idle_in_transaction_session_timeout=1s")
    process = start("http://127.0.0.1:1/", "--seeds", "-", "--detach")
    idle = "state = 'idle in transaction' AND state_change < now() - interval '1.2 s'"
    until(lambda: stack.sql(f"SELECT 1 FROM pg_stat_activity WHERE {idle}"))
    process.communicate(b"http://127.0.0.1:1/late")
    assert process.returncode == 0
    stack.client.crawl("waiting").delete()


async def test_a_task_that_was_cancelled_does_not_begin_to_wait(tmp_path):
    async def read():
        asyncio.current_task().cancel()
        with suppress(asyncio.CancelledError):
            lines.extend(read_lines(tmp_path / "seeds", "seed file"))

    lines = []
    (tmp_path / "seeds").write_text("read")
    await asyncio.wait([asyncio.create_task(read())])
    assert lines == []


def test_a_closed_standard_input_is_an_empty_one(stack):
    script = 'exec "$0" -m crawlctl start --seeds - <&-'
    done = subprocess.run(["sh", "-c", script, sys.executable], env=stack.environment, stderr=PIPE)
    assert (done.returncode, b"holds no URLs" in done.stderr) == (2, True)
