"""Each worker has a task queue of its own, to which the workflow sends its batches."""

import pytest
from temporalio.api.enums.v1 import TimeoutType

from tests.support.crawling import Run, Stack, kill, until
from tests.support.histories import continue_as_new, histories, pending_activities
from tests.support.site import Reply, html


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("servers") / "home", workers=0) as stack:
        yield stack


@pytest.fixture
def stack(servers):
    yield servers
    servers.tidy()
    servers.sql("DELETE FROM worker")


def start_worker(stack):
    worker = stack.spawn("worker", log=stack.home / "logs/worker-0.log", **stack.own_servers())
    until(lambda: stack.sql("SELECT 1 FROM worker WHERE name LIKE %s", [f"{worker.pid}@%"]))
    return worker


def endless(site):
    site.robots("")
    site.fallback(lambda hit: Reply(body=html([f"{hit.path}0", f"{hit.path}1"])))
    return site.url("/p")


def batches_with_urls(stack):
    query = "SELECT DISTINCT b.id, worker_id FROM batch b JOIN url ON url.batch_id = b.id"
    return dict(stack.sql(query))


def attributes(history, kind):
    name = f"activity_task_{kind}_event_attributes"
    return [getattr(event, name) for event in history.events if event.HasField(name)]


def test_workers_that_join_get_work_at_the_first_attempt_and_so_does_a_new_run(stack, make_site):
    start_worker(stack)
    crawl = stack.start(*(endless(make_site()) for _ in range(9)), delay=0.2, max_depth=100)
    for count in (2, 3):
        start_worker(stack)
        until(lambda count=count: len(set(batches_with_urls(stack).values())) == count)
    earlier = batches_with_urls(stack)
    assert [each.attempt for each in pending_activities(stack, crawl) if each.attempt > 1] == []

    continue_as_new(stack, crawl)
    until(lambda: len(batches_with_urls(stack).keys() - earlier.keys()) == 3)
    crawl.cancel()
    until(lambda: not pending_activities(stack, crawl))
    for history in histories(stack, crawl):
        scheduled = attributes(history, "scheduled")
        queues = {s.task_queue.name for s in scheduled if s.activity_type.name == "fetch_batch"}
        assert len(queues) == 3
        assert {started.attempt for started in attributes(history, "started")} == {1}
        assert not attributes(history, "failed")


def timeouts(stack, crawl):
    (history,) = histories(stack, crawl)
    failures = (each.failure for each in attributes(history, "timed_out"))
    return [failure.timeout_failure_info.timeout_type for failure in failures]


def test_a_worker_that_never_takes_its_batch_is_passed_over(stack, site):
    """As one is that has this database, and another Temporal server."""
    start_worker(stack)
    stack.sql(
        "INSERT INTO worker (name, role, expires_at, own_queue) "
        "VALUES ('elsewhere', 'fetch', now() + '1 h', 'elsewhere')"
    )
    # With a batch of another crawl, the real one is the second choice.
    stack.sql(
        "WITH other AS (INSERT INTO crawl (name, options, named_origins, state) "
        "VALUES ('other', '{}', '{}', 'paused') RETURNING id) "
        "INSERT INTO batch (crawl_id, worker_id, takes_lanes, expires_at) "
        "SELECT other.id, w.id, true, now() + '1 h' FROM other, worker w WHERE name <> 'elsewhere'"
    )
    crawl = stack.start(site.page("/"), delay=0.01)
    assert Run(crawl)["/"].outcome == "fetched"
    assert timeouts(stack, crawl) == [TimeoutType.TIMEOUT_TYPE_SCHEDULE_TO_START]
    stack.sql("DELETE FROM batch; DELETE FROM crawl WHERE name = 'other'")


def test_a_dead_workers_batch_is_not_tried_again_on_its_queue(stack, site):
    first = start_worker(stack)
    crawl = stack.start(endless(site), delay=0.1, max_depth=100)
    until(lambda: site.count("/p0"))
    start_worker(stack)
    kill(first.pid)
    assert until(lambda: timeouts(stack, crawl)) == [TimeoutType.TIMEOUT_TYPE_HEARTBEAT]
    requests = len(site.log)
    until(lambda: len(site.log) > requests)
