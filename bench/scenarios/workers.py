"""What more workers bring to one crawl, and what they share."""

from collections.abc import Iterator
from contextlib import contextmanager

from bench import storage
from bench.locks import LockWatch
from bench.plan import Plan
from bench.results import Figure, Measurement, Run
from bench.stack import Stack
from bench.window import frontier_of, watch

MANY = 16
BUSY = 4


def many_workers(plan: Plan) -> Run:
    """16 workers against one: 2,000 origins that link across, --connections 4, answers in 1 s."""
    frontier = frontier_of(plan.scaled(2_000, least=200))
    passed = []

    @contextmanager
    def counting_inbox(stack: Stack) -> Iterator[None]:
        before = storage.inbox_rows(stack.database_url)
        yield
        passed.append(storage.inbox_rows(stack.database_url) - before)

    one, many = (
        watch(
            plan, label, frontier, delay=0, latency=1, workers=count, connections=4,
            crossing=True, also=counting_inbox,
        ).measurement
        for label, count in (("1 worker", 1), (f"{MANY} workers", MANY))
    )  # fmt: skip
    share = 100 * many.pace / (MANY * one.pace)
    return Run(
        [one, many],
        [
            Figure(f"pace, against {MANY} times one worker's", share, "%", at_least=90),
            Figure("groups of links passed between workers", passed[-1]),
        ],
    )


def shared_locks(plan: Plan) -> Run:
    """Time under crawl-wide locks: 4 busy workers, 2,000 origins that link across, --delay 0."""
    plain, plain_figures = _under_locks(plan, "no cookies", cookies=False)
    cookies, cookie_figures = _under_locks(plan, "a new cookie each page", cookies=True)
    return Run([plain, cookies], plain_figures + cookie_figures)


def _under_locks(plan: Plan, label: str, *, cookies: bool) -> tuple[Measurement, list[Figure]]:
    watches = []

    def sampling(stack: Stack) -> LockWatch:
        watches.append(LockWatch(stack.database_url))
        return watches[0]

    frontier = frontier_of(plan.scaled(2_000, least=400))
    row = watch(
        plan, label, frontier, delay=0, workers=BUSY, crossing=True, cookies=cookies, also=sampling
    ).measurement
    held, waited = (1000 * mean / row.pace for mean in (watches[0].held, watches[0].waiting))
    return row, [
        Figure(f"held for a page, {label}", held, "ms", at_most=0.05),
        Figure(f"waited for any lock for a page, {label}", waited, "ms"),
    ]
