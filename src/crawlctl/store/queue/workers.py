"""Which workers are alive. Claims and leases last only as long as their worker renews them."""

from collections.abc import Collection

from crawlctl.store.database import WORKER_APPLICATION, Database

PLAIN, BROWSER = "fetch", "browser"  # roles
TIME_TO_LIVE = 8.0
EXPIRY = f"clock_timestamp() + interval '{TIME_TO_LIVE} s'"

_REGISTER = f"""
WITH forgotten AS (DELETE FROM worker WHERE expires_at < now() - interval '2 hours')
INSERT INTO worker (name, role, expires_at)
VALUES (%(name)s, %(role)s, {EXPIRY})
RETURNING id
"""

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
# pipeline that stops before its end.
_END_STALLED = f"""
SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
WHERE application_name = '{WORKER_APPLICATION}' AND datname = current_database()
  AND usename = current_user AND xact_start IS NOT NULL AND wait_event_type = 'Client'
  AND state_change < clock_timestamp() - interval '4 s'
"""

# A worker that has missed three renewals is not counted, although its claims still stand.
_ALIVE = f"""
FROM worker WHERE NOT leaving AND expires_at > clock_timestamp() + interval '{TIME_TO_LIVE - 3} s'
"""

_RETIRE = "UPDATE worker SET expires_at = least(expires_at, clock_timestamp()) WHERE id = %(id)s"


async def register(database: Database, name: str, role: str) -> int:
    return int(await database.value(_REGISTER, {"name": name, "role": role}))


async def renew(
    database: Database, worker_id: int, batch_ids: Collection[int], *, leaving: bool
) -> bool:
    """False if the worker's time had run out, and others may have taken its work."""
    params = {"worker": worker_id, "batches": list(batch_ids), "leaving": leaving}
    return bool(await database.value(_RENEW, params))


async def end_stalled_transactions(database: Database) -> int:
    return int(await database.value(_END_STALLED))


async def retire(database: Database, worker_id: int) -> None:
    await database.rows(_RETIRE, {"id": worker_id})


async def count_alive(database: Database, *, browser: bool = False) -> int:
    query = f"SELECT count(*) {_ALIVE} AND role = %(role)s"
    return int(await database.value(query, {"role": BROWSER if browser else PLAIN}))


async def names(database: Database) -> list[str]:
    return [row.name for row in await database.rows(f"SELECT name {_ALIVE}")]
