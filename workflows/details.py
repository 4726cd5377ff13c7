"""What Temporal's Web UI shows of a crawl, in Markdown."""

from collections.abc import Callable

from crawlctl.rules.states import State
from crawlctl.rules.units import format_duration, format_size
from crawlctl.workflows.messages import Survey


def current_details(survey: Survey, batches: int, retries: int) -> str:
    ledger = survey.ledger
    state = str(survey.state)
    if survey.state is State.RUNNING and (reason := ledger.stop_reason()):
        state = f"stopping ({reason})"
    elif survey.stop_reason:
        state += f" ({survey.stop_reason})"
    facts = {
        "State": state,
        "URLs": f"{ledger.done:,} done, {ledger.pending:,} pending",
        "Pages": _spent(ledger.pages, ledger.max_pages, "{:,}".format),
        "Bytes": _spent(ledger.bytes, ledger.max_bytes, format_size),
        "Time": _spent(ledger.seconds, ledger.max_time, format_duration),
        "Out": f"{batches} fetch_batch, {retries} retry_page",
    }
    return "\n".join(f"- **{name}:** {fact}" for name, fact in facts.items())


def _spent(amount: float, budget: float | None, show: Callable[[float], str]) -> str:
    return show(amount) if budget is None else f"{show(amount)} of {show(budget)}"
