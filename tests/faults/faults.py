"""The faults. Each strikes real processes, then does what an operator would do about it."""

import asyncio
import os
import shutil
import signal
import time
from contextlib import suppress

from temporalio.client import Client
from temporalio.service import RPCError

from crawlctl.store.queue.workers import STALLED_AFTER
from tests.support.crawling import kill, kill_with_children, until
from tests.support.histories import workflow_id_of

MOVING_AGAIN_SECONDS = 15


def kill_a_worker(scene, chance):
    pid, batches = _victim(scene, chance)
    scene.stack.end_workers(signal.SIGKILL, pid)
    killed = time.time()
    until(lambda: _are_gone(scene, batches))
    until(
        lambda: scene.paced.log[-1].arrival > killed + 1 or scene.crawls[1] not in scene.running()
    )
    assert time.time() - killed < MOVING_AGAIN_SECONDS
    scene.stack.up()


def kill_all_workers(scene, chance):
    scene.stack.end_workers(signal.SIGKILL, *scene.stack.worker_pids)
    scene.stack.up()


def stop_a_worker(scene, chance):
    pid, _ = _victim(scene, chance)
    scene.stack.end_workers(signal.SIGTERM, pid)
    scene.stack.up()


def freeze_a_worker(scene, chance):
    pid, batches = _victim(scene, chance)
    scene.frozen_at.append(time.time())
    os.kill(pid, signal.SIGSTOP)
    try:
        until(lambda: _are_gone(scene, batches))
        scene.wait_for_requests(chance.randint(3, 15))  # it is to wake while the other works
    finally:
        os.kill(pid, signal.SIGCONT)


def kill_temporal(scene, chance):
    kill(scene.stack.info.temporal_pid)
    time.sleep(_outage(chance))
    scene.stack.up()


def kill_postgres(scene, chance):
    kill_with_children(scene.stack.info.postgres_pid)
    time.sleep(_outage(chance))
    scene.stack.up()


def drop_database_connections(scene, chance):
    for _ in range(chance.randint(1, 4)):
        _end_sessions(scene)
        time.sleep(chance.uniform(0, 0.4))


def refuse_writes(scene, chance):
    database = scene.stack.sql("SELECT current_database() AS name")[0].name
    scene.stack.sql(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
    try:
        _end_sessions(scene)
        for crawl in scene.running():
            assert scene.stack.json("status", crawl.name)["condition"] == "storage_failing"
        time.sleep(_outage(chance))
    finally:
        scene.stack.sql(f"ALTER DATABASE {database} RESET default_transaction_read_only")
        _end_sessions(scene, "crawlctl")


def terminate_the_workflows(scene, chance):
    for crawl in _tell_workflows(scene, lambda workflow: workflow.terminate()):
        assert crawl.status().condition in ("no_workflow", "finished", "temporal_unreachable")
        time.sleep(chance.uniform(0, 1))
        crawl.resume()


def cancel_the_workflows(scene, chance):
    for crawl in _tell_workflows(scene, lambda workflow: workflow.cancel()):
        until(lambda crawl=crawl: crawl.status().state in ("cancelled", "finished"))
        crawl.resume()


def delete_temporals_data(scene, chance):
    kill(scene.stack.info.temporal_pid)
    shutil.rmtree(scene.stack.home / "temporal")
    for crawl in scene.crawls:
        scene.stack.run("resume", crawl.name, "--detach")


def slow_the_links(scene, chance):
    """Until a page is stored whose upload takes longer than a frozen worker keeps its locks."""
    scene.wait_for_requests(1)
    megabits = chance.choice([1, 2, 6])  # with more, the page would be over --max-page-size
    for link in scene.stack.links:
        link.megabits, link.latency = megabits, chance.uniform(0, 0.1)
    try:
        scene.pad_next_page(chance.randbytes(int((STALLED_AFTER + 1.5) * megabits * 1e6 / 8)))
        until(lambda: scene.padded in scene.ended() or not scene.running(), every=0.2)
    finally:
        for link in scene.stack.links:
            link.megabits, link.latency = None, 0


def lose_answers_to_commits(scene, chance):
    """The first stores pages. Others may be of leases, claims or a crawl's end."""
    links = scene.stack.links
    for carrying in [b'"has_page"', *chance.choices([b'"has_page"', b""], k=chance.randint(0, 3))]:
        lost = sum(link.answers_lost for link in links)
        for link in links:
            link.lose_commit_answer(carrying)
        until(
            lambda lost=lost: sum(link.answers_lost for link in links) > lost or not scene.running()
        )
    for link in links:
        link.lose_commit_answer(None)


def make_the_sites_flaky(scene, chance):
    scene.flaky_share = chance.uniform(0.1, 0.5)
    scene.wait_for_requests(chance.randint(30, 100))
    scene.flaky_share = 0


def cut_off_the_body_store(scene, chance):
    scene.stack.store.stop()
    try:
        time.sleep(_outage(chance))
    finally:
        scene.stack.store.start()


def kill_the_body_store(scene, chance):
    scene.stack.store.server.kill()
    for crawl in scene.running():
        until(lambda c=crawl: c.status().condition in ("storage_failing", "finished"), every=0.2)
    scene.stack.store.server.start()


def sweep(scene, chance):
    scene.stack.run("sweep")


# With these, no request is repeated.
HARMLESS = [stop_a_worker, slow_the_links, lose_answers_to_commits, make_the_sites_flaky, sweep]
FAULTS = [
    *HARMLESS,
    kill_a_worker,
    kill_all_workers,
    freeze_a_worker,
    kill_temporal,
    kill_postgres,
    drop_database_connections,
    refuse_writes,
    terminate_the_workflows,
    cancel_the_workflows,
    delete_temporals_data,
]
STORE_FAULTS = [cut_off_the_body_store, kill_the_body_store]


def _outage(chance):
    """Mostly short, sometimes longer than claims and heartbeats last."""
    return chance.uniform(0.2, 2) if chance.random() < 0.75 else chance.uniform(8, 13)


def _victim(scene, chance):
    """A worker, if possible one that has URLs in hand, and its batches that have them."""
    busy = scene.stack.sql(
        "SELECT split_part(w.name, '@', 1)::integer AS pid, array_agg(DISTINCT b.id) AS batches "
        "FROM worker w JOIN batch b ON b.worker_id = w.id JOIN url u ON u.batch_id = b.id "
        "JOIN crawl c ON c.id = b.crawl_id AND c.state = 'running' GROUP BY 1 ORDER BY 1"
    )
    alive = scene.stack.worker_pids
    return chance.choice([row for row in busy if row.pid in alive] or [(alive[0], [])])


def _are_gone(scene, batches):
    query = "SELECT 1 FROM url WHERE batch_id = ANY (%s::bigint[]) LIMIT 1"
    return not scene.stack.sql(query, [batches])


def _end_sessions(scene, application="crawlctl%"):
    scene.stack.sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE application_name LIKE %s",
        [application],
    )


def _tell_workflows(scene, order):
    """As the Web UI's buttons do. Returns the crawls whose workflow was there to be told."""

    async def tell(crawl):
        client = await Client.connect(scene.stack.info.temporal_address)
        with suppress(RPCError):
            await order(client.get_workflow_handle(workflow_id_of(crawl)))
            return True

    return [crawl for crawl in scene.running() if asyncio.run(tell(crawl))]
