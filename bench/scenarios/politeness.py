"""How much of the pace that --delay allows is used, and whether it is ever exceeded."""

from bench import nginx
from bench.plan import Plan
from bench.results import Figure, Run
from bench.window import Window, frontier_of, watch

ORIGINS = 300
LATENCY = 0.2
SHORTEST_GAP = 0.9  # of --delay, as promised


def polite(plan: Plan) -> Run:
    """300 origins at --delay 1, answers taking 200 ms."""
    origins = plan.scaled(ORIGINS, least=10)
    window = _all_healthy(plan, origins)
    share = 100 * window.measurement.pace / origins
    pace = Figure(f"share of the {origins} pages/s allowed", share, "%", at_least=95)
    return Run([window.measurement], [pace, *_gap_figures(window, delay=1)])


def skewed(plan: Plan) -> Run:
    """As `polite`, with a tenth of the origins hanging and one holding 90% of the frontier."""
    origins = plan.scaled(ORIGINS, least=10)
    hanging = origins // 10
    frontier = frontier_of(hanging, nginx.HANGING) | frontier_of(origins - hanging - 1)
    frontier = {"huge.localhost": 9 * sum(frontier.values())} | frontier

    calm = _all_healthy(plan, origins).measurement
    window = watch(plan, f"{hanging} of them hanging", frontier, delay=1, latency=LATENCY)
    kept = 100 * (window.measurement.pace / (origins - hanging)) / (calm.pace / origins)
    pace = Figure("pace that a healthy origin keeps", kept, "%", at_least=90)
    return Run([calm, window.measurement], [pace, *_gap_figures(window, delay=1)])


def short_delay(plan: Plan) -> Run:
    """One origin at --delay 0.1."""
    frontier = {"origin.localhost": plan.scaled(1_000, least=500)}
    window = watch(plan, "1 origin", frontier, delay=0.1)
    share = 100 * window.measurement.pace / 10
    pace = Figure("share of the 10 pages/s allowed", share, "%", at_least=95)
    return Run([window.measurement], [pace, *_gap_figures(window, delay=0.1)])


def _all_healthy(plan: Plan, origins: int) -> Window:
    return watch(plan, f"{origins} origins", frontier_of(origins), delay=1, latency=LATENCY)


def _gap_figures(window: Window, delay: float) -> list[Figure]:
    limit = round(delay * SHORTEST_GAP, 3)
    too_short = sum(gap < limit for gap in window.gaps)
    return [
        Figure("shortest gap", 1000 * min(window.gaps), "ms", 1000 * limit, every_run=True),
        Figure("gaps too short", too_short, at_most=0, every_run=True),
    ]
