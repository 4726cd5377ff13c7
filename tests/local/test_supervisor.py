"""What the local stack does about a death while no command runs."""

import os
import sys
import threading

import psutil
import pytest

from crawlctl.local import logs, supervising
from crawlctl.local.stack import LocalStack
from crawlctl.local.supervising import Backoff
from tests.support.crawling import Stack, kill, supervisor_of, until


@pytest.fixture(scope="module")
def stack(make_stack):
    return make_stack()


def restart_times(name, lifetime, seconds):
    """When a part is restarted that always dies after `lifetime`."""
    backoff, times = Backoff(), []
    for now in range(seconds):
        is_dead = not times or now >= times[-1] + lifetime
        due = backoff.due([name] if is_dead else [], now)
        backoff.note_restart(due, now)
        times += [now] * len(due)
    return times


def test_the_delay_doubles_up_to_a_limit_for_a_part_that_keeps_dying_at_its_start():
    assert restart_times("worker-1", 2, 200) == [2, 8, 18, 36, 70, 132, 194]
    assert restart_times("postgres", 2, 200) == [15, 47, 109, 171]


def test_a_worker_that_got_going_gets_the_shortest_delay_every_time():
    assert restart_times("worker-1", 30, 100) == [2, 34, 66, 98]


def test_a_detached_crawl_outlives_its_only_worker(tmp_path, site):
    site.page("/held", wait=(go := threading.Event()))
    with Stack(tmp_path / "home", workers=1) as stack:
        stack.run("start", site.page("/", ["/held"]), "--name", "left", "--delay", 0, "--detach")
        until(lambda: site.count("/held"))
        kill(*stack.info.worker_pids)
        go.set()
        assert stack.status_at_end("left").counts["fetched"] == 2
        assert "Restarting worker-1." in (stack.home / "logs/supervisor.log").read_text()


def test_plain_and_browser_workers_return_with_the_last_commands_environment(
    make_stack, monkeypatch
):
    stack = make_stack()
    kept, plain = stack.up(2).worker_pids
    monkeypatch.setenv("CRAWLCTL_CHROMIUM", "chosen")
    (browser,) = stack.up(browser=True).browser_worker_pids
    kill(plain, browser)
    until(lambda: len(stack.info().worker_pids) == 2 and stack.info().browser_worker_pids)
    info = stack.info()
    assert info.worker_pids[0] == kept
    successor = psutil.Process(*info.browser_worker_pids)
    assert successor.cmdline()[-1] == "--browser"
    assert successor.environ()["CRAWLCTL_CHROMIUM"] == "chosen"
    assert stack.up() == info
    stack.down()


def test_fewer_workers_and_down_stay_so(stack):
    stack.up(2)
    kill(*stack.up(1).worker_pids)
    until(lambda: stack.info().worker_pids)
    assert (len(stack.info().worker_pids), stack.dead_parts()) == (1, [])

    for stop in (lambda: stack.up(0), stack.down):
        stack.up(1)
        supervisor = supervisor_of(stack)
        stop()
        assert not supervisor.exists()
        assert (supervisor_of(stack), stack.info().worker_pids) == (None, [])


def test_a_killed_supervisor_costs_no_worker_and_any_start_replaces_it(stack):
    info = stack.up(1)
    for start in (stack.up, stack.mend):
        kill(supervisor_of(stack).pid)
        assert start() == info
        assert supervisor_of(stack)


def test_a_command_that_follows_a_crawl_keeps_to_the_backoff(stack):
    stack.up(0)
    failing = LocalStack(stack.home, worker_command=[sys.executable, "-S", "-c", "print('dying')"])
    log = stack.home / "logs/worker-1.log"
    failing.up(1)
    supervisor = supervisor_of(stack)
    until(lambda: failing.mend() and log.read_text().count("dying") >= 2)
    assert supervisor_of(stack) == supervisor
    stack.up(0)


def test_servers_return_too(stack, monkeypatch):
    before = stack.up(1)
    kill(supervisor_of(stack).pid, before.postgres_pid, before.temporal_pid)
    # The supervisor's loop, here and with no delay, until the servers are back.
    monkeypatch.setattr(supervising, "SERVER_DELAY", 0)
    monkeypatch.setattr(stack, "is_supervised_by_this_process", stack.dead_parts)
    supervising.supervise(stack)
    after = stack.info()
    assert after.postgres_pid and after.temporal_pid
    assert (after.database_url, after.worker_pids) == (before.database_url, before.worker_pids)


def test_a_database_that_was_moved_away_is_not_replaced_by_an_empty_one(stack):
    stack.up(1)
    data = (stack.home / "postgres").rename(stack.home / "moved")
    stack.restart(["postgres"])
    assert not (stack.home / "postgres").exists()
    data.rename(stack.home / "postgres")


def test_a_large_log_is_rotated(stack):
    stack.up(1)
    log = stack.home / "logs/worker-1.log"
    os.truncate(log, logs.MAX_LOG_BYTES + 1)
    until(lambda: log.stat().st_size == 0)


def test_the_supervisor_ends_when_its_record_is_gone(stack):
    stack.up(1)
    supervisor = supervisor_of(stack)
    (stack.home / "run/supervisor.json").unlink()
    until(lambda: not supervisor.exists())
