import asyncio
import json
import threading

import pytest

from crawlctl.engine.survey import finish_crawl
from crawlctl.store.database import Database
from crawlctl.workflows.crawl import MAX_HISTORY_EVENTS, PAUSED_SURVEY_EVERY
from crawlctl.workflows.messages import Finish
from tests.support.crawling import Run, until
from tests.support.histories import (
    cancel,
    continue_as_new,
    failures,
    has_ended,
    histories,
    last_argument,
    pending_activities,
    query,
)
from tests.support.site import Reply, html


def test_history_tells_a_transient_failure_from_a_denial(stack, site):
    release = threading.Event()
    site.page("/", ["/flaky", "/broken", "/later-excluded"])
    site.route("/flaky", Reply(500), Reply(500), Reply())
    site.route("/broken", Reply(500))
    site.route("/later-excluded", Reply(500, wait=release))
    crawl = stack.start(site.url("/"), per_origin=4)
    until(lambda: site.count("/later-excluded"))
    crawl.resume(exclude=["/later-*"])
    release.set()
    assert Run(crawl)["/later-excluded"].reason == "excluded"
    assert site.count("/later-excluded") == 1
    until(lambda: has_ended(histories(stack, crawl)[-1]))
    assert failures(histories(stack, crawl)[-1]) == [
        ("", "PolicyDenied"),
        ("TransientFailure", ""),
        ("TransientFailure", "AttemptsExhausted"),
    ]


def test_continue_as_new_keeps_history_small_and_loses_no_wish(stack, site):
    site.robots("")
    site.fallback(lambda hit: Reply(body=html([f"{hit.path}0", f"{hit.path}1"])))
    crawl = stack.start(site.url("/p"), delay=0.05)
    continue_as_new(stack, crawl)
    crawl.pause()
    budget = len(site.targets()) + 40
    crawl.resume(max_pages=budget)
    assert Run(crawl).status.pages == len(set(site.targets())) == len(site.targets()) == budget
    first, _ = histories(stack, crawl)
    assert len(first.events) < MAX_HISTORY_EVENTS * 1.5
    assert min(site.gaps()) >= 0.045


def test_a_resume_whose_signal_was_never_sent_is_noticed(stack, site):
    crawl = stack.start(site.page("/"), delay=3600)
    crawl.pause()

    def is_asleep():
        timer = histories(stack, crawl)[-1].events[-1].timer_started_event_attributes
        return timer.start_to_fire_timeout.seconds == PAUSED_SURVEY_EVERY

    until(is_asleep)
    stack.sql(
        "UPDATE crawl SET state = 'running', revision = revision + 1, "
        "options = options || '{\"delay\": 0}' WHERE name = %(name)s",
        {"name": crawl.name},
    )
    assert Run(crawl)["/"].outcome == "fetched"


def test_a_long_hold_is_one_timer(stack, site):
    site.route("/", Reply(503, headers={"Retry-After": 500}))
    crawl = stack.start(site.url("/"))

    def events_once_only_a_long_timer_is_left():
        events = histories(stack, crawl)[-1].events
        timer = events[-1].timer_started_event_attributes
        is_asleep = timer.start_to_fire_timeout.seconds > 400
        return is_asleep and not pending_activities(stack, crawl) and events

    assert len(until(events_once_only_a_long_timer_is_left)) < 100
    assert not stack.sql("SELECT 1 FROM batch WHERE crawl_id = %s", [crawl._inner._id])


def label_of_running_timer(history):
    last = history.events[-1]
    is_timer = last.HasField("timer_started_event_attributes")
    return is_timer and json.loads(last.user_metadata.summary.data)


def test_the_query_the_details_and_the_heartbeat_show_budget_and_failures(stack, site):
    release = threading.Event()
    site.robots("User-agent: *\nDisallow: /private")
    site.page("/", ["/private1", "/private2", "/gone", "/flaky", "/slow"])
    site.route("/flaky", Reply(500), Reply(500, wait=release))
    site.page("/slow", wait=release)
    budgets = {"max_pages": 10, "max_time": "1h"}
    crawl = stack.start(site.url("/"), per_origin=3, max_attempts=2, timeout="5m", **budgets)
    by_type = {"PolicyDenied": 2, "TransientFailure": 1, "PermanentFailure": 1}

    def heartbeats():
        beats = [a.heartbeat_details.payloads for a in pending_activities(stack, crawl)]
        return [json.loads(payloads[0].data) for payloads in beats if payloads]

    until(lambda: any(beat["failures"] == by_type and beat["visits"] == 5 for beat in heartbeats()))
    until(lambda: by_type.items() <= query(stack, crawl, "progress")["failures"].items())
    progress = query(stack, crawl, "progress")
    seconds = progress.pop("running_seconds") + progress.pop("seconds_left")
    assert seconds == pytest.approx(3600, abs=0.01)
    assert progress == {
        "state": "running",
        "stop_reason": None,
        "done": 4,
        "pending": 2,
        "pages": 4,
        "bytes": crawl.status().bytes,
        "pages_left": 6,
        "bytes_left": None,
        "failures": by_type | {"AttemptsExhausted": 0},
    }
    details = query(stack, crawl, "__temporal_workflow_metadata").current_details
    for line in (
        "4 done, 2 pending",
        "4 spent, 6 left",
        "PolicyDenied:** 2",
        "TransientFailure:** 1",
    ):
        assert line in details

    label = until(lambda: label_of_running_timer(histories(stack, crawl)[-1]))
    assert label.startswith("4 done, 2 pending, 6 pages left, ")
    assert label.endswith("2 PolicyDenied, 1 TransientFailure")

    release.set()
    until(lambda: has_ended(histories(stack, crawl)[-1]))
    ended = query(stack, crawl, "progress")
    assert (ended["state"], ended["stop_reason"]) == ("finished", "exhausted")
    assert ended["failures"] == by_type | {"TransientFailure": 0, "AttemptsExhausted": 1}


def test_a_cancel_that_temporal_sends_again_does_not_undo_a_resume(stack, site):
    """As it does when the worker dies between the cancel's commit and its report."""
    crawl = stack.start(site.page("/"), delay=3600)
    cancel(stack, crawl)
    assert crawl.wait().state == "cancelled"
    finish = last_argument(histories(stack, crawl)[-1], "finish", Finish)
    crawl.resume()

    async def finish_again():
        database = Database(stack.info.database_url)
        try:
            return await finish_crawl(database, finish)
        finally:
            await database.close()

    assert asyncio.run(finish_again()).state == "running"
