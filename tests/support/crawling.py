"""Real servers and workers for tests, and ways to crawl with them: by API or by command line."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import psycopg
import pytest
from psycopg.rows import namedtuple_row

import crawlctl
from crawlctl.local.processes import PidFile
from crawlctl.local.stack import LocalStack
from crawlctl.rules.outcomes import Outcome

_names = (f"crawl-{number}" for number in itertools.count(1))


def until(condition, seconds=60, every=0.02):
    """Wait until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(every)
    return value


def full_status(crawl):
    """A status with Temporal's part, which a single call leaves out if the machine stalls."""
    return until(lambda: (status := crawl.status()).condition != "temporal_unreachable" and status)


def clean_environment(**settings):
    ours = ("CRAWLCTL_HOME", "CRAWLCTL_DATABASE_URL", "CRAWLCTL_WEB_UI", "TEMPORAL_")
    return {k: v for k, v in os.environ.items() if not k.startswith(ours)} | settings


class Run:
    """A crawl that has ended. `run["/path"]` or `run[url]` is that URL's Page."""

    def __init__(self, crawl):
        self.crawl = crawl
        self.name = crawl.name
        self.status = crawl.wait()
        self.pages = {page.url: page for page in crawl.pages(outcomes=Outcome)}

    def __getitem__(self, url):
        (page,) = [p for p in self.pages.values() if url in (p.url, _target(p.url))]
        return page

    def outcomes(self):
        return {_target(url): page.outcome for url, page in self.pages.items()}


def _target(url):
    return url[url.index("/", 8) :]


class Stack:
    """A local stack in a home of its own. Commands run the crawlctl that `python` has installed."""

    def __init__(self, home, workers=2, python=sys.executable, **environment):
        self.home = home
        self.python = python
        self.local = LocalStack(home)
        self.environment = clean_environment(CRAWLCTL_HOME=str(home), **environment)
        self.client = crawlctl.connect_blocking(home=home)
        self._workers = workers
        self._processes = []

    def __enter__(self):
        try:
            self.up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.end_processes()
        self.client.close()
        self.local.down()

    @property
    def info(self):
        return self.local.info()

    def up(self, workers=None):
        count = self._workers if workers is None else workers
        return self.json("up", "--workers", count)

    def start(self, *urls, **options):
        """Start a crawl with a name of its own, by default with no delay."""
        return self.client.start(*urls, **{"name": next(_names), "delay": 0} | options)

    def crawl(self, *urls, **options):
        return Run(self.start(*urls, **options))

    def status_at_end(self, name):
        """Unlike `Crawl.wait`, this has a deadline, and neither starts nor wakes anything."""
        query = "SELECT 1 FROM v_crawls WHERE crawl = %s AND state = 'running'"
        until(lambda: not self.sql(query, [name]), every=0.2)
        return self.client.crawl(name).status()

    def run(self, *arguments, status=0, input="", **environment):
        """Run a command to its end. It must exit with `status`, and show no traceback."""
        done = subprocess.run(
            [self.python, "-m", "crawlctl", *map(str, arguments)],
            env=self.environment | environment,
            input=input,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def spawn(self, *arguments, log=None, **environment):
        """Start a command in the background. Its standard error goes to `log`, or to a pipe."""
        with open(log or os.devnull, "a") as file:
            process = subprocess.Popen(
                [self.python, "-m", "crawlctl", *map(str, arguments)],
                env=self.environment | environment,
                stdout=subprocess.PIPE,
                stderr=file if log else subprocess.PIPE,
                encoding="utf-8",
            )
        self._processes.append(process)
        return process

    def own_servers(self):
        """The settings with which a process takes this stack's servers for the user's own."""
        info = self.info
        return {
            "CRAWLCTL_DATABASE_URL": info.database_url,
            "TEMPORAL_ADDRESS": info.temporal_address,
        }

    def sql(self, query, params=None):
        with psycopg.connect(
            self.info.database_url,
            autocommit=True,
            row_factory=namedtuple_row,
            options="-c search_path=crawlctl -c default_transaction_read_only=off",
        ) as connection:
            cursor = connection.execute(query, params)
            has_rows = cursor.pgresult.status == psycopg.pq.ExecStatus.TUPLES_OK
            return cursor.fetchall() if has_rows else []

    def worker_logs(self):
        return "".join(path.read_text() for path in (self.home / "logs").glob("*worker-*.log"))

    def end_processes(self):
        while self._processes:
            process = self._processes.pop()
            process.kill()
            process.communicate()

    def tidy(self):
        """Leave nothing that would touch a later test, whose site may get the same port."""
        self.end_processes()
        for row in self.sql("SELECT name FROM crawl WHERE state IN ('running', 'paused')"):
            self.client.crawl(row.name).cancel()
        self.sql("DELETE FROM robots; DELETE FROM origin")


def supervisor_of(stack):
    """Kill it to keep dead workers dead, until the next command that starts the stack."""
    return PidFile(stack.home / "run/supervisor.json").alive()


def kill(*pids):
    """kill -9, and wait until they are gone."""
    processes = [psutil.Process(pid) for pid in pids]
    for process in processes:
        process.send_signal(signal.SIGKILL)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            until(lambda process=process: process.status() == psutil.STATUS_ZOMBIE)


def kill_with_children(pid):
    parent = psutil.Process(pid)
    parent.suspend()  # or it would tidy up after them
    for child in parent.children():
        with suppress(psutil.NoSuchProcess):
            child.kill()
    kill(pid)


@pytest.fixture(scope="session")
def shared_stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("shared") / "home") as stack:
        yield stack


@pytest.fixture
def stack(shared_stack):
    """The servers and two workers that most tests share. Break nothing in it."""
    yield shared_stack
    shared_stack.tidy()
