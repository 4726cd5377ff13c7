"""A crawl's status, for people."""

import shlex
from collections.abc import Iterator, Sequence

from crawlctl.cli.output import listed_warnings, table
from crawlctl.client.status import Status
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.rules.states import State
from crawlctl.rules.units import format_duration, format_size, plural

MAX_EXAMPLE = 100

_SAID_ELSEWHERE = (Reason.MISSING, Reason.TIMEOUT, Reason.ROBOTS, Reason.ORIGIN_GIVEN_UP)


def describe(status: Status) -> str:
    sections = [
        f"{_headline(status)}\n{status.diagnosis}",
        "\n".join(f"  {seed.url}: {seed.detail or seed.outcome}" for seed in status.seed_problems),
        table(_outcomes(status), "  "),
        "\n".join(_spider_notes(status)),
        _section("Left out", table(_left_out(status), "  ")),
        _section("Warnings", listed_warnings(status.warnings)),
        table(_figures(status)) if status.state is State.RUNNING else "",
        _section("Next", table(_next_commands(status), "  ")),
    ]
    return "\n\n".join(filter(None, sections))


def overview(statuses: Sequence[Status]) -> str:
    if not statuses:
        return "There are no crawls yet; try `crawlctl start URL` or `crawlctl demo`."
    rows: list[Sequence[object]] = [("NAME", "STATE", "FETCHED", "PENDING", "STARTED", "NOTE")]
    for status in statuses:
        note = status.condition if status.state is State.RUNNING else status.stop_reason
        started = f"{status.created_at.astimezone():%Y-%m-%d %H:%M}"
        fetched = status.counts[Outcome.FETCHED]
        rows.append((status.name, status.state, fetched, status.pending, started, note or ""))
    return table(rows)


def _has_items(status: Status) -> bool:
    return bool(status.options["spider"] or status.options["each"])


def _section(title: str, body: str) -> str:
    return f"{title}:\n{body}" if body else ""


def _headline(status: Status) -> str:
    reason = f" ({status.stop_reason})" if status.state is State.FINISHED else ""
    items = f"{plural(status.items, 'item')}, " if _has_items(status) else ""
    return (
        f"{status.name}: {status.state}{reason}. {plural(status.pages, 'page')}, {items}"
        f"{format_size(status.bytes)}, in {format_duration(round(status.running_seconds, 1))}."
    )


def _outcomes(status: Status) -> Iterator[Sequence[object]]:
    for outcome, count in status.counts.items():
        if count and outcome != Outcome.SKIPPED:
            reasons = [
                f"{number:,} {reason}"
                for reason, number in status.reasons.items()
                if Reason(reason).outcome == outcome and reason not in _SAID_ELSEWHERE
            ]
            yield count, outcome, ", ".join(reasons)


def _spider_notes(status: Status) -> Iterator[str]:
    has_errors = Reason.SPIDER_ERROR in status.reasons
    for callback in status.callbacks:
        if has_errors and callback.last_failure and callback.last_failure not in status.diagnosis:
            yield f"The last failure of {callback.name}(): {callback.last_failure}"
        if url := callback.last_printed_on:
            why = f"crawlctl why {status.name} {shlex.quote(url)}"
            yield f"{callback.name}() has printed; see the workers' logs, or `{why}`."


def _left_out(status: Status) -> Iterator[Sequence[object]]:
    for code, count in status.reasons.items():
        if (reason := Reason(code)).outcome in (Outcome.SKIPPED, Outcome.DISALLOWED):
            yield count, reason.meaning
            if example := status.examples.get(code):
                cut = "..." if len(example) > MAX_EXAMPLE else ""
                yield "", f"  such as {example[:MAX_EXAMPLE]}{cut}"


def _figures(status: Status) -> Iterator[Sequence[object]]:
    yield "Workers", f"{status.workers}, with {plural(status.active, 'URL')} claimed"
    if status.oldest_pending_seconds:
        yield "Oldest pending", format_duration(round(status.oldest_pending_seconds, 1))
    yield "Retries", f"{status.retries:,} made, {status.retrying:,} waiting"
    if status.slowest_origins:
        slowest = status.slowest_origins[0]
        yield "Slowest origin", f"{slowest.origin}, {slowest.mean_ms:,} ms on average"
    if status.web_ui:
        yield "Web UI", status.web_ui


def _next_commands(status: Status) -> Iterator[Sequence[object]]:
    name = status.name
    if status.state is State.RUNNING:
        return
    if status.state in (State.PAUSED, State.CANCELLED, State.FAILED):
        yield f"crawlctl resume {name}", "go on"
    if status.items:
        yield f"crawlctl export {name} --items -o {name}.jsonl", "the items"
    elif status.counts[Outcome.FETCHED]:
        yield f"crawlctl export {name} -o {name}.jsonl", "the results"
        yield f"crawlctl report {name} -o {name}.html", "a site audit"
        if status.options["offsite_assets"] and status.options["keep"] == "body":
            yield f"crawlctl export {name} -o {name}.wacz", "an archive"
    if status.dead_letters:
        yield f"crawlctl failed {name}", plural(status.dead_letters, "dead letter")
    if status.options["spider"] and Reason.SPIDER_ERROR in status.reasons:
        yield f"crawlctl parse {name} --spider FILE", "a mended spider, on the stored pages"
    yield f"crawlctl why {name} URL", "what became of any URL"
