import asyncio
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.client import Client, ScheduleOverlapPolicy, ScheduleSpec, ScheduleUpdate

from crawlctl import UsageError
from crawlctl.client.schedules import Schedules
from crawlctl.client.servers import Servers
from tests.support.changing import with_etag
from tests.support.crawling import Stack, until
from tests.support.site import Reply, html


class Daily:
    """A daily schedule, whose turns the test brings on."""

    def __init__(self, stack, schedules, temporal, name):
        self.stack, self.schedules, self.temporal, self.name = stack, schedules, temporal, name
        self.handle = temporal.get_schedule_handle(self.id_of("schedule", name))

    def id_of(self, kind, name):
        (row,) = self.stack.sql("SELECT id FROM crawl WHERE name = %s", [name])
        return f"{kind}/{name}/{row.id}"

    async def begin_turn(self):
        before = (await self.handle.describe()).info
        # Temporal names a turn for its second, and drops one whose name is that of an open one.
        taken = {int(turn.started_at.timestamp()) for turn in before.recent_actions}
        await asyncio.to_thread(until, lambda: int(time.time()) not in taken)
        await self.handle.trigger(overlap=ScheduleOverlapPolicy.ALLOW_ALL)
        async with asyncio.timeout(60):
            while (info := (await self.handle.describe()).info).num_actions == before.num_actions:
                await asyncio.sleep(0.02)
        action = info.recent_actions[-1].action
        return self.temporal.get_workflow_handle(
            action.workflow_id, run_id=action.first_execution_run_id
        )

    async def turn(self):
        """The name of the crawl that it ran, or None."""
        end = await (await self.begin_turn()).result()
        return end and end["name"]

    async def listed(self):
        return next(found for found in await self.schedules.every() if found.name == self.name)

    async def runs(self):
        return [run.name for run in (await self.listed()).runs]

    def base_of(self, name):
        query = "SELECT p.name FROM crawl c JOIN crawl p ON p.id = c.previous_id WHERE c.name = %s"
        return self.stack.sql(query, [name])[0].name


@pytest.fixture
async def schedules(stack):
    servers = Servers(home=stack.home)
    schedules = Schedules(servers)
    yield schedules
    for schedule in await schedules.every():
        await schedules.delete(schedule.name)
    await servers.close()


@pytest.fixture
async def daily(stack, site, schedules):
    site.route("/", with_etag(html()))
    name = stack.crawl(site.url("/"), header="X-Key: s3cret", max_attempts=1).name
    await schedules.create(name, every="1d", cron=None, keep_runs="1")
    return Daily(stack, schedules, await Client.connect(stack.info.temporal_address), name)


async def test_each_run_builds_on_the_last_complete_one_which_pruning_spares(daily, site):
    first = await daily.turn()
    assert daily.base_of(first) == daily.name
    assert site.hits("/")[1].header("x-key") == "s3cret"
    assert b"s3cret" not in (await daily.handle.describe()).raw_description.SerializeToString()

    site.route("/", Reply(500), Reply(500), with_etag(html()))
    _, outage = await daily.turn(), await daily.turn()
    assert await daily.runs() == [outage, first]
    assert daily.base_of(outage) == first

    last = await daily.turn()
    assert site.hits("/")[-1].header("if-none-match")
    assert await daily.runs() == [last]
    for name in (last, daily.name):
        assert daily.stack.client.crawl(name).body("/") == html().encode()


async def test_a_paused_run_holds_later_ones_in_plain_sight_until_it_is_cancelled(daily, site):
    site.page("/", wait=(go := threading.Event()))
    turn = await daily.begin_turn()
    until(lambda: site.count("/") == 2)
    (name,) = await daily.runs()
    daily.stack.client.crawl(name).pause()
    assert await daily.turn() is None
    assert f"until {name} ends" in daily.stack.run("schedule", "list").stderr

    daily.stack.client.crawl(name).cancel()
    go.set()
    assert (await turn.result())["state"] == "cancelled"
    site.route("/", with_etag(html()))
    assert daily.base_of(await daily.turn()) == daily.name


async def test_the_next_turn_finishes_a_run_whose_workflow_was_lost(daily, site):
    site.page("/", wait=(go := threading.Event()))
    await daily.begin_turn()
    until(lambda: site.count("/") == 2)
    (name,) = await daily.runs()
    await daily.temporal.get_workflow_handle(daily.id_of("crawl", name)).terminate()
    go.set()
    assert await daily.turn() == name
    assert [run.complete for run in (await daily.listed()).runs] == [True]


async def test_a_schedule_that_temporal_lost_is_shown_and_restored(daily):
    await daily.handle.delete()
    assert (await daily.listed()).state == "lost"
    schedule = await daily.schedules.resume(daily.name)
    assert schedule.state == "active"
    assert timedelta(hours=23.9) < schedule.next_run_at - datetime.now(UTC) <= timedelta(days=1)


async def test_the_crawl_can_be_deleted_only_after_its_schedule(daily):
    run, crawl = await daily.turn(), daily.stack.client.crawl(daily.name)
    with pytest.raises(UsageError, match="schedule delete"):
        crawl.delete()
    with pytest.raises(UsageError, match="has a schedule"):
        await daily.schedules.create(daily.name, every="1h", cron=None, keep_runs=None)
    daily.stack.run("schedule", "delete", daily.name)
    crawl.delete()
    assert daily.stack.client.crawl(run).body("/") == html().encode()


async def test_bad_timings_are_refused_and_leave_nothing(stack, site, schedules):
    name = stack.crawl(site.url("/")).name
    for given, message in [
        ({}, "either --every"),
        ({"every": "1d", "cron": "0 3 * * *"}, "either --every"),
        ({"every": "daily"}, "not a duration"),
        ({"every": "0"}, "out of range"),
        ({"every": "1d", "keep_runs": "0"}, "out of range"),
        ({"cron": "at three"}, "was refused"),
        ({"cron": "0 25 * * *"}, "was refused"),
        ({"cron": "0 3 * * 1#2"}, "nth weekday"),
        ({"cron": "0 3 32 * 1"}, "was refused"),
        ({"cron": "@reboot"}, "was refused"),
        ({"cron": "0 0 31 2 *"}, "never comes round"),
    ]:
        with pytest.raises(UsageError, match=message):
            await schedules.create(name, **dict.fromkeys(("every", "cron", "keep_runs")) | given)
    assert await schedules.every() == []
    in_tokyo = "CRON_TZ=Asia/Tokyo 0 12 * * *"
    assert "T03:00:00" in stack.json("schedule", "create", name, "--cron", in_tokyo)["next_run_at"]


# Each line, and the days on which cron runs it. Monday is 1, and Sunday 7.
CRON_DAYS = {
    "0 3 1 * 1": lambda day, weekday: day == 1 or weekday == 1,
    "0 3 1-7 * MON,fri": lambda day, weekday: day <= 7 or weekday in (1, 5),
    "CRON_TZ=Asia/Tokyo 0 12 13 * 5 # a note": lambda day, weekday: day == 13 or weekday == 5,
    "0 0 3 15 * 7 *": lambda day, weekday: day == 15 or weekday == 7,
    "0 3 */2 * 1": lambda day, weekday: day % 2 == 1 and weekday == 1,
    "0 3 */10 * *": lambda day, weekday: day in (1, 11, 21, 31),
    "0 3 * * */3": lambda day, weekday: weekday in (7, 3, 6),
    "0 3 * * 5-7": lambda day, weekday: weekday >= 5,
    "@weekly": lambda day, weekday: weekday == 7,
}


async def assert_runs_as_in_cron(handle, line):
    days = [time.date() for time in (await handle.describe()).info.next_action_times]
    span = (days[0] + timedelta(days=n) for n in range((days[-1] - days[0]).days + 1))
    assert len(days) >= 5
    assert days == [day for day in span if CRON_DAYS[line](day.day, day.isoweekday())], line


async def test_cron_lines_mean_what_they_do_in_cron(daily):
    for line in CRON_DAYS:
        name = daily.stack.start("http://127.0.0.1:1/").name
        await daily.schedules.create(name, every=None, cron=line, keep_runs=None)
        handle = daily.temporal.get_schedule_handle(daily.id_of("schedule", name))
        await assert_runs_as_in_cron(handle, line)


def test_a_sixth_field_is_said_to_be_the_year(stack, site):
    name = stack.crawl(site.url("/")).name
    assert (
        "weekday and year" in stack.run("schedule", "create", name, "--cron", "0 3 * * * *").stderr
    )
    stack.run("schedule", "delete", name)


async def test_resume_gives_crons_meaning_to_a_schedule_of_an_earlier_release(daily):
    line = "0 3 1 * 1"
    daily.stack.sql("UPDATE schedule SET every = NULL, cron = %s", [line])
    schedule = (await daily.handle.describe()).schedule
    schedule.spec = ScheduleSpec(cron_expressions=[line])
    await daily.handle.update(lambda _: ScheduleUpdate(schedule))
    said = daily.stack.run("schedule", "resume", daily.name).stderr
    assert "either the day or the weekday" in said
    await assert_runs_as_in_cron(daily.handle, line)


def test_a_schedule_keeps_firing_across_a_restart_of_the_stack(tmp_path, site):
    site.page("/")
    with Stack(tmp_path / "home", workers=1) as stack:

        def finished():
            return stack.sql("SELECT count(*) FROM crawl WHERE state = 'finished'")[0].count

        name = stack.crawl(site.url("/")).name
        created = stack.run("schedule", "create", name, "--every", "1s")
        assert "local stack must be up" in created.stderr
        until(lambda: finished() >= 2)
        stack.run("down")
        stack.up()
        before = finished()
        until(lambda: finished() >= before + 2)
        assert stack.json("schedule", "pause", name)["state"] == "paused"
        overlapping = """
            SELECT a.name, b.name AS later FROM crawl a JOIN crawl b ON a.id < b.id
            WHERE b.created_at < coalesce(a.finished_at, 'infinity')
        """
        assert stack.sql(overlapping) == []
