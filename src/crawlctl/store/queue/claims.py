"""Handing out the frontier: by due origin, shallowest first, charged to the page budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.states import Budget
from crawlctl.store.database import Database, Statement, as_json
from crawlctl.store.records import Claim, LaneRow, Token

# A lane is taken this early, so that its first request is not late for its slot.
LEAD = 0.5

_CLAIMED = "u.id, u.lane_id, u.url, u.key, u.kind, u.depth, u.hops, u.tries, u.crashes"

_CLAIM = f"""
WITH budget AS (
    SELECT coalesce(%(max_pages)s::bigint - coalesce(sum(urls), 0), 1e9) AS room
    FROM tally WHERE crawl_id = %(crawl)s AND charged
), taken AS (
    UPDATE lane
    SET batch_ids = batch_ids || %(batch)s::bigint, due_at = greatest(due_at, now())
    WHERE id = ANY (ARRAY(
        SELECT id FROM lane
        WHERE crawl_id = %(crawl)s AND ready AND due_at <= now() + interval '{LEAD} s'
          AND %(batch)s::bigint <> ALL (batch_ids)
          AND cardinality(batch_ids) < CASE WHEN crawl_delay > 0 THEN 1 ELSE %(sharers)s END
          AND (owed > 0 OR (SELECT room FROM budget) > 0)
        ORDER BY due_at LIMIT %(new_lanes)s
    ))
    RETURNING id
), wanted AS (
    SELECT * FROM unnest(%(lanes)s::bigint[], %(counts)s::integer[]) w(id, count)
    WHERE NOT (SELECT given_up FROM lane WHERE lane.id = w.id)
    UNION ALL
    SELECT id, %(first_stock)s FROM taken
), heads AS (
    SELECT head.*, row_number() OVER (PARTITION BY charged ORDER BY place, depth, head.id) AS rank
    FROM wanted, LATERAL (
        SELECT id, charged, depth, row_number() OVER (ORDER BY charged DESC, depth, id) AS place
        FROM (
            SELECT id, charged, depth FROM url WHERE lane_id = wanted.id AND state = 'queued'
            ORDER BY charged DESC, depth, id LIMIT wanted.count
        ) first
    ) head
), claimed AS (
    UPDATE url u SET state = 'active', batch_id = %(batch)s, charged = true
    FROM heads
    WHERE u.id = heads.id AND (heads.charged OR rank <= (SELECT room FROM budget))
    RETURNING {_CLAIMED}, heads.charged, place
)
SELECT lane.id AS taken_id, origin, failures, crawl_delay, claimed.*
FROM taken JOIN lane USING (id) LEFT JOIN claimed ON false
UNION ALL
SELECT NULL, NULL, NULL, NULL, * FROM claimed
ORDER BY place
"""

_CLAIM_TROUBLED = f"""
UPDATE url u SET state = 'active', batch_id = %(batch)s
FROM lane
WHERE u.id = %(url)s AND u.state || '' = 'troubled' AND lane.id = u.lane_id AND NOT lane.given_up
RETURNING lane.id AS taken_id, origin, failures, crawl_delay, {_CLAIMED}, u.charged
"""

_GIVE_BACK = """
UPDATE url u
SET state = CASE WHEN tries > 0 THEN 'troubled' ELSE 'queued' END, batch_id = NULL,
    charged = back.charged
FROM unnest(%(ids)s::bigint[], %(charged)s::boolean[]) back(id, charged)
WHERE u.id = back.id AND u.batch_id + 0 = %(batch)s
"""

_LEAVE_LANES = """
UPDATE lane
SET batch_ids = array_remove(batch_ids, %(batch)s::bigint),
    due_at = greatest(due_at, clock_timestamp() + make_interval(secs => gone.wait))
FROM json_to_recordset(%(lanes)s::json) gone(id bigint, wait float8)
WHERE lane.id = gone.id
"""

_OUTLOOK = f"""
SELECT count(*) AS due_lanes, count(*) FILTER (WHERE batch_ids = '{{}}') > 0 AS lanes_wait,
       (SELECT count(DISTINCT worker_id) FROM batch WHERE crawl_id = %(crawl)s AND takes_lanes)
           AS workers
FROM (
    SELECT batch_ids FROM lane
    WHERE crawl_id = %(crawl)s AND ready AND due_at <= now() + interval '{LEAD} s'
    ORDER BY due_at LIMIT %(most)s
) due
"""

_NEXT_DUE = """
SELECT greatest(0, extract(epoch FROM due_at - clock_timestamp()))::float8 FROM lane
WHERE crawl_id = %(crawl)s AND ready AND (owed > 0 OR %(has_room)s)
ORDER BY due_at LIMIT 1
"""


@dataclass(frozen=True)
class ClaimRequest:
    """What a batch asks of the frontier."""

    stock: Mapping[int, int]  # URLs for each lane that it has
    new_lanes: int
    first_stock: int  # URLs for each new lane
    sharers: int  # batches that may serve one lane
    max_pages: int | None


class Outlook(NamedTuple):
    due_lanes: int
    lanes_wait: bool  # some due lane has no batch
    workers: int


def claiming(token: Token, order: ClaimRequest | int) -> Statement:
    """Claim what a batch orders, or the one troubled URL with this id."""
    if isinstance(order, int):
        return _CLAIM_TROUBLED, {"batch": token.batch_id, "url": order}
    return _CLAIM, {
        "crawl": token.crawl_id,
        "batch": token.batch_id,
        "lanes": list(order.stock),
        "counts": list(order.stock.values()),
        "new_lanes": order.new_lanes,
        "first_stock": order.first_stock,
        "sharers": order.sharers,
        "max_pages": order.max_pages,
    }


def from_rows(rows: list[Any]) -> tuple[list[LaneRow], list[Claim]]:
    """A row is a lane that was taken, a claim, or both."""
    lanes = [LaneRow(*row[:4]) for row in rows if row.taken_id is not None]
    return lanes, [_as_claim(row) for row in rows if row.id is not None]


def _as_claim(row: Any) -> Claim:
    return Claim(
        row.id, row.lane_id, row.url, row.key, UrlKind(row.kind),
        row.depth, row.hops, row.tries, row.crashes, row.charged,
    )  # fmt: skip


def giving_back(token: Token, claims: Sequence[Claim]) -> Statement:
    ids, charged = [c.id for c in claims], [c.charged for c in claims]
    return _GIVE_BACK, {"batch": token.batch_id, "ids": ids, "charged": charged}


def leaving_lanes(token: Token, waits: Mapping[int, float]) -> Statement:
    lanes = [{"id": lane_id, "wait": wait} for lane_id, wait in waits.items()]
    return _LEAVE_LANES, {"batch": token.batch_id, "lanes": as_json(lanes)}


async def outlook(database: Database, crawl_id: int, most: int) -> Outlook:
    (row,) = await database.rows(_OUTLOOK, {"crawl": crawl_id, "most": most})
    return Outlook(*row)


async def next_due(database: Database, crawl_id: int, spent: Budget) -> float | None:
    """Seconds until a lane has work for a batch, or None if none has any."""
    if spent.relinking:
        return 0.0
    wait = await database.value(_NEXT_DUE, {"crawl": crawl_id, "has_room": spent.pages_left != 0})
    return None if wait is None else float(wait)
