"""Recrawling on a schedule. PostgreSQL holds what was asked for, and Temporal keeps the time."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from temporalio import client as sdk
from temporalio.service import RPCError, RPCStatusCode

from crawlctl.client import cron as cron_lines
from crawlctl.client import starting
from crawlctl.client.servers import Servers
from crawlctl.client.temporal import RPC_TIMEOUT, translated_errors, unless_missing
from crawlctl.rules import values
from crawlctl.rules.errors import UsageError
from crawlctl.rules.states import State
from crawlctl.store.queries import crawls, runs
from crawlctl.store.queries.runs import ScheduleRow
from crawlctl.workflows.messages import WORKFLOW_TASK_TIMEOUT, CrawlRef, task_queue
from crawlctl.workflows.run_messages import SCHEDULED_RUN_WORKFLOW

# After an outage of up to this long, one run makes up for all that were missed.
CATCH_UP = timedelta(days=366)


@dataclass(frozen=True)
class Run:
    name: str
    state: State
    complete: bool


@dataclass(frozen=True)
class Schedule:
    """The fields of `crawlctl schedule list --json`."""

    name: str
    state: Literal["active", "paused", "lost"]
    every: float | None
    cron: str | None
    keep_runs: int | None
    next_run_at: datetime | None
    waiting_for: str | None  # a crawl that must end before the next run
    runs: list[Run]  # newest first


class Schedules:
    """Each goes by the name of the crawl whose seeds and options its runs take."""

    def __init__(self, servers: Servers) -> None:
        self._servers = servers

    async def create(
        self,
        name: str,
        *,
        every: str | None,
        cron: str | None,
        keep_runs: str | None,
        spider: str | None = None,
    ) -> Schedule:
        if (every is None) == (cron is None):
            raise UsageError("Say when, with either --every 1d or --cron '0 3 * * *'.")
        seconds = _parsed("--every", every, values.duration(1))
        cron = _parsed("--cron", cron, values.LINE)
        if cron:
            cron_lines.check(cron)
        keep = _parsed("--keep-runs", keep_runs, values.count(1))
        database = await self._servers.database()
        crawl = await crawls.by_name(database, name)
        if crawl.name != name:
            raise UsageError(f"{name} is a run of a schedule; give a crawl's own name.")
        if crawl.state is State.DELETING:
            raise UsageError(f"{name} is half deleted; schedule another crawl.")
        options, own = crawl.options, None
        if spider:
            options, own = await starting.prepare(self._servers, options, {"spider": spider})
        await self._servers.start(browser=bool(crawl.options.render))
        await self._servers.temporal()
        await starting.check_workers(database, own and starting.newest_feature(options, own))
        if not await runs.add_schedule(database, crawl.id, seconds, cron, keep, own):
            raise UsageError(
                f"{name} has a schedule; to change it, `crawlctl schedule delete {name}` first. "
                "Its runs stay."
            )
        row = await self._row(name)
        try:
            await self._register(row)
            if (schedule := await self._describe(row)).next_run_at is None:
                raise UsageError(f"--cron {cron!r} never comes round; check its day and month.")
        except UsageError:
            await self.delete(name)
            raise
        return schedule

    async def every(self) -> list[Schedule]:
        rows = await runs.schedules(await self._servers.database())
        return [await self._describe(row) for row in rows]

    async def pause(self, name: str) -> Schedule:
        row = await self._row(name)
        client = await self._temporal()
        with translated_errors(client), unless_missing():
            await client.get_schedule_handle(_id(row)).pause(rpc_timeout=RPC_TIMEOUT)
        return await self._describe(row)

    async def resume(self, name: str) -> Schedule:
        """Also puts it back if Temporal has lost it, and renews a cron line's times."""
        row = await self._row(name)
        await self._servers.start()
        await self._register(row)
        client = await self._temporal()
        handle = client.get_schedule_handle(_id(row))

        def renew(found: sdk.ScheduleUpdateInput) -> sdk.ScheduleUpdate | None:
            """Releases up to 0.2.0 gave Temporal one line where cron's meaning takes two."""
            schedule = _schedule(row, self._servers.database_id)
            held = found.description.schedule.spec.calendars
            is_outdated = (len(held), len(schedule.spec.cron_expressions)) == (1, 2)
            return sdk.ScheduleUpdate(schedule) if is_outdated else None

        with translated_errors(client):
            await handle.update(renew, rpc_timeout=RPC_TIMEOUT)
            await handle.unpause(rpc_timeout=RPC_TIMEOUT)
        return await self._describe(row)

    async def delete(self, name: str) -> None:
        row = await self._row(name)
        client = await self._temporal()
        with translated_errors(client), unless_missing():
            await client.get_schedule_handle(_id(row)).delete(rpc_timeout=RPC_TIMEOUT)
        await runs.remove_schedule(await self._servers.database(), row.crawl_id)

    async def _row(self, name: str) -> ScheduleRow:
        rows = await runs.schedules(await self._servers.database())
        if (row := next((row for row in rows if row.name == name), None)) is None:
            raise UsageError(f"{name!r} has no schedule; `crawlctl schedule list` lists them all.")
        return row

    async def _temporal(self) -> sdk.Client:
        stack = self._servers.stack
        if stack and not ((info := stack.info()) and info.temporal_address):
            await self._servers.start()
        return await self._servers.temporal()

    async def _register(self, row: ScheduleRow) -> None:
        client = await self._temporal()
        schedule = _schedule(row, self._servers.database_id)
        with translated_errors(client), suppress(sdk.ScheduleAlreadyRunningError):
            try:
                await client.create_schedule(_id(row), schedule, rpc_timeout=RPC_TIMEOUT)
            except RPCError as error:
                if error.status is not RPCStatusCode.INVALID_ARGUMENT or not row.cron:
                    raise
                raise UsageError(
                    f"--cron {row.cron!r} was refused ({error.message.rpartition(': ')[2]}); "
                    f"{cron_lines.FORM}."
                ) from None

    async def _describe(self, row: ScheduleRow) -> Schedule:
        client = await self._temporal()
        state: Literal["active", "paused", "lost"] = "lost"
        next_run_at = None
        with translated_errors(client), unless_missing():
            found = await client.get_schedule_handle(_id(row)).describe(rpc_timeout=RPC_TIMEOUT)
            state = "paused" if found.schedule.state.paused else "active"
            if state == "active":
                next_run_at = min(found.info.next_action_times, default=None)
        series = await runs.series(await self._servers.database(), row.crawl_id)
        under_way = (run.name for run in series if run.state in (State.RUNNING, State.PAUSED))
        return Schedule(
            name=row.name,
            state=state,
            every=row.every,
            cron=row.cron,
            keep_runs=row.keep_runs,
            next_run_at=next_run_at,
            waiting_for=next(under_way, None),
            runs=[
                Run(run.name, State(run.state), run.is_complete)
                for run in series
                if run.id != row.crawl_id
            ],
        )


def _id(row: ScheduleRow) -> str:
    return f"schedule/{row.name}/{row.crawl_id}"


def _schedule(row: ScheduleRow, database_id: str) -> sdk.Schedule:
    action = sdk.ScheduleActionStartWorkflow(
        SCHEDULED_RUN_WORKFLOW,
        CrawlRef(row.crawl_id, row.name),
        id=_id(row),
        task_queue=task_queue(database_id),
        task_timeout=WORKFLOW_TASK_TIMEOUT,
    )
    policy = sdk.SchedulePolicy(overlap=sdk.ScheduleOverlapPolicy.SKIP, catchup_window=CATCH_UP)
    return sdk.Schedule(action=action, spec=_spec(row), policy=policy)


def _spec(row: ScheduleRow) -> sdk.ScheduleSpec:
    if row.every is None:
        assert row.cron
        return sdk.ScheduleSpec(cron_expressions=cron_lines.for_temporal(row.cron))
    # Temporal counts whole seconds from 1970. The offset makes it count from now.
    every = round(row.every)
    offset = timedelta(seconds=int(time.time()) % every)
    return sdk.ScheduleSpec(intervals=[sdk.ScheduleIntervalSpec(timedelta(seconds=every), offset)])


def _parsed(flag: str, typed: str | None, kind: values.Kind) -> Any:
    try:
        return None if typed is None else kind.parse(typed)
    except ValueError as problem:
        raise UsageError(f"{flag} {typed!r} {problem}.") from None
