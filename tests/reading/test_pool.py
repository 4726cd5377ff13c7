import asyncio
import importlib
import os
import signal
import subprocess
import sys
import time
from functools import partial
from operator import truediv
from types import ModuleType

import psutil
import pytest

from crawlctl.reading.pool import cores
from crawlctl.reading.pool import pool as pool_module
from crawlctl.reading.pool.jobs import Job, Limits, PageUnreadable, ReadingBroken
from crawlctl.reading.pool.pool import Pool
from crawlctl.reading.pool.turns import Turns
from tests.support import readings
from tests.support.crawling import until


@pytest.fixture
async def pool():
    async with Pool(2) as pool:
        yield pool


def job(function, *arguments, control=int, size=0, **limits):
    return Job(partial(function, *arguments), control, Limits(**limits), size)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def pid_in(path):
    return int(await asyncio.to_thread(until, lambda: path.exists() and path.read_text()))


@pytest.mark.parametrize(
    ("bad", "cause", "trace"),
    [
        (job(readings.spin, seconds=1), "took over 1 s", ""),
        (job(time.sleep, 1000, seconds=0.5), "took over 0.5 s", ""),
        (job(readings.crash, signal.SIGSTOP, seconds=0.5), "took over 0.5 s", ""),
        (job(bytearray, 300_000_000), "needed over 250 MB of memory", "MemoryError"),
        (job(bytes, 2000, result=1000), "gave over 1 KB", ""),
        (job(readings.crash), "crashed the process that read it", "in crash"),
        (job(truediv, 1, 0), "failed with ZeroDivisionError", "division by zero"),
        (job(sys.exit), "failed with SystemExit", "Traceback"),
        (job(open, os.devnull), "failed with TypeError", "cannot pickle"),
    ],
)
async def test_a_bad_page_costs_only_itself(pool, bad, cause, trace):
    with pytest.raises(PageUnreadable) as caught:
        await pool.run(bad)
    assert caught.value.cause == cause and trace in caught.value.trace
    assert await pool.run(job(abs, -1)) == 1


async def test_what_fails_on_a_trivial_page_too_is_our_fault(pool):
    with pytest.raises(ReadingBroken, match="ZeroDivisionError"):
        await pool.run(job(truediv, 1, 0, control=partial(truediv, 1, 0)))
    with pytest.raises(ReadingBroken, match="No module named 'absent'"):
        await pool.run(job(importlib.import_module, "absent"))


async def test_a_module_that_the_child_lacks_is_named(pool, monkeypatch):
    monkeypatch.setitem(sys.modules, "absent", module := ModuleType("absent"))
    exec("def read(): pass", vars(module))
    with pytest.raises(ReadingBroken, match="No module named 'absent'"):
        await pool.run(job(module.read, control=module.read))


@pytest.mark.parametrize("program", ["/nowhere/python", "/bin/false"])
async def test_a_child_that_cannot_start_is_our_fault(pool, monkeypatch, program):
    monkeypatch.setattr(sys, "executable", program)
    with pytest.raises(ReadingBroken):
        await pool.run(job(abs, -1))


async def test_a_child_that_is_killed_from_outside_is_no_evidence(pool, tmp_path):
    assert await pool.run(job(readings.be_killed_once, tmp_path / "killed")) == "read"
    os.kill(await pool.run(job(os.getpid)), signal.SIGKILL)
    assert await pool.run(job(abs, -1)) == 1


async def test_what_a_child_prints_garbles_nothing(pool, capfd):
    assert [await pool.run(job(readings.chatter)) for _ in range(2)] == ["read", "read"]
    assert capfd.readouterr() == ("", "")


async def test_a_child_has_no_credentials(pool, monkeypatch):
    for name in ("CRAWLCTL_DATABASE_URL", "TEMPORAL_API_KEY", "PGPASSWORD", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, "sesame")
    monkeypatch.setenv("https_proxy", "http://me:sesame@127.0.0.1/")
    monkeypatch.setenv("SHOP", "north")
    environment = await pool.run(job(readings.environment))
    assert environment["SHOP"] == "north" and "sesame" not in str(environment)


async def test_a_child_is_used_again_until_it_has_grown_or_is_idle(pool, monkeypatch):
    first = await pool.run(job(os.getpid))
    assert await pool.run(job(readings.keep, 130_000_000)) == first
    assert is_gone(first)
    monkeypatch.setattr(pool_module, "IDLE_SECONDS", 0)
    second = await pool.run(job(os.getpid))
    await asyncio.to_thread(until, lambda: is_gone(second))


async def test_cancelling_ends_the_child(pool, tmp_path):
    waiting = asyncio.create_task(pool.run(job(readings.wait_at, tmp_path / "a", tmp_path / "no")))
    pid = await pid_in(tmp_path / "a")
    waiting.cancel()
    await asyncio.wait([waiting])
    assert not psutil.pid_exists(pid)


def test_a_script_needs_no_main_guard_and_its_busy_child_dies_with_it(tmp_path):
    started = tmp_path / "started"
    (tmp_path / "script.py").write_text(f"""
import asyncio, functools, sys
sys.path.append({os.getcwd()!r})
from crawlctl.reading.pool.jobs import Job, Limits
from crawlctl.reading.pool.pool import Pool
from tests.support.readings import wait_at
print("once", flush=True)
asyncio.run(Pool().run(Job(functools.partial(wait_at, {str(started)!r}, "no"), int, Limits(999))))
""")
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, stdout=-1) as script:
        try:
            pid = int(until(lambda: started.exists() and started.read_text()))
        finally:
            script.kill()
        assert script.stdout.read() == b"once\n"
    until(lambda: is_gone(pid))


@pytest.mark.parametrize(("size", "most_ahead"), [(0, 545), (1_000_000, 10), (10_000_000, 4)])
async def test_map_keeps_the_order_and_reads_only_so_far_ahead(pool, size, most_ahead):
    taken = 0

    async def work():
        nonlocal taken
        for taken in range(1, 601):
            yield taken, [job(truediv, 60, taken - 50, size=size)]

    given = 0
    async for number, (result,) in pool.map(work()):
        assert taken - given <= most_ahead
        assert number == (given := given + 1)
        assert isinstance(result, PageUnreadable) if number == 50 else result == 60 / (number - 50)
    assert given == 600


async def test_map_uses_every_child_and_closing_ends_what_it_began(tmp_path):
    async def work():
        yield "first", [job(abs, -1, size=200_000)]
        for name in "abc":
            yield name, [job(readings.wait_at, tmp_path / name, tmp_path / "no", size=200_000)]

    async with Pool(2) as pool:
        results = pool.map(work())
        assert await anext(results) == ("first", [1])
        pids = [await pid_in(tmp_path / name) for name in "ab"]
    assert not any(map(psutil.pid_exists, pids)) and not (tmp_path / "c").exists()


async def test_large_pages_are_read_one_at_a_time_and_keep_no_small_one_waiting(pool, tmp_path):
    release = tmp_path / "release"
    large = asyncio.gather(
        *(pool.run(job(readings.wait_at, tmp_path / name, release, size=10**7)) for name in "ab")
    )
    first = await pid_in(tmp_path / "a")
    assert await pool.run(job(os.getpid)) != first and not (tmp_path / "b").exists()
    release.touch()
    await large


async def test_a_crawl_that_holds_every_child_keeps_no_other_waiting():
    turns, release, order = Turns(2), asyncio.Event(), []

    async def read(key):
        async with turns.take(key):
            order.append(key)
            await (release.wait() if key == "slow" else asyncio.sleep(0))

    slow = [asyncio.create_task(read("slow")) for _ in range(10)]
    await asyncio.gather(*map(read, "aaabbb"))
    assert order == ["slow", "slow", *"aababb"]
    slow.pop(2).cancel()
    release.set()
    await asyncio.gather(*slow)
    assert order.count("slow") == 9


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "250000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "CGROUP", tmp_path)
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda pid: range(64), raising=False)
    assert cores.usable_cores() == expected
