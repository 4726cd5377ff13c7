"""Which workers are alive. Claims and leases last only as long as their worker renews them."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Insert,
    Text,
    Update,
    and_,
    case,
    delete,
    func,
    insert,
    or_,
    select,
    update,
)

from crawlctl.rules.options import CrawlOptions
from crawlctl.store.database import WORKER_APPLICATION, WORKER_LOCKS, Database, repeated_on_conflict
from crawlctl.store.expressions import CLOCK, CRAWL
from crawlctl.store.query import AnySelect, param, scalar, statement
from crawlctl.store.schema.revisions import latest_revision
from crawlctl.store.schema.tables import batch, worker

PLAIN, BROWSER = "fetch", "browser"  # roles
TIME_TO_LIVE = 8.0
EXPIRY = f"clock_timestamp() + interval '{TIME_TO_LIVE} s'"
FORGOTTEN_AFTER = timedelta(hours=2)
STALLED_AFTER = 4.0  # seconds for which a transaction has waited for its worker to send more
MAX_BLOCKING = 15.0  # the same for a worker that is alive, as when only one connection is cut

# Rows that others have locked are passed over: a renewal must never wait.
_RENEW = f"""
WITH renewed AS (
    UPDATE worker
    SET expires_at = {EXPIRY}, leaving = %(leaving)s
    WHERE id = %(worker)s AND expires_at > clock_timestamp()
    RETURNING expires_at
), batches AS (
    UPDATE batch SET expires_at = renewed.expires_at FROM renewed
    WHERE id = ANY (ARRAY(
        SELECT id FROM batch WHERE id = ANY (%(batches)s::bigint[]) FOR UPDATE SKIP LOCKED
    ))
), clocks AS (
    UPDATE crawl c SET run_seconds = running_seconds(c), clocked_at = clock_timestamp()
    WHERE id = ANY (ARRAY(
        SELECT id FROM crawl WHERE state = 'running' FOR NO KEY UPDATE SKIP LOCKED
    ))
)
SELECT EXISTS (SELECT FROM renewed)
"""

# A worker frozen halfway through a transaction would keep its locks. No server timeout covers a
# pipeline that stops before its end. A slow upload looks the same, but that worker's other
# connections show that it is alive: its heartbeat runs a statement each second. `silent` is NULL
# for workers of 0.1.0 and 0.2.0. OFFSET 0 keeps pg_locks unread unless something has stalled.
_END_STALLED = f"""
SELECT count(pg_terminate_backend(pid)) FROM (
    SELECT pid, extract(epoch FROM clock_timestamp() - state_change) AS stalled, (
        SELECT extract(epoch FROM statement_timestamp() - max(other.state_change))
        FROM pg_locks own
        JOIN pg_locks shared USING (locktype, database, classid, objid, objsubid)
        JOIN pg_stat_activity other ON other.pid = shared.pid
        WHERE own.pid = a.pid AND locktype = 'advisory' AND classid = {WORKER_LOCKS}
    ) AS silent
    FROM pg_stat_activity a
    WHERE starts_with(application_name, '{WORKER_APPLICATION}') AND datname = current_database()
      AND usename = current_user AND xact_start IS NOT NULL AND wait_event_type = 'Client'
      AND state_change < clock_timestamp() - make_interval(secs => %(stalled_after)s)
    OFFSET 0
) suspect
WHERE silent > %(time_to_live)s
   OR (coalesce(silent > %(stalled_after)s, true) OR stalled > %(max_blocking)s) AND EXISTS (
       SELECT FROM pg_locks waiting
       WHERE NOT granted AND suspect.pid = ANY (pg_blocking_pids(waiting.pid))
   )
"""


@scalar(int)
def _register() -> Insert:
    forgotten = delete(worker).where(worker.c.expires_at < func.now() - FORGOTTEN_AFTER)
    expiry = CLOCK + timedelta(seconds=TIME_TO_LIVE)
    return (
        insert(worker)
        .values(name=param("name", Text), role=param("role", Text), expires_at=expiry)
        .values(runs_code=param("runs_code", Boolean), knows_schema=latest_revision())
        .values(own_queue=param("own_queue", Text))
        .returning(worker.c.id)
        .add_cte(forgotten.cte("forgotten"))
    )


@repeated_on_conflict
async def register(
    database: Database,
    name: str,
    role: str,
    *,
    runs_code: bool = False,
    own_queue: str | None = None,
) -> int:
    return await _register.one(
        database, name=name, role=role, runs_code=runs_code, own_queue=own_queue
    )


async def renew(
    database: Database, worker_id: int, batch_ids: Collection[int], *, leaving: bool
) -> bool:
    """False if the worker's time had run out, and others may have taken its work."""
    params = {"worker": worker_id, "batches": list(batch_ids), "leaving": leaving}
    return bool(await database.value(_RENEW, params))


async def end_stalled_transactions(database: Database) -> int:
    """Those of workers that have expired, and those that keep another session waiting."""
    limits = {
        "stalled_after": STALLED_AFTER,
        "max_blocking": MAX_BLOCKING,
        "time_to_live": TIME_TO_LIVE,
    }
    return int(await database.value(_END_STALLED, limits))


@statement
def _retire() -> Update:
    expiry = func.least(worker.c.expires_at, CLOCK)
    return update(worker).where(worker.c.id == param("id", BigInteger)).values(expires_at=expiry)


async def retire(database: Database, worker_id: int) -> None:
    await _retire.run(database, id=worker_id)


def _is_alive() -> ColumnElement[bool]:
    """A worker that has missed three renewals is not counted, although its claims still stand."""
    return and_(
        ~worker.c.leaving, worker.c.expires_at > CLOCK + timedelta(seconds=TIME_TO_LIVE - 3)
    )


def _is_able() -> ColumnElement[bool]:
    may_run_it = or_(worker.c.runs_code, ~param("code", Boolean))
    return and_(_is_alive(), worker.c.role == param("role", Text), may_run_it)


@scalar(int)
def _count_alive() -> AnySelect:
    return select(func.count()).where(_is_able())


async def count_alive(database: Database, *, browser: bool = False, code: bool = False) -> int:
    return await _count_alive.one(database, role=BROWSER if browser else PLAIN, code=code)


async def count_visiting(database: Database, options: CrawlOptions) -> int:
    """Those that can make the visits of a crawl with these options."""
    return await count_alive(database, browser=bool(options.render), code=bool(options.spider))


@scalar(str)
def _own_queues() -> AnySelect:
    of_worker = and_(batch.c.worker_id == worker.c.id, batch.c.takes_queues)
    of_crawl = func.count(batch.c.id).filter(batch.c.crawl_id == CRAWL)
    return (
        select(worker.c.own_queue)
        .outerjoin_from(worker, batch, of_worker)
        .where(_is_able(), worker.c.own_queue.is_not(None))
        .group_by(worker.c.own_queue)
        .order_by(of_crawl, func.count(batch.c.id), func.random())
    )


async def own_queues(database: Database, crawl_id: int, options: CrawlOptions) -> list[str]:
    """Of those that can make its visits: first those with no batch of it, then the least busy."""
    role = BROWSER if options.render else PLAIN
    return await _own_queues.all(database, crawl=crawl_id, role=role, code=bool(options.spider))


@scalar(str)
def _older_than() -> AnySelect:
    # Before workers said which schema they know, only those with spiders set `runs_code`.
    implied = case((worker.c.runs_code.is_(None), "0006"), else_="0007")
    known = func.coalesce(worker.c.knows_schema, implied)
    return select(worker.c.name).where(_is_alive(), known < param("revision", Text))


async def older_than(database: Database, revision: str) -> list[str]:
    """The names of those whose release came before that migration."""
    return await _older_than.all(database, revision=revision)


@scalar(str)
def _names() -> AnySelect:
    return select(worker.c.name).where(_is_alive())


async def names(database: Database) -> list[str]:
    return await _names.all(database)
