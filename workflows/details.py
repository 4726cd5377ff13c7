"""What Temporal's Web UI shows of a crawl, in Markdown."""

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
    columns = {
        "state": state,
        "done": f"{ledger.done:,}",
        "pending": f"{ledger.pending:,}",
        "pages": f"{ledger.pages:,}" + (f" of {ledger.max_pages:,}" if ledger.max_pages else ""),
        "bytes": format_size(ledger.bytes)
        + (f" of {format_size(ledger.max_bytes)}" if ledger.max_bytes else ""),
        "time": format_duration(ledger.seconds)
        + (f" of {format_duration(ledger.max_time)}" if ledger.max_time else ""),
        "batches": str(batches),
        "retries": str(retries),
    }
    rows = (columns, ["---"] * len(columns), columns.values())
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
