"""What Temporal's Web UI shows of a crawl, in Markdown."""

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


def _spent(amount: float, left: float | None, show: Callable[[float], str]) -> str:
    return f"{show(amount)} spent, " + ("no limit" if left is None else f"{show(left)} left")
