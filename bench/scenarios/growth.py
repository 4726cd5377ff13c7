"""What more URLs cost, and what more workers bring."""

from bench.measuring import WORKER
from bench.nginx import SHARED_PAGES
from bench.plan import Plan
from bench.results import Figure, Run
from bench.window import Window, frontier_of, watch

ALIKE = 1.2  # what "as quick" and "flat" allow


def million(plan: Plan) -> Run:
    """1,000,000 URLs pending over 10,000 origins against 100,000 over 1,000, at --delay 0."""
    origins = plan.scaled(1_000, least=200)  # with fewer, the crawl could end within the window
    small, large = (
        watch(plan, f"{count * SHARED_PAGES:,} URLs", frontier_of(count), delay=0)
        for count in (origins, 10 * origins)
    )
    pace = 100 * large.measurement.pace / small.measurement.pace
    status = large.status_seconds / small.status_seconds
    memory = _worker_megabytes(large) / _worker_megabytes(small)
    return Run(
        [small.measurement, large.measurement],
        [
            Figure("pace, large against small", pace, "%", at_least=80),
            Figure("status, large against small", status, "x", at_most=ALIKE),
            Figure("worker memory, large against small", memory, "x", at_most=ALIKE),
            Figure("worker memory, large", _worker_megabytes(large), "MB", at_most=300),
            Figure("status while crawling, large", large.status_seconds, "s"),
            Figure("start --seeds --detach, large", large.seeding_seconds, "s"),
        ],
    )


def two_workers(plan: Plan) -> Run:
    """Two workers against one, each with --connections 32, answers taking 200 ms."""
    frontier = frontier_of(plan.scaled(300, least=100))
    one, two = (
        watch(plan, label, frontier, delay=0, latency=0.2, workers=count, connections=32)
        for label, count in (("1 worker", 1), ("2 workers", 2))
    )
    gain = two.measurement.pace / one.measurement.pace
    return Run([one.measurement, two.measurement], [Figure("two against one", gain, "x", 1.8)])


def _worker_megabytes(window: Window) -> float:
    return window.measurement.usage.peak_bytes[WORKER] / 1e6
