"""Origin leases: who may send to an origin, changed under the origin's advisory lock."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from crawlctl.rules.pace import (
    NO_LEASE,
    Lease,
    LeaseGrant,
    LeaseRequest,
    Pace,
    connections_for,
    strictest,
)
from crawlctl.rules.robots import MAX_CRAWL_DELAY
from crawlctl.store.database import Database, as_json, pipelined, repeated_on_conflict

# Sorted, so that two workers who want the same origins cannot deadlock.
_LOCK = """
SELECT count(pg_advisory_xact_lock(id)) FROM (
    SELECT hashtextextended(origin, 0) AS id FROM unnest(%(origins)s::text[]) origin ORDER BY 1
) sorted
"""

# A dead worker may have sent until its time ran out, so the next delay counts from then.
# Here and below, `+ 0` keeps a column from being an index condition, so that the plan must start
# from the origins that were asked for, however small the other table looked when it was made.
_DROP_DEAD = """
WITH dead AS (
    DELETE FROM lease l USING worker w
    WHERE l.origin = ANY (%(origins)s::text[]) AND w.id = l.worker_id + 0
      AND w.expires_at <= clock_timestamp()
    RETURNING l.origin, l.sending, w.expires_at
)
UPDATE origin o SET last_request_at = greatest(last_request_at, expires_at)
FROM (SELECT origin, max(expires_at) AS expires_at FROM dead WHERE sending GROUP BY 1) d
WHERE o.origin = d.origin
"""

# The table `lane` holds the origin queues. Without `+ 0` the plan reads all of each crawl's.
_READ = f"""
SELECT asked.origin, o.hold_reason, pace.*,
       extract(epoch FROM clock_timestamp() - o.last_request_at)::float8 AS quiet_for,
       extract(epoch FROM o.held_until - clock_timestamp())::float8 AS held_for,
       (SELECT json_agg(json_build_array(worker_id, wants, connections, sending)
                        ORDER BY queued_at)
        FROM lease WHERE origin = asked.origin) AS leases
FROM unnest(%(origins)s::text[]) asked(origin)
LEFT JOIN origin o USING (origin), LATERAL (
    SELECT max(greatest(
               CASE WHEN c.options->>'folder_origin' = l.origin THEN 0
                    ELSE (c.options->'delay')::float8 END,
               least(l.crawl_delay, {MAX_CRAWL_DELAY})
           )) AS delay,
           min((c.options->'per_origin')::integer) AS per_origin, count(*) AS crawls
    FROM lane l JOIN crawl c ON c.id = l.crawl_id + 0
    WHERE l.origin = asked.origin AND l.pending > 0 AND c.state = 'running'
) pace
"""

# Other workers' leases on a changed origin are marked `poked`, which their next poll finds.
_WRITE = """
WITH change AS (
    SELECT * FROM json_to_recordset(%(changes)s::json) c(
        origin text, wants boolean, connections integer, sending boolean, to_back boolean,
        quiet_for float8, held_for float8, hold_reason text, changed boolean
    )
), noted AS (
    INSERT INTO origin AS o
    SELECT origin, clock_timestamp() - make_interval(secs => quiet_for),
           clock_timestamp() + make_interval(secs => held_for), hold_reason
    FROM change WHERE changed
    ON CONFLICT (origin) DO UPDATE
    SET last_request_at = greatest(o.last_request_at, excluded.last_request_at),
        held_until = greatest(o.held_until, excluded.held_until),
        hold_reason = CASE WHEN o.held_until > excluded.held_until THEN o.hold_reason
                           ELSE coalesce(excluded.hold_reason, o.hold_reason) END
), poked AS (
    UPDATE lease l SET poked = true FROM change
    WHERE changed AND l.origin = change.origin AND l.worker_id <> %(worker)s
), ended AS (
    DELETE FROM lease l USING change c
    WHERE l.origin = c.origin AND l.worker_id + 0 = %(worker)s
      AND NOT c.wants AND c.connections = 0
)
INSERT INTO lease AS l (origin, worker_id, wants, connections, sending)
SELECT origin, %(worker)s, wants, connections, sending FROM change WHERE wants OR connections > 0
ON CONFLICT ON CONSTRAINT lease_pkey DO UPDATE
SET wants = excluded.wants, connections = excluded.connections, sending = excluded.sending,
    poked = false,
    queued_at = CASE WHEN l.origin IN (SELECT origin FROM change WHERE to_back)
                     THEN excluded.queued_at ELSE l.queued_at END
"""

_CHANGES = """
SELECT ARRAY(SELECT origin FROM lease WHERE worker_id = %(worker)s AND poked) AS origins,
       (SELECT coalesce(sum(id::bigint * revision), 0)::text FROM crawl WHERE state = 'running')
           AS crawls_version
"""


class _OriginRow(NamedTuple):
    origin: str
    hold_reason: str | None
    delay: float  # with the next, the strictest pace of its running crawls, if there are any
    per_origin: int
    crawls: int
    quiet_for: float | None
    held_for: float | None
    leases: list[tuple[int, bool, int, bool]] | None  # a worker's id and Lease, first come first


class Changes(NamedTuple):
    origins: list[str]  # on which another worker changed something
    crawls_version: str  # differs after any command on a running crawl


@repeated_on_conflict
async def exchange(
    database: Database, worker_id: int, requests: Mapping[str, LeaseRequest]
) -> dict[str, LeaseGrant]:
    """Report what the worker has on these origins, and learn what it may have."""
    origins = {"origins": list(requests)}
    grants, changes = {}, []
    async with database.connection() as connection:
        *_, rows = await pipelined(
            connection, ("BEGIN", None), (_LOCK, origins), (_DROP_DEAD, origins), (_READ, origins)
        )
        for row in map(_OriginRow._make, rows):
            request = requests[row.origin]
            line = {lease[0]: Lease(*lease[1:]) for lease in row.leases or ()}
            grant = grants[row.origin] = _grant(worker_id, request, line, row)
            changes.append(_change(row.origin, request, line.get(worker_id, NO_LEASE), grant))
        writing = _WRITE, {"worker": worker_id, "changes": as_json(changes)}
        await pipelined(connection, writing, ("COMMIT", None))
    return grants


async def changes(database: Database, worker_id: int) -> Changes:
    (row,) = await database.rows(_CHANGES, {"worker": worker_id})
    return Changes(*row)


def _grant(
    worker_id: int, request: LeaseRequest, stored: Mapping[int, Lease], row: _OriginRow
) -> LeaseGrant:
    line = dict(stored)
    if request.is_turn_over:
        line.pop(worker_id, None)
    line[worker_id] = request.lease
    of_crawls = Pace(row.delay, row.per_origin) if row.crawls else None
    pace = strictest(filter(None, (of_crawls, request.pace))) or Pace(0, 1)
    connections = connections_for(worker_id, list(line.items()), pace)
    return LeaseGrant(
        connections=connections,
        stored=Lease(
            request.lease.wants,
            max(connections, request.lease.connections),
            connections > 0 or request.lease.sending,
        ),
        pace=pace,
        quiet_for=row.quiet_for,
        held_for=row.held_for or 0.0,
        hold_reason=row.hold_reason or "",
        others_wait=sum(lease.wants for lease in line.values()) > pace.lease_holders,
        is_settled=len(line) == 1 and row.crawls == 1 and pace == of_crawls,
    )


def _change(origin: str, request: LeaseRequest, was: Lease, grant: LeaseGrant) -> dict[str, Any]:
    held_for, hold_reason = request.hold or (None, None)
    return grant.stored._asdict() | {
        "origin": origin,
        "to_back": request.is_turn_over,
        "quiet_for": request.quiet_for,
        "held_for": held_for,
        "hold_reason": hold_reason,
        "changed": grant.stored != was or request.is_turn_over or request.hold is not None,
    }
