"""What more URLs cost."""

from collections.abc import Mapping

from bench import nginx, sites
from bench.contenders import CRAWL
from bench.measuring import WORKER
from bench.nginx import SHARED_PAGES
from bench.plan import Plan
from bench.results import Figure, Run
from bench.stack import fresh_stack
from bench.window import Window, frontier_of, watch, write_seeds

SMALL = 1_000  # origins; with fewer, the crawl could end within the window


def seeds(plan: Plan) -> Run:
    """1,000,000 seeds on 10,000 origins for `start`, then as many for `add` to the paused crawl."""
    origins = plan.scaled(10_000, least=10)
    site = sites.linked_site(plan.folder, SHARED_PAGES)
    with nginx.serve(site.root, many_origins=True) as server, fresh_stack(plan.folder) as stack:
        file = write_seeds(plan, server, frontier_of(origins))
        start = stack.run("start", "--seeds", file, "--name", CRAWL, "--allow-private", "--detach")
        stack.run("pause", CRAWL)
        file = write_seeds(plan, server, frontier_of(origins, "added"))
        add = stack.run("add", CRAWL, "--seeds", file)
    return Run(
        [],
        [
            Figure("start --seeds --detach", start.seconds, "s", at_most=20),
            Figure("add --seeds", add.seconds, "s", at_most=20),
        ],
    )


def ten_million(plan: Plan) -> Run:
    """10,000,000 seeds against 100,000, both on 1,000 origins; vacuumed, at --delay 0."""
    each = plan.scaled(100 * SHARED_PAGES, least=SHARED_PAGES)
    return _against_small(plan, dict.fromkeys(frontier_of(SMALL), each))


def broad(plan: Plan) -> Run:
    """10,000,000 seeds on 100,000 origins against 100,000 on 1,000; vacuumed, at --delay 0."""
    return _against_small(plan, frontier_of(plan.scaled(100 * SMALL, least=SMALL)))


def _against_small(plan: Plan, frontier: Mapping[str, int]) -> Run:
    small, large = (
        watch(plan, f"{sum(each.values()):,} URLs", each, delay=0, settled=True)
        for each in (frontier_of(SMALL), frontier)
    )
    pace = 100 * large.measurement.pace / small.measurement.pace
    return Run(
        [small.measurement, large.measurement],
        [
            Figure("pace, large against small", pace, "%", at_least=80),
            Figure("status while crawling, small", small.status_seconds, "s"),
            Figure("status while crawling, large", large.status_seconds, "s", at_most=1),
            Figure("status once cancelled, large", large.ended_status_seconds, "s", at_most=1),
            Figure("worker memory, small", _worker_megabytes(small), "MB"),
            Figure("worker memory, large", _worker_megabytes(large), "MB", at_most=300),
            Figure("start --seeds --detach, large", large.seeding_seconds, "s"),
        ],
    )


def _worker_megabytes(window: Window) -> float:
    return window.measurement.usage.peak_bytes[WORKER] / 1e6
