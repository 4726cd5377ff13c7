"""Schedules, and the crawls that workflows begin."""

from typing import Any

from crawlctl.store.database import Database, Statement
from crawlctl.store.queue.batches import locking

_SCHEDULES = """
SELECT s.crawl_id, c.name, s.every, s.cron, s.keep_runs
FROM schedule s JOIN crawl c ON c.id = s.crawl_id
"""

_ADD_SCHEDULE = """
INSERT INTO schedule (crawl_id, every, cron, keep_runs)
SELECT id, %(every)s, %(cron)s, %(keep_runs)s FROM crawl
WHERE id = %(crawl)s AND state <> 'deleting'
ON CONFLICT DO NOTHING
RETURNING crawl_id
"""

# A crawl that met an outage finishes too, with little but dead letters.
_SERIES = """
SELECT c.id, c.name, c.state, c.state = 'finished' AND coalesce((
           SELECT sum(urls) FILTER (WHERE outcome = 'fetched')
                  > coalesce(sum(urls) FILTER (WHERE dead_letter), 0)
           FROM tally WHERE crawl_id = c.id
       ), false) AS is_complete,
       EXISTS (SELECT FROM schedule WHERE crawl_id = c.id) AS has_schedule
FROM crawl c
WHERE c.id = ANY (ARRAY(SELECT crawl_id FROM run WHERE repeats = %(crawl)s) || %(crawl)s::integer)
ORDER BY c.created_at DESC
"""

_BEGUN_BY = """
SELECT c.id, c.name FROM run r JOIN crawl c ON c.id = r.crawl_id
WHERE r.workflow_run = %(workflow_run)s
"""


async def add_schedule(
    database: Database, crawl_id: int, every: float | None, cron: str | None, keep_runs: int | None
) -> bool:
    """False if the crawl has one already, or is being deleted."""
    params = {"crawl": crawl_id, "every": every, "cron": cron, "keep_runs": keep_runs}
    _, added = await database.atomically(locking(crawl_id), (_ADD_SCHEDULE, params))
    return bool(added)


async def remove_schedule(database: Database, crawl_id: int) -> None:
    await database.rows("DELETE FROM schedule WHERE crawl_id = %(crawl)s", {"crawl": crawl_id})


async def schedule_of(database: Database, crawl_id: int) -> Any:
    rows = await database.rows(f"{_SCHEDULES} WHERE s.crawl_id = %(crawl)s", {"crawl": crawl_id})
    return rows[0] if rows else None


async def schedules(database: Database) -> list[Any]:
    return await database.rows(f"{_SCHEDULES} ORDER BY c.name")


async def series(database: Database, crawl_id: int) -> list[Any]:
    """A crawl's scheduled runs, newest first, and last the crawl itself."""
    return await database.rows(_SERIES, {"crawl": crawl_id})


async def begun_by(database: Database, workflow_run: str) -> Any:
    rows = await database.rows(_BEGUN_BY, {"workflow_run": workflow_run})
    return rows[0] if rows else None


def recording(workflow_run: str, repeats: int | None, crawl_id: int) -> Statement:
    return (
        "INSERT INTO run (crawl_id, workflow_run, repeats) VALUES (%(crawl)s, %(run)s, %(of)s)",
        {"crawl": crawl_id, "run": workflow_run, "of": repeats},
    )
