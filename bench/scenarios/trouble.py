"""What failing pages and dead origins cost those that are well."""

import socket
from collections.abc import Mapping, Sequence

from bench import judge, nginx, sites
from bench.contenders import CRAWL
from bench.measuring import COMMAND, NGINX, metered
from bench.peers import CONNECTIONS
from bench.plan import Plan
from bench.results import Figure, Measurement, Run
from bench.stack import Stack, fresh_stack

BACKOFF = 1.0  # seconds before a first retry
PAGES_OF_LIVE = 5


def flaky(plan: Plan) -> Run:
    """5,000 pages of which a quarter fail once, with a 500 or a reset, against a healthy site."""
    site = sites.linked_site(plan.folder, plan.scaled(5_000, least=40))
    run = Run([], [])
    for name, status in (("500", 500), ("reset", nginx.RESET)):
        healthy, _ = _crawl_flaky(plan, site, f"no {name}", nginx.Flakiness(status, False))
        failing, history = _crawl_flaky(plan, site, name, nginx.Flakiness(status, True))
        ratio = (failing.seconds - BACKOFF) / healthy.seconds
        run.measurements.extend([healthy, failing])
        run.figures.append(Figure(f"{name}: time less the backoff", ratio, "x", at_most=2))
        run.figures.append(Figure(f"{name}: history", history / 1000, "KB", at_most=200))
    return run


def dead_origins(plan: Plan) -> Run:
    """10,000 live origins of 5 pages, alone and among 10,000 that refuse connections."""
    origins = plan.scaled(10_000, least=20)
    alone, among = (_crawl_live(plan, origins, dead) for dead in (0, origins))
    slowed = 100 * (among.seconds / alone.seconds - 1)
    return Run([alone, among], [Figure("the live are slowed by", slowed, "%", at_most=20)])


def _crawl_flaky(
    plan: Plan, site: sites.Site, label: str, flakiness: nginx.Flakiness
) -> tuple[Measurement, int]:
    """With the size of the workflow's history."""
    with nginx.serve(site.root, flakiness=flakiness) as server, fresh_stack(plan.folder) as stack:
        start = ["start", server.url(site.seed), "--name", CRAWL, "--delay", "0"]
        with metered({**stack.pids, NGINX: [server.pid]}) as usage:
            command = stack.run(*start, "--per-origin", str(CONNECTIONS))
        usage.peak_bytes[COMMAND] = command.peak_bytes
        served = [hit for hit in server.hits() if hit.status != flakiness.status]
        expected = {server.url(path): status for path, status in site.pages.items()}
        faults = judge.page_faults(served, expected, whole=True)
        failing = len(range(0, len(expected), nginx.FAILS_EVERY)) if flakiness.is_on else 0
        faults += _status_faults(stack, {"retries": failing, "dead_letters": 0})
        measurement = Measurement(label, len(expected), command.seconds, usage, faults)
        return measurement, stack.history_bytes(CRAWL)


def _crawl_live(plan: Plan, live: int, dead: int) -> Measurement:
    """Timed by the server's log, from its first request to its last."""
    site = sites.linked_site(plan.folder, nginx.SHARED_PAGES)
    with (
        nginx.serve(site.root, many_origins=True) as server,
        fresh_stack(plan.folder) as stack,
        socket.socket() as closed,
    ):
        closed.bind((nginx.LOOPBACK, 0))  # it never listens
        seeds, expected = [], {}
        for number in range(live):
            urls = _pages(f"live{number}.localhost", server.port)
            expected |= dict.fromkeys(urls, 200)
            seeds += urls
            if number < dead:
                seeds += _pages(f"dead{number}.localhost", closed.getsockname()[1])
        listing = plan.folder / "seeds.txt"
        listing.write_text("\n".join(seeds))
        flags = ["--name", CRAWL, "--delay", "0", "--max-depth", "0", "--allow-private"]
        with metered({**stack.pids, NGINX: [server.pid]}) as usage:
            usage.peak_bytes[COMMAND] = stack.run(
                "start", "--seeds", str(listing), *flags
            ).peak_bytes
        hits = server.hits()
        faults = judge.page_faults(hits, expected, whole=True)
        faults += _status_faults(stack, {"dead_letters": dead * PAGES_OF_LIVE})
    seconds = max(hit.arrived for hit in hits) - min(hit.arrived for hit in hits)
    return Measurement(f"{live:,} live, {dead:,} dead", len(expected), seconds, usage, faults)


def _pages(host: str, port: int) -> Sequence[str]:
    return [f"http://{host}:{port}{sites.path_of(number)}" for number in range(PAGES_OF_LIVE)]


def _status_faults(stack: Stack, expected: Mapping[str, int]) -> list[str]:
    status = stack.status(CRAWL)
    return [
        f"`status` counts {status[field]:,} {field}, not {count:,}"
        for field, count in expected.items()
        if status[field] != count
    ]
