"""A window on a long crawl of many origins, once it has reached its pace."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from bench import BenchError, judge, nginx, sites, storage
from bench.contenders import CRAWL
from bench.measuring import COMMAND, NGINX, metered
from bench.plan import Plan
from bench.processes import wait_until
from bench.results import Measurement
from bench.stack import WORKERS, fresh_stack

SETTLE_SECONDS = 5
WINDOW_SECONDS = 20


@dataclass(frozen=True)
class Window:
    measurement: Measurement
    gaps: list[float]  # over the whole crawl, not only the window
    seeding_seconds: float
    status_seconds: float  # while the crawl runs


def frontier_of(origins: int, name: str = "origin") -> dict[str, int]:
    """Hosts, each with its number of seeds. crawlctl finds any name in .localhost at 127.0.0.1."""
    return {f"{name}{number}.localhost": nginx.SHARED_PAGES for number in range(origins)}


def watch(
    plan: Plan,
    label: str,
    frontier: Mapping[str, int],
    *,
    delay: float,
    latency: float = 0,
    workers: int = WORKERS,
    connections: int = 0,
) -> Window:
    site = sites.linked_site(plan.folder, nginx.SHARED_PAGES)
    seconds = plan.scaled(WINDOW_SECONDS, least=3)
    with (
        nginx.serve(site.root, many_origins=True, latency=latency) as server,
        fresh_stack(plan.folder, workers, connections) as stack,
    ):
        expected = {
            server.url(sites.path_of(number), host): 200
            for host, pages in frontier.items()
            for number in range(pages)
        }
        seeds = plan.folder / "seeds.txt"
        seeds.write_text("\n".join(expected))
        before = storage.table_sizes(stack.database_url)

        flags = ["--name", CRAWL, "--delay", str(delay), "--allow-private", "--detach"]
        start = stack.run("start", "--seeds", str(seeds), *flags)
        wait_until(lambda: judge.pages_among(server.hits()), "the first page", interval=0.2)
        time.sleep(plan.scaled(SETTLE_SECONDS, least=2))
        with metered({**stack.pids, NGINX: [server.pid]}) as usage:
            opened = time.time()
            time.sleep(seconds)
        usage.peak_bytes[COMMAND] = start.peak_bytes

        state = stack.status(CRAWL)["state"]
        status_seconds = stack.median_seconds("status", CRAWL)
        stack.run("cancel", CRAWL)
        stored = storage.growth(before, storage.table_sizes(stack.database_url))
        hits = server.hits()

        pages = sum(opened <= hit.arrived < opened + seconds for hit in judge.pages_among(hits))
        if not pages:
            raise BenchError(f"{label}: no page was requested in {seconds} s.")
    faults = judge.page_faults(hits, expected, whole=False)
    if state != "running":
        faults.append(f"the crawl was {state} when the window closed")
    measurement = Measurement(label, pages, seconds, usage, faults, stored)
    return Window(measurement, judge.gaps(hits), start.seconds, status_seconds)
