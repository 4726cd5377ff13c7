"""A window on a long crawl of many origins, once it has reached its pace."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from urllib.parse import urlsplit

from bench import BenchError, judge, nginx, sites, storage
from bench.contenders import CRAWL
from bench.measuring import COMMAND, NGINX, metered
from bench.plan import Plan
from bench.processes import wait_until
from bench.results import Measurement
from bench.stack import WORKERS, Stack, fresh_stack

SETTLE_SECONDS = 5
WINDOW_SECONDS = 20


@dataclass(frozen=True)
class Window:
    measurement: Measurement
    gaps: list[float]  # over the whole crawl, not only the window
    seeding_seconds: float
    status_seconds: float  # while the crawl runs
    ended_status_seconds: float


def frontier_of(origins: int, name: str = "origin") -> dict[str, int]:
    """Hosts, each with its number of seeds. crawlctl finds any name in .localhost at 127.0.0.1."""
    return {f"{name}{number}.localhost": nginx.SHARED_PAGES for number in range(origins)}


def write_seeds(plan: Plan, server: nginx.Server, frontier: Mapping[str, int]) -> str:
    """Returns the file's path."""
    with (plan.folder / "seeds.txt").open("w") as file:
        for host, pages in frontier.items():
            file.writelines(server.url(sites.path_of(n), host) + "\n" for n in range(pages))
    return file.name


def watch(
    plan: Plan,
    label: str,
    frontier: Mapping[str, int],
    *,
    delay: float,
    latency: float = 0,
    workers: int = WORKERS,
    connections: int = 0,
    crossing: bool = False,
    cookies: bool = False,
    settled: bool = False,
    also: Callable[[Stack], AbstractContextManager[object]] = nullcontext,
) -> Window:
    """With `crossing`, pages link across origins, and with `cookies` each answer sets a new one.

    A `settled` crawl is paused for PostgreSQL's upkeep first. `also` is entered for the window.
    """
    if crossing:
        site = sites.crossing_site(plan.folder, nginx.SHARED_PAGES, list(frontier))
    else:
        site = sites.linked_site(plan.folder, nginx.SHARED_PAGES)
    seconds = plan.scaled(WINDOW_SECONDS, least=3)
    with (
        nginx.serve(
            site.root, many_origins=True, latency=latency, crossing=crossing, cookies=cookies
        ) as server,
        fresh_stack(plan.folder, workers, connections) as stack,
    ):
        before = storage.table_sizes(stack.database_url)
        flags = ["--name", CRAWL, "--delay", str(delay), "--allow-private", "--detach"]
        start = stack.run("start", "--seeds", write_seeds(plan, server, frontier), *flags)
        if settled:
            stack.run("pause", CRAWL)
            storage.settle(stack.database_url)
            stack.run("resume", CRAWL, "--detach")
        earlier = len(judge.pages_among(server.hits())) if settled else 0
        wait_until(lambda: judge.pages_among(server.hits())[earlier:], "a page", interval=0.2)
        time.sleep(plan.scaled(SETTLE_SECONDS, least=2))
        with metered({**stack.pids, NGINX: [server.pid]}) as usage, also(stack):
            opened = time.time()
            time.sleep(seconds)
        usage.peak_bytes[COMMAND] = start.peak_bytes

        state = stack.status(CRAWL)["state"]
        status_seconds = stack.median_seconds("status", CRAWL)
        stack.run("cancel", CRAWL)
        ended_status_seconds = stack.median_seconds("status", CRAWL)
        stored = storage.growth(before, storage.table_sizes(stack.database_url))
        hits = server.hits()

        pages = sum(opened <= hit.arrived < opened + seconds for hit in judge.pages_among(hits))
        if not pages:
            raise BenchError(f"{label}: no page was requested in {seconds} s.")
    expected = {hit.url: 200 for hit in hits if _is_in_site(hit, frontier, crossing)}
    faults = judge.page_faults(hits, expected, whole=False)
    if state != "running":
        faults.append(f"the crawl was {state} when the window closed")
    measurement = Measurement(label, pages, seconds, usage, faults, stored)
    return Window(
        measurement, judge.gaps(hits), start.seconds, status_seconds, ended_status_seconds
    )


def _is_in_site(hit: judge.Hit, frontier: Mapping[str, int], crossing: bool) -> bool:
    pages = frontier.get(urlsplit(hit.origin).hostname or "", 0)
    number = re.fullmatch(r"/p/(\d+)[.]html", hit.path)
    return bool(pages and number and (crossing or int(number[1]) < pages))
