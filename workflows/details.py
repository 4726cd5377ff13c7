"""What Temporal's Web UI shows of a crawl, as Markdown or a label."""

from collections.abc import Callable

from crawlctl.rules.states import State
from crawlctl.rules.units import format_duration, format_size
from crawlctl.workflows.messages import CrawlProgress

_WHAT_FOLLOWS = {
    "PolicyDenied": "forbidden, never requested",
    "TransientFailure": "to be retried",
    "PermanentFailure": "not retried",
    "AttemptsExhausted": "dead letters",
}
_IN_ONE_LINE = ("PolicyDenied", "TransientFailure")  # with all four, the Web UI cuts the line off


def current_details(progress: CrawlProgress, batches: int, retries: int) -> str:
    state = str(progress.state)
    if progress.stop_reason:
        state = f"{'stopping' if state == State.RUNNING else state} ({progress.stop_reason})"
    facts = {
        "State": state,
        "URLs": f"{progress.done:,} done, {progress.pending:,} pending",
        "Pages": _spent(progress.pages, progress.pages_left, "{:,}".format),
        "Bytes": _spent(progress.bytes, progress.bytes_left, format_size),
        "Time": _spent(progress.running_seconds, progress.seconds_left, format_duration),
        **{
            kind: f"{progress.failures[kind]:,} ({what_follows})"
            for kind, what_follows in _WHAT_FOLLOWS.items()
            if kind in progress.failures
        },
        "Activities": f"{batches} fetch_batch, {retries} retry_page",
    }
    return "\n".join(f"- **{name}:** {fact}" for name, fact in facts.items())


def one_line(progress: CrawlProgress) -> str:
    """For the workflow's timer, which is the top line of the page that the Web UI opens on."""
    facts = [f"{progress.done:,} done", f"{progress.pending:,} pending"]
    budgets: tuple[tuple[float | None, Callable[[float], str]], ...] = (
        (progress.pages_left, "{:,} pages".format),
        (progress.bytes_left, format_size),
        (progress.seconds_left, format_duration),
    )
    facts += [f"{show(left)} left" for left, show in budgets if left is not None]
    facts += [f"{progress.failures.get(kind, 0):,} {kind}" for kind in _IN_ONE_LINE]
    return ", ".join(facts)


def _spent(amount: float, left: float | None, show: Callable[[float], str]) -> str:
    return f"{show(amount)} spent, " + ("no limit" if left is None else f"{show(left)} left")
