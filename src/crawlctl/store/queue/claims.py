"""Handing out the frontier: by due origin, shallowest first, charged to the page budget.

In SQL the origin queues are `lane`, the counts are `tally`, and a retrying URL is 'troubled'.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.states import Budget
from crawlctl.store.database import Database, Statement, as_json
from crawlctl.store.records import Claim, QueueRow, Token

LEAD = 0.5  # seconds by which a queue is taken early, so that its first request is not late

_CLAIMED = "u.id, u.lane_id, u.url, u.key, u.kind, u.depth, u.hops, u.tries, u.crashes"

# `id = ANY (ARRAY(...))` runs its subquery once, and then looks each row up by its key. A join
# would leave the order to the planner, whose statistics may date from when the tables were empty.
_CLAIM = f"""
WITH budget AS (
    SELECT coalesce(%(max_pages)s::bigint - coalesce(sum(urls), 0), 1e9) AS room
    FROM tally WHERE crawl_id = %(crawl)s AND charged
), taken AS (
    -- More origin queues, those that have been due longest first.
    UPDATE lane
    SET batch_ids = batch_ids || %(batch)s::bigint, due_at = greatest(due_at, now())
    WHERE id = ANY (ARRAY(
        SELECT id FROM lane
        WHERE crawl_id = %(crawl)s AND ready AND due_at <= now() + interval '{LEAD} s'
          AND %(batch)s::bigint <> ALL (batch_ids)
          AND cardinality(batch_ids)
              < CASE WHEN crawl_delay > 0 THEN 1 ELSE %(batches_per_queue)s END
          AND (owed > 0 OR (SELECT room FROM budget) > 0)
        ORDER BY due_at LIMIT %(new_queues)s
    ))
    RETURNING id
), wanted AS (
    -- How many URLs to take from each queue, old or new.
    SELECT * FROM unnest(%(queues)s::bigint[], %(counts)s::integer[]) w(id, count)
    WHERE NOT (SELECT given_up FROM lane WHERE lane.id = w.id)
    UNION ALL
    SELECT id, %(first_prefetch)s FROM taken
), heads AS (
    -- The front of each queue, read in the order of the index url_queue. Ranking by `place` lets
    -- the queues take turns, so the last of the budget is spread over them.
    SELECT head.*, row_number() OVER (PARTITION BY charged ORDER BY place, depth, head.id) AS rank
    FROM wanted, LATERAL (
        SELECT id, charged, depth, row_number() OVER (ORDER BY charged DESC, depth, id) AS place
        FROM (
            SELECT id, charged, depth FROM url WHERE lane_id = wanted.id AND state = 'queued'
            ORDER BY charged DESC, depth, id LIMIT wanted.count
        ) first
    ) head
), claimed AS (
    -- A URL that was charged before needs no room in the budget.
    UPDATE url u SET state = 'active', batch_id = %(batch)s, charged = true
    FROM heads
    WHERE u.id = heads.id AND (heads.charged OR rank <= (SELECT room FROM budget))
    RETURNING {_CLAIMED}, heads.charged, place
)
-- One result holds both: a row for each new queue, and a row for each URL.
SELECT lane.id AS taken_id, origin, failures, crawl_delay, claimed.*
FROM taken JOIN lane USING (id) LEFT JOIN claimed ON false
UNION ALL
SELECT NULL, NULL, NULL, NULL, * FROM claimed
ORDER BY place
"""

# `|| ''` hides the state from the planner. It would otherwise walk the partial index of all URLs
# that wait for a retry, which looked empty when the plan was made, and not look up the id.
_CLAIM_RETRY = f"""
UPDATE url u SET state = 'active', batch_id = %(batch)s
FROM lane
WHERE u.id = %(url)s AND u.state || '' = 'troubled' AND lane.id = u.lane_id AND NOT lane.given_up
RETURNING lane.id AS taken_id, origin, failures, crawl_delay, {_CLAIMED}, u.charged
"""

# `+ 0` hides batch_id from the planner, so that each row is found by its id. Its own index would
# be walked whole for each row, dead entries included.
_GIVE_BACK = """
UPDATE url u
SET state = CASE WHEN tries > 0 THEN 'troubled' ELSE 'queued' END, batch_id = NULL,
    charged = back.charged
FROM unnest(%(ids)s::bigint[], %(charged)s::boolean[]) back(id, charged)
WHERE u.id = back.id AND u.batch_id + 0 = %(batch)s
"""

_RELEASE_QUEUES = """
UPDATE lane
SET batch_ids = array_remove(batch_ids, %(batch)s::bigint),
    due_at = greatest(due_at, clock_timestamp() + make_interval(secs => gone.wait))
FROM json_to_recordset(%(queues)s::json) gone(id bigint, wait float8)
WHERE lane.id = gone.id
"""

# The LIMIT keeps its cost from growing with the number of origins.
_OUTLOOK = f"""
SELECT count(*) AS due_queues, count(*) FILTER (WHERE batch_ids = '{{}}') > 0 AS some_are_unserved,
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


class ClaimRequest(NamedTuple):
    """What a batch asks of the frontier."""

    prefetch: Mapping[int, int]  # URLs for each origin queue that it has
    new_queues: int
    first_prefetch: int  # URLs for each new queue
    batches_per_queue: int
    max_pages: int | None


class RetryRequest(NamedTuple):
    """Asks for one URL that waits for a retry, and takes no origin queue."""

    url_id: int


class Outlook(NamedTuple):
    due_queues: int
    some_are_unserved: bool  # by any batch
    workers: int  # that have a batch of the crawl


def claiming(token: Token, request: ClaimRequest | RetryRequest) -> Statement:
    if isinstance(request, RetryRequest):
        return _CLAIM_RETRY, {"batch": token.batch_id, "url": request.url_id}
    return _CLAIM, {
        "crawl": token.crawl_id,
        "batch": token.batch_id,
        "queues": list(request.prefetch),
        "counts": list(request.prefetch.values()),
        "new_queues": request.new_queues,
        "first_prefetch": request.first_prefetch,
        "batches_per_queue": request.batches_per_queue,
        "max_pages": request.max_pages,
    }


def from_rows(rows: list[Any]) -> tuple[list[QueueRow], list[Claim]]:
    """A row is an origin queue that was taken, a claim, or both."""
    queues = [QueueRow(*row[:4]) for row in rows if row.taken_id is not None]
    return queues, [_as_claim(row) for row in rows if row.id is not None]


def _as_claim(row: Any) -> Claim:
    return Claim(
        row.id, row.lane_id, row.url, row.key, UrlKind(row.kind),
        row.depth, row.hops, row.tries, row.crashes, row.charged,
    )  # fmt: skip


def giving_back(token: Token, claims: Sequence[Claim]) -> Statement:
    ids, charged = [c.id for c in claims], [c.charged for c in claims]
    return _GIVE_BACK, {"batch": token.batch_id, "ids": ids, "charged": charged}


def releasing(token: Token, due_in: Mapping[int, float]) -> Statement:
    """Give up these origin queues. No batch takes one for its number of seconds."""
    queues = [{"id": queue_id, "wait": wait} for queue_id, wait in due_in.items()]
    return _RELEASE_QUEUES, {"batch": token.batch_id, "queues": as_json(queues)}


async def outlook(database: Database, crawl_id: int, most: int) -> Outlook:
    (row,) = await database.rows(_OUTLOOK, {"crawl": crawl_id, "most": most})
    return Outlook(*row)


async def next_due(database: Database, crawl_id: int, budget: Budget) -> float | None:
    """Seconds until an origin queue has work for a batch, or None if none has any."""
    if budget.relinking:
        return 0.0
    wait = await database.value(_NEXT_DUE, {"crawl": crawl_id, "has_room": budget.pages_left != 0})
    return None if wait is None else float(wait)
