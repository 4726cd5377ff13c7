"""Handing out the frontier: by due origin, then by priority and depth, charged to the page budget.

In SQL the origin queues are `lane`, the counts are `tally`, and a retrying URL is 'troubled'.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from crawlctl.rules.admission import UrlKind
from crawlctl.rules.states import Budget
from crawlctl.store.database import Database, Statement, as_json
from crawlctl.store.queue import budgets, retries
from crawlctl.store.records import Claim, GoodUrl, QueueRow, Token

LEAD = 0.5  # seconds by which a queue is taken early, so that its first request is not late
ANY_PART = 0.001  # so small that any queue may be shared

_CLAIMED = """
u.id, u.lane_id, u.url, u.key, u.kind, u.depth, u.hops, u.tries, u.crashes, u.priority, u.request,
u.folder, u.lineage
"""
_BATCHES_PER_QUEUE = "CASE WHEN crawl_delay > 0 THEN 1 ELSE %(batches_per_queue)s END"


def _sharers(part: str) -> str:
    """How many batches a queue may have, if `part` is a worker's share of all pending URLs.

    They would commit in turns, so it gets another only once it is over by a quarter of that.
    """
    return f"least({_BATCHES_PER_QUEUE}, greatest(1, ceil(pending / {part} - 0.25)))"


_MAY_SHARE = _sharers("%(part)s::float8")
_TAKEN = """
lane.id AS taken_id, origin, failures, crawl_delay, good_url_id,
(SELECT url FROM url WHERE id = good_url_id) AS good_url
"""

# `id = ANY (ARRAY(...))` runs its subquery once, and then looks each row up by its key. A join
# would leave the order to the planner, whose statistics may date from when the tables were empty.
_CLAIM = f"""
WITH {budgets.ROOM}, taken AS (
    -- More origin queues, those that have been due longest first.
    UPDATE lane
    SET batch_ids = batch_ids || %(batch)s::bigint, due_at = greatest(due_at, now())
    WHERE cardinality(batch_ids) < {_MAY_SHARE} AND NOT given_up AND id = ANY (ARRAY(
        SELECT id FROM (
            SELECT id, origin FROM lane
            WHERE crawl_id = %(crawl)s AND ready AND due_at <= now() + interval '{LEAD} s'
              AND %(batch)s::bigint <> ALL (batch_ids) AND cardinality(batch_ids) < {_MAY_SHARE}
              AND (owed > 0 OR (SELECT room FROM budget) > 0)
            ORDER BY due_at OFFSET 0
        ) due
        WHERE try_site(origin, %(crawl)s) LIMIT %(new_queues)s
    ))
    -- How often it has moved on, away from failing pages: see engine/politeness/health.py.
    RETURNING id, CASE WHEN failures > 0 THEN failures - 1
                       WHEN good_url_id IS NULL THEN floor(doubt)::integer ELSE 0 END AS moves
), asked AS (
    -- How many URLs to take from each queue, old or new, and how many to pass over first.
    SELECT * FROM unnest(%(queues)s::bigint[], %(counts)s::integer[], %(skips)s::integer[])
        a(id, count, skip)
    UNION ALL
    SELECT id, %(first_prefetch)s, skips[1 + mod(moves, cardinality(skips))]
    FROM taken, (SELECT %(first_skips)s::integer[]) s(skips)
), wanted AS (
    -- A short queue gives its last URLs. Once the budget is spent, only its front can be had.
    -- Where it has too many batches, those that came last get none, and so let go of it.
    SELECT asked.id, count, CASE WHEN (SELECT room FROM budget) > 0
        THEN least(skip, greatest(queued - count, 0)) ELSE 0 END AS skip
    FROM asked, LATERAL (SELECT * FROM lane WHERE id = asked.id LIMIT 1) queue
    WHERE NOT given_up AND coalesce(array_position(batch_ids, %(batch)s::bigint), 1) <= {_MAY_SHARE}
), in_hand AS (
    -- The highest priority that any batch has claimed from each queue.
    SELECT lane_id, max(priority) AS highest FROM url
    WHERE %(is_strict)s AND batch_id = ANY (ARRAY(SELECT id FROM batch WHERE crawl_id = %(crawl)s))
    GROUP BY lane_id
), heads AS (
    -- The front of each queue, read in the order of the index url_queue. Ranking by `place` lets
    -- the queues take turns, so the last of the budget is spread over them.
    SELECT head.*, row_number() OVER (PARTITION BY charged ORDER BY place, depth, head.id) AS rank
    FROM wanted LEFT JOIN in_hand ON in_hand.lane_id = wanted.id, LATERAL (
        SELECT *, row_number() OVER in_order AS place, max(priority) OVER in_order AS ahead
        FROM (
            SELECT id, charged, priority, depth FROM url
            WHERE lane_id = wanted.id AND state = 'queued'
            ORDER BY charged DESC, priority DESC, depth, id OFFSET wanted.skip LIMIT wanted.count
        ) first
        WINDOW in_order AS (ORDER BY charged DESC, priority DESC, depth, id)
    ) head
    WHERE NOT %(is_strict)s OR charged OR priority >= greatest(ahead, highest)
), claimed AS (
    -- A URL that was charged before needs no room in the budget.
    UPDATE url u SET state = 'active', batch_id = %(batch)s, charged = true
    FROM heads
    WHERE u.id = heads.id AND u.state || '' = 'queued'
      AND (heads.charged OR rank <= (SELECT room FROM budget))
    RETURNING {_CLAIMED}, heads.charged, place
)
-- One result holds both: a row for each new queue, and a row for each URL.
SELECT {_TAKEN}, doubt, claimed.*
FROM taken JOIN lane USING (id) LEFT JOIN claimed ON false
UNION ALL
SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, * FROM claimed
ORDER BY place
"""

# `|| ''` hides the state from the planner. It would otherwise walk the partial index of all URLs
# that wait for a retry, which looked empty when the plan was made, and not look up the id.
# Doubt about the origin is left to batches, or each retry would send a probe.
_CLAIM_RETRY = f"""
UPDATE url u SET state = 'active', batch_id = %(batch)s
FROM lane
WHERE u.id = %(url)s AND u.state || '' = 'troubled' AND lane.id = u.lane_id AND NOT lane.given_up
RETURNING {_TAKEN}, 0::float8 AS doubt, {_CLAIMED}, u.charged
"""

# coalesce hides batch_id from the planner, so that each row is found by its id. Its own index would
# be walked whole for each row, dead entries included. The old values are looked up in a JSON
# object, since a join compares every row with every other once the table is large.
_GIVE_BACK = """
UPDATE url u
SET state = CASE WHEN tries > 0 THEN 'troubled' ELSE 'queued' END, batch_id = NULL,
    (charged, crashes) = (
        SELECT (was -> 0)::boolean, (was -> 1)::integer
        FROM jsonb_extract_path((SELECT %(before)s::jsonb), u.id::text) was
    )
WHERE u.id = ANY (%(ids)s::bigint[]) AND coalesce(u.batch_id, 0) = %(batch)s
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
WITH due AS (
    SELECT batch_ids, crawl_delay, pending FROM lane
    WHERE crawl_id = %(crawl)s AND ready AND due_at <= now() + interval '{LEAD} s'
    ORDER BY due_at LIMIT %(most)s
), crew AS (
    SELECT count(DISTINCT worker_id) AS workers FROM batch
    WHERE crawl_id = %(crawl)s AND takes_lanes
), even AS (
    SELECT coalesce(sum(pending)::float8, 1) / (SELECT greatest(workers, 1) FROM crew) AS part
    FROM due
)
SELECT coalesce(sum({_sharers("(SELECT part FROM even)")}), 0)::bigint AS places,
       count(*) FILTER (WHERE batch_ids = '{{}}') > 0 AS some_are_unserved,
       (SELECT workers FROM crew),
       coalesce(sum({_BATCHES_PER_QUEUE}), 0)::bigint AS useful_batches,
       CASE WHEN count(*) > 1 THEN (SELECT part FROM even) ELSE {ANY_PART} END AS part
FROM due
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
    skips: Mapping[int, int] = {}  # URLs to pass over, at the front of some of its queues
    first_skips: Sequence[int] = (0,)  # the same for a new queue, by how often it has moved on
    requeue_retries: bool = False  # those that are due, so that any batch can claim them
    is_strict: bool = False  # take no URL while its queue has one of a higher priority to finish
    part: float = ANY_PART  # see Outlook

    @property
    def most_urls(self) -> int:
        return sum(self.prefetch.values()) + self.new_queues * self.first_prefetch


class RetryRequest(NamedTuple):
    """Asks for one URL that waits for a retry, and takes no origin queue."""

    url_id: int


class Outlook(NamedTuple):
    places: int  # for batches in the due queues: one in each, and more in those that are shared
    some_are_unserved: bool  # by any batch
    workers: int  # that have a batch of the crawl
    useful_batches: int  # as many as could share the due queues
    part: float  # of the due queues' pending URLs, for each worker


def claiming(token: Token, request: ClaimRequest | RetryRequest, refunds: int) -> Statement:
    """`refunds` are the pages that this transaction has given back to the budget."""
    if isinstance(request, RetryRequest):
        return _CLAIM_RETRY, {"batch": token.batch_id, "url": request.url_id}
    return _CLAIM, {
        "crawl": token.crawl_id,
        "batch": token.batch_id,
        "queues": list(request.prefetch),
        "counts": list(request.prefetch.values()),
        "skips": [request.skips.get(queue_id, 0) for queue_id in request.prefetch],
        "first_skips": list(request.first_skips),
        "new_queues": request.new_queues,
        "first_prefetch": request.first_prefetch,
        "batches_per_queue": request.batches_per_queue,
        "max_pages": request.max_pages,
        "is_strict": request.is_strict,
        "part": request.part,
        "refunds": refunds,
    }


def from_rows(rows: list[Any]) -> tuple[list[QueueRow], list[Claim]]:
    """A row is an origin queue that was taken, a claim, or both."""
    queues = [_as_queue(row) for row in rows if row.taken_id is not None]
    return queues, [_as_claim(row) for row in rows if row.id is not None]


def _as_queue(row: Any) -> QueueRow:
    good_url = GoodUrl(row.good_url_id, row.good_url) if row.good_url else None
    return QueueRow(row.taken_id, row.origin, row.failures, row.crawl_delay, good_url, row.doubt)


def _as_claim(row: Any) -> Claim:
    return Claim(
        row.id, row.lane_id, row.url, row.key, UrlKind(row.kind),
        row.depth, row.hops, row.tries, row.crashes, row.charged, row.priority, row.request,
        row.folder, row.lineage,
    )  # fmt: skip


def giving_back(token: Token, claims: Sequence[Claim]) -> Statement:
    return _GIVE_BACK, {
        "batch": token.batch_id,
        "ids": [claim.id for claim in claims],
        "before": as_json({str(claim.id): (claim.charged, claim.crashes) for claim in claims}),
    }


def releasing(token: Token, due_in: Mapping[int, float]) -> Statement:
    """Give up these origin queues. No batch takes one for its number of seconds."""
    queues = [{"id": queue_id, "wait": wait} for queue_id, wait in due_in.items()]
    return _RELEASE_QUEUES, {"batch": token.batch_id, "queues": as_json(queues)}


async def outlook(database: Database, crawl_id: int, batches_per_queue: int, most: int) -> Outlook:
    params = {"crawl": crawl_id, "batches_per_queue": batches_per_queue, "most": most}
    (row,) = await database.rows(_OUTLOOK, params)
    return Outlook(*row)


async def next_due(database: Database, crawl_id: int, budget: Budget) -> float | None:
    """Seconds until an origin queue has work for a batch, or None if none has any."""
    if budget.is_unsettled:
        return 0.0
    params = {"crawl": crawl_id, "has_room": budget.pages_left != 0}
    waits = await database.value(_NEXT_DUE, params), await retries.next_in_batch(database, crawl_id)
    return min((wait for wait in waits if wait is not None), default=None)
