import asyncio
import threading
import time

from temporalio.client import Client

from crawlctl.workflows.crawl import MAX_HISTORY_EVENTS, PAUSED_SURVEY_EVERY
from tests.support.crawling import Run, until
from tests.support.histories import failures, has_ended, histories, workflow_id_of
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

    async def fill_history():
        client = await Client.connect(stack.info.temporal_address)
        workflow = client.get_workflow_handle(workflow_id_of(crawl))
        first_run = (await workflow.describe()).run_id
        while (await workflow.describe()).run_id == first_run:
            for _ in range(20):
                await workflow.signal("wake")

    asyncio.run(fill_history())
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

    def sleeping():
        events = histories(stack, crawl)[-1].events
        timer = events[-1].timer_started_event_attributes
        return timer.start_to_fire_timeout.seconds > 400 and len(events)

    until(sleeping)
    time.sleep(1.5)  # a batch's last signal may still come
    length = until(sleeping)
    time.sleep(2)
    assert sleeping() == length < 100
    assert not stack.sql("SELECT 1 FROM batch WHERE crawl_id = %s", [crawl._inner._id])
