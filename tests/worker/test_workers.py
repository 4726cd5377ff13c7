"""Workers as plain processes, set up by the environment alone, as containers are."""

import json
import os
import signal
import subprocess
import sys
import threading
import urllib.error
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from crawlctl.local.home import free_port
from tests.support.crawling import Run, Stack, full_status, kill, until
from tests.support.relay import Relay
from tests.support.site import Reply, html

# Stands in for a parser's bug, or for a machine whose clock is wrong.
SITECUSTOMIZE = """
import os, time

if skew := float(os.environ.get("CLOCK_SKEW", 0)):
    true_time = time.time
    time.time = lambda: true_time() + skew

if os.environ.get("POISON"):
    from crawlctl.reading import body as reading
    from crawlctl.reading.pool import child
    from crawlctl.worker import watchdog
    reading.DEADLINE_SECONDS = watchdog.PATIENCE = 4
    child.WAITING_FACTOR = 2
    read_document = reading.read_document

    def poisoned(url, *args, **kwargs):
        if url.endswith("/crash"):
            os.kill(os.getpid(), 9)
        if url.endswith("/hang"):
            time.sleep(1000)
        if url.endswith("/raise"):
            raise ZeroDivisionError
        document = read_document(url, *args, **kwargs)
        if url.endswith("/unstorable"):
            document.title = "\\0"
        return document

    reading.read_document = poisoned

if os.environ.get("MISSPELT"):
    from crawlctl.store.politeness import robots
    robots._LOOK_UP = robots._LOOK_UP.replace("fetcher", "fetchre")

if os.environ.get("SLOW_READING"):
    import asyncio
    from crawlctl.reading.reader import Reader

    async def never(*args, **kwargs):
        await asyncio.Future()

    Reader.read = never
"""


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("servers") / "home", workers=0) as stack:
        yield stack


@pytest.fixture
def stack(servers):
    yield servers
    servers.tidy()
    servers.sql("DELETE FROM worker")


@pytest.fixture
def start_worker(stack, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))

    def start(*arguments, **environment):
        log = tmp_path / f"worker-{len(list(tmp_path.glob('*.log')))}.log"
        settings = stack.own_servers() | {"PYTHONPATH": path} | environment
        worker = stack.spawn("worker", *arguments, log=log, **settings)
        worker.log = log
        until(lambda: "Working on" in log.read_text())
        return worker

    return start


def fan(site, count, **reply_options):
    paths = [f"/{number}" for number in range(count)]
    for path in paths:
        site.page(path, **reply_options)
    return site.page("/", paths)


def test_sigterm_finishes_what_is_in_flight_claims_nothing_new_and_exits_0(
    stack, site, start_worker
):
    release = threading.Event()
    worker = start_worker()
    crawl = stack.start(fan(site, 20, wait=release), per_origin=4)
    until(lambda: len(site.targets()) == 5)
    worker.terminate()
    until(lambda: crawl.status().active == 4)
    release.set()
    assert worker.wait() == 0
    status = full_status(crawl)
    assert (status.counts["fetched"], status.active, len(site.targets())) == (5, 0, 5)
    assert status.condition == "no_worker"

    start_worker()
    assert Run(crawl).status.counts["fetched"] == len(site.targets()) == 21


def test_workers_with_wrong_clocks_join_and_leave_mid_crawl_and_stay_polite(
    stack, make_site, start_worker
):
    first, sites = start_worker(CLOCK_SKEW="3600"), [make_site(), make_site()]
    crawls = [stack.start(*(fan(site, 70) for site in sites), delay=0.1) for _ in range(2)]
    start_worker(CLOCK_SKEW="-3600")
    until(lambda: len({row.worker_id for row in stack.sql("SELECT worker_id FROM batch")}) == 2)
    first.terminate()
    assert [Run(crawl).status.counts["fetched"] for crawl in crawls] == [142, 142]
    assert ([len(site.targets()) for site in sites], first.wait()) == ([142, 142], 0)
    assert min(gap for site in sites for gap in site.gaps()) >= 0.09


def test_a_big_crawl_does_not_starve_a_small_one(stack, make_site, start_worker):
    big, small = make_site(), make_site()
    start_worker("--connections", 4)
    crawl = stack.start(fan(big, 3000, delay=0.1), per_origin=64)
    until(lambda: len(big.log) > 10)
    seeds = [small.page(f"/{number}") for number in range(20)]
    # One claim takes them all, so that only the worker's connections set their pace.
    assert stack.crawl(*seeds, per_origin=32, ignore_robots=True).status.counts["fetched"] == 20
    first, last = small.log[0].arrival, small.log[-1].arrival
    assert sum(first < hit.arrival < last for hit in big.log) < 100
    assert (big.most_at_once(), crawl.status().state) == (4, "running")


def test_a_page_that_kills_or_hangs_its_worker_ends_as_a_dead_letter(stack, site, start_worker):
    bad = ["/crash", "/hang", "/raise", "/unstorable"]
    good = [f"/{number}" for number in range(10)]
    site.robots("")
    site.fallback(Reply(body="<title>A page</title>"))
    crawl = stack.start(site.page("/", good[:5] + bad + good[5:]), per_origin=8)
    deaths = -1
    while crawl.status().state == "running":
        worker = start_worker(POISON="1")
        deaths += 1
        until(lambda w=worker: w.poll() is not None or crawl.status().state != "running", 90)
    run = Run(crawl)
    assert {(run[path].outcome, run[path].dead_letter) for path in bad} == {("parse_error", True)}
    assert {run[path].outcome for path in good} == {"fetched"}
    assert "crashed" in run["/crash"].detail and "took over" in run["/hang"].detail
    assert 2 <= deaths <= 4  # two for each of the two, which count for both if claimed together


def test_a_fault_of_ours_fails_the_crawl_which_resumes_whole(stack, site, start_worker):
    worker = start_worker(MISSPELT="1")
    crawl = stack.start(fan(site, 10))
    status = stack.status_at_end(crawl.name)
    assert (status.state, status.pending, status.dead_letters) == ("failed", 1, 0)
    assert "UndefinedColumn" in status.diagnosis and "fetchre" in worker.log.read_text()

    kill(worker.pid)
    start_worker()
    crawl.resume()
    assert Run(crawl).status.counts["fetched"] == 11


def test_status_names_slow_reading(stack, site, start_worker):
    start_worker(SLOW_READING="1")
    crawl = stack.start(fan(site, 10), delay=0.1)
    until(lambda: crawl.status().condition == "slow_reading")


def test_status_names_slow_storage(stack, site, start_worker):
    with Relay(stack.info.database_url) as link:
        start_worker(CRAWLCTL_DATABASE_URL=link.url)
        site.fallback(
            lambda hit: Reply(body=html([f"/{len(site.log)}"]) + os.urandom(100_000).hex())
        )
        crawl = stack.start(site.url("/"), delay=0.1, ignore_robots=True, max_depth=1000)
        until(lambda: len(site.log) > 2)
        link.megabits = 0.5
        until(lambda: crawl.status().condition == "slow_storage")


def test_metrics_health_and_logs(stack, site, start_worker):
    port = free_port()
    worker = start_worker("--metrics-port", port)
    run = stack.crawl(site.page("/", ["/gone"]))

    def get(path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return opener.open(f"http://127.0.0.1:{port}{path}").read().decode()
        except urllib.error.HTTPError as error:
            return error.code

    def samples():
        families = text_string_to_metric_families(get("/metrics"))
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    figures = samples()
    assert figures["crawlctl_crawl_urls", run.name, "not_found"] == 1
    assert figures["crawlctl_visits_total", "fetched"] == 1
    assert any(name.startswith("temporal_") for name, *_ in figures)
    assert not any(site.origin in str(key) for key in figures)
    assert get("/healthz") == "ok\n"
    lines = [json.loads(line) for line in worker.log.read_text().splitlines()]
    assert (run.name, site.url("/gone")) in [(x.get("crawl"), x.get("url")) for x in lines]

    kill(stack.info.postgres_pid)
    until(lambda: get("/healthz") == 503)
    assert samples()["crawlctl_storage_errors_total",] > 0
    stack.up()
    until(lambda: get("/healthz") == "ok\n")


def test_status_tells_a_worker_on_another_database_from_none(stack, site, start_worker):
    crawl = stack.start(site.page("/"))
    assert "No worker is on the task queue" in full_status(crawl).diagnosis
    stack.sql("CREATE DATABASE other")
    other = f"{stack.info.database_url.rpartition('/')[0]}/other"
    worker = start_worker(CRAWLCTL_DATABASE_URL=other)
    until(lambda: crawl.status().condition == "wrong_database")
    assert str(worker.pid) in full_status(crawl).diagnosis and not site.log


def test_with_temporal_down_status_shows_what_postgresql_knows(stack, site):
    crawl = stack.start(site.page("/"))
    settings = stack.own_servers()
    kill(stack.info.temporal_pid)
    for status in (stack.json("status", crawl.name), stack.json("status", crawl.name, **settings)):
        assert (status["condition"], status["pending"]) == ("temporal_unreachable", 1)
    assert stack.json("pause", crawl.name, **settings)["state"] == "paused"
    stack.up()


def test_a_slow_import_of_the_sdk_is_not_taken_for_an_outage(stack, site):
    script = (
        "import sys, time; from crawlctl.__main__ import main\n"
        "slow = lambda event, at: event == 'import' and at[0] == 'temporalio.client'\n"
        "sys.addaudithook(lambda *event: slow(*event) and time.sleep(2))\nmain()"
    )
    command = [sys.executable, "-c", script, "status", stack.start(site.page("/")).name]
    settings = stack.environment | stack.own_servers()
    until(lambda: "No worker" in subprocess.check_output(command, env=settings, text=True))


def test_start_killed_while_seeding_leaves_nothing(stack):
    command = [sys.executable, "-m", "crawlctl", "start", "--seeds", "-", "--name", "halfway"]
    with subprocess.Popen(command, env=stack.environment, stdin=subprocess.PIPE) as start:
        start.stdin.write(b"".join(b"http://127.0.0.1:1/%d\n" % n for n in range(30_000)))
        start.stdin.flush()
        until(lambda: stack.sql("SELECT 1 FROM pg_locks WHERE relation = 'seed'::regclass"))
        start.kill()
    stack.run("status", "halfway", status=2)


def test_start_killed_before_its_workflow_began_is_mended_by_resume(stack, site, start_worker):
    script = (
        "import os; from crawlctl.client import temporal; from crawlctl.__main__ import main\n"
        "temporal.wake = lambda *_: os.kill(os.getpid(), 9)\nmain()"
    )
    command = [sys.executable, "-c", script, "start", fan(site, 3), "--name", "cut", "--delay", "0"]
    assert subprocess.run(command, env=stack.environment).returncode == -signal.SIGKILL
    start_worker()
    assert "crawlctl resume cut" in full_status(stack.client.crawl("cut")).diagnosis
    assert "crawlctl resume cut" in stack.run("wait", "cut", status=1).stderr
    assert stack.json("resume", "cut")["counts"]["fetched"] == len(site.targets()) == 4


def test_start_killed_while_following_changes_nothing(stack, site, start_worker):
    start = stack.spawn(
        "start", fan(site, 3), "--name", "left", "--delay", 0, **stack.own_servers()
    )
    assert "Started" in start.stderr.readline()
    start.kill()
    start_worker()
    assert stack.json("wait", "left")["counts"]["fetched"] == len(site.targets()) == 4
