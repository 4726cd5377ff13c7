"""The engine without Temporal: a real PostgreSQL and a scripted web, both on the test's clock."""

import asyncio
import itertools
import math
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from crawlctl.engine.batch.loop import Batch
from crawlctl.engine.batch.plans import DueOrigins, OneRetry
from crawlctl.engine.heartbeat import Heartbeat
from crawlctl.engine.politeness.connections import ConnectionLimit
from crawlctl.engine.services import Services
from crawlctl.engine.survey import run_survey
from crawlctl.rules.errors import TransientFailure
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.states import State
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls, creation
from crawlctl.store.queue.workers import PLAIN
from crawlctl.web.http.client import Response
from crawlctl.workflows.messages import SurveyRequest
from tests.engine.clock import Clock
from tests.support.site import html

SITE = "http://site.test"

_SET_CLOCK = """
SELECT setval('public.microseconds', greatest(last_value, %s)) FROM public.microseconds
"""


def absolute(path):
    """A path is on SITE. A URL on another origin is given whole."""
    return SITE + path if path.startswith("/") else path


def numbered(count, prefix="/"):
    return [f"{prefix}{number}" for number in range(count)]


@dataclass
class Answer:
    links: list = ()
    status: int = 200
    seconds: float = 0.01
    headers: dict = field(default_factory=dict)
    body: str | None = None


RESET, HANG = Answer(status=0), Answer(seconds=math.inf)


class Web:
    """Takes the HTTP client's place, since a real server cannot run on the test's clock."""

    def __init__(self):
        self.answers = {"/robots.txt": Answer(status=404)}  # by path; a list is used up in turn
        self.fallback = Answer()
        self.outage = None  # the answer to everything, while it is set
        self.log = []  # when each request was written, and its path

    def paths(self):
        return [path for _, path in self.log if path != "/robots.txt"]

    def times(self, path):
        return [at for at, requested in self.log if requested == path]

    def gaps(self):
        return [later - earlier for (earlier, _), (later, _) in itertools.pairwise(self.log)]

    async def fetch(self, request, slot):
        await slot()
        path = request.url.removeprefix(SITE)
        self.log.append((time.monotonic(), path))
        answer = self.outage or self.answers.get(path, self.fallback)
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        await asyncio.sleep(min(answer.seconds, request.timeout))
        if answer is RESET or answer is HANG:
            raise TransientFailure(Reason.TIMEOUT if answer is HANG else Reason.CONNECTION, "None.")
        headers = [("content-type", "text/html"), *answer.headers.items()]
        body = (answer.body or html(answer.links)).encode()
        if request.reserve:
            await request.reserve(len(body))
        location = answer.headers.get("location")
        return Response(answer.status, "", "HTTP/1.1", headers, body, [], answer.seconds, location)


class World:
    def __init__(self, url, connection):
        self.web = Web()
        self.clock = Clock(lambda now: self.sql(_SET_CLOCK, [round(now * 1e6)]))
        self._url = url
        self._connection = connection

    def run(self, test):
        """Run `async def test()`. Within it, `database` is open."""

        async def main():
            async with AsyncExitStack() as self._stack:
                self.database = self.connect()
                return await test()

        return self.clock.run(main())

    def sql(self, query, params=None):
        cursor = self._connection.execute(query, params)
        return cursor.fetchall() if cursor.description else []

    def urls(self, column="outcome"):
        """One column of every URL, by its path."""
        return {u.removeprefix(SITE): v for u, v in self.sql(f"SELECT url, {column} FROM url")}

    def connect(self):
        database = Database(self._url, for_worker=True)
        self._stack.push_async_callback(database.close)
        return database

    async def worker(self):
        """Its `beating` task renews its session."""
        heartbeat = Heartbeat(self.connect(), "test", PLAIN)
        await heartbeat.renew()
        self._stack.push_async_callback(heartbeat.retire)
        services = Services(self.connect(), self.web, heartbeat, ConnectionLimit(1000))
        services.beating = asyncio.create_task(heartbeat.run())
        self._stack.callback(services.beating.cancel)
        return services

    async def create(self, *paths, **options):
        self.options = CrawlOptions().replace(**{"delay": 0} | options)
        seeds = list(map(absolute, paths))
        self.crawl_id = await creation.create(self.database, None, self.options, seeds)

    async def command(self, state, **changes):
        running = [State.RUNNING, State.PAUSED]
        await crawls.set_state(
            self.database, self.crawl_id, state, only_from=running, changes=changes
        )

    async def start_batch(self, worker=None, retry=None):
        """Returns the batch, and the task that runs it."""
        worker = worker or await self.worker()
        plan = OneRetry(retry) if retry else DueOrigins(worker.database, worker.connections)
        batch = await Batch.open(worker, self.crawl_id, plan)
        return batch, asyncio.create_task(batch.run())

    async def run_batch(self, **options):
        batch, running = await self.start_batch(**options)
        await running
        return batch

    async def survey(self, retrying=()):
        return await run_survey(self.database, SurveyRequest(self.crawl_id, list(retrying), 100))

    async def crawl(self):
        """To its end, much as the workflow would. Returns how many retry_pages that took."""
        worker, batch, retries, retry_pages = await self.worker(), None, {}, 0
        async with asyncio.TaskGroup() as group:
            while not (survey := await self.survey(retries)).budget.stop_reason():
                if survey.batch_due_in == 0 and (batch is None or batch.done()):
                    batch = group.create_task(self.run_batch(worker=worker))
                for url_id in [retry.url_id for retry in survey.retries if not retry.due_in]:
                    retries[url_id] = group.create_task(self.run_batch(worker=worker, retry=url_id))
                    retry_pages += 1
                await asyncio.sleep(0.5)
                retries = {url_id: task for url_id, task in retries.items() if not task.done()}
        return retry_pages
