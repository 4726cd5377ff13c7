"""The schedule commands."""

from typing import TYPE_CHECKING, Annotated

import typer

from crawlctl.cli.connecting import with_client
from crawlctl.cli.help import CommandList
from crawlctl.cli.output import say, show, show_json, table
from crawlctl.cli.parameters import Json
from crawlctl.rules.units import format_duration

if TYPE_CHECKING:
    from crawlctl.client.client import Client
    from crawlctl.client.schedules import Schedule, Schedules

Name = Annotated[str, typer.Argument(metavar="NAME", help="The crawl that the schedule repeats.")]

app = typer.Typer(cls=CommandList, help="Recrawl on a schedule.", rich_markup_mode=None)


@app.command()
@with_client
async def create(
    client: "Client",
    name: Name,
    every: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Run this often, counted from now.")
    ] = None,
    cron: Annotated[
        str | None, typer.Option(metavar="'M H D M W'", help="Run at these times, in UTC.")
    ] = None,
    keep_runs: Annotated[
        str | None, typer.Option(metavar="N", help="Delete older runs. Default: keep all.")
    ] = None,
    spider: Annotated[
        str | None, typer.Option(metavar="FILE", help="Default: the crawl's spider, if it has one.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Recrawl an existing crawl again and again, with its seeds and options.

    Each run is a crawl named NAME-DATE-TIME that builds on the last complete one. Runs never
    overlap. They happen only while Temporal and a worker are up: with the local stack, run
    `crawlctl up` after each reboot.

    As in cron, a line whose day and weekday are both restricted (neither starts with *) runs on
    either. Sunday is 0 or 7.
    """
    schedule = await _schedules(client).create(
        name, every=every, cron=cron, keep_runs=keep_runs, spider=spider
    )
    _report(client, schedule, as_json)


@app.command("list")
@with_client
async def list_all(client: "Client", as_json: Json = False) -> None:
    """List the schedules, each with its next run and its last."""
    schedules = await _schedules(client).every()
    if as_json:
        show_json(schedules)
    elif schedules:
        header = ("NAME", "STATE", "WHEN", "NEXT RUN", "RUNS", "LAST RUN")
        show(table([header, *map(_row, schedules)]))
        for schedule in schedules:
            _warn(schedule)
    else:
        say("There are no schedules; `crawlctl schedule create NAME --every 1d` makes one.")


@app.command()
@with_client
async def pause(client: "Client", name: Name, as_json: Json = False) -> None:
    """Begin no more runs. One that has begun goes on."""
    _report(client, await _schedules(client).pause(name), as_json)


@app.command()
@with_client
async def resume(client: "Client", name: Name, as_json: Json = False) -> None:
    """Begin runs again, from the next time that one is due."""
    _report(client, await _schedules(client).resume(name), as_json)


@app.command()
@with_client
async def delete(client: "Client", name: Name) -> None:
    """Remove a schedule. The crawl and its runs stay."""
    await _schedules(client).delete(name)
    say(f"Deleted the schedule of {name}. The crawl and its runs stay.")


def _schedules(client: "Client") -> "Schedules":
    from crawlctl.client.schedules import Schedules

    return Schedules(client._servers)


def _report(client: "Client", schedule: "Schedule", as_json: bool) -> None:
    from crawlctl.client.cron import ends_with_year, for_temporal

    if schedule.state == "active":
        say(f"{schedule.name} is recrawled {_when(schedule)}, next at {_next_run(schedule)}.")
        if schedule.cron and len(for_temporal(schedule.cron)) > 1:
            say("As in cron, it runs when either the day or the weekday matches.")
        if schedule.cron and ends_with_year(schedule.cron):
            say("Its six fields are read as minute, hour, day, month, weekday and year.")
        if client._servers.stack:
            say("The local stack must be up for that: run `crawlctl up` after a reboot or `down`.")
    elif schedule.state == "paused":
        say(f"Paused. `crawlctl schedule resume {schedule.name}` goes on.")
    _warn(schedule)
    if as_json:
        show_json(schedule)


def _warn(schedule: "Schedule") -> None:
    name = schedule.name
    if schedule.state == "lost":
        say(
            f"Temporal lacks the schedule of {name}; `crawlctl schedule resume {name}` restores it."
        )
    elif crawl := schedule.waiting_for:
        say(f"No new run of {name} begins until {crawl} ends; see `crawlctl status {crawl}`.")


def _row(schedule: "Schedule") -> tuple[object, ...]:
    last = "-"
    if schedule.runs:
        run = schedule.runs[0]
        met_outage = run.state == "finished" and not run.complete
        last = f"{run.name} ({'incomplete' if met_outage else run.state})"
    count = len(schedule.runs)
    return schedule.name, schedule.state, _when(schedule), _next_run(schedule), count, last


def _when(schedule: "Schedule") -> str:
    return f"every {format_duration(schedule.every)}" if schedule.every else f"at {schedule.cron}"


def _next_run(schedule: "Schedule") -> str:
    moment = schedule.next_run_at
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}" if moment else "-"
