"""Claim tokens: opening one, closing it, and taking over those of dead workers."""

from collections.abc import Collection

from crawlctl.store.database import Database, Statement
from crawlctl.store.queue.workers import EXPIRY
from crawlctl.store.records import Token

_OPEN = f"""
INSERT INTO batch (crawl_id, worker_id, takes_lanes, expires_at)
VALUES (%(crawl)s, %(worker)s, %(takes_queues)s, {EXPIRY})
RETURNING id
"""

# Deleting the row fences the batch out. Its origin queues and URLs go back to the frontier. The
# EXISTS spares a batch that took no queue, as for one retry, the walk over all of the crawl's.
_END = """
WITH ended AS (
    DELETE FROM batch WHERE crawl_id = %(crawl)s AND {which} RETURNING id, takes_lanes
), released AS (
    UPDATE lane
    SET batch_ids = ARRAY(SELECT unnest(batch_ids) EXCEPT SELECT id FROM ended)
    WHERE EXISTS (SELECT FROM ended WHERE takes_lanes)
      AND crawl_id = %(crawl)s AND batch_ids && ARRAY(SELECT id FROM ended)
)
UPDATE url u
SET state = CASE WHEN tries > 0 THEN 'troubled' ELSE 'queued' END, batch_id = NULL, {change}
FROM ended WHERE u.batch_id = ended.id
RETURNING u.id
"""
_CLOSE = _END.format(which="id = %(batch)s", change="charged = u.id <> ALL(%(refunds)s::bigint[])")
# These stay charged, since any of them may have been requested.
_TAKE_OVER = _END.format(which="expires_at < clock_timestamp()", change="crashes = crashes + 1")
_ANY_EXPIRED = """
SELECT EXISTS (SELECT FROM batch WHERE crawl_id = %(crawl)s AND expires_at < clock_timestamp())
"""
_ENTER = "SELECT enter_crawl(%(crawl)s::integer, %(batch)s::bigint, %(revision)s::integer)"


def entering(token: Token) -> Statement:
    """Lock the crawl's frontier. Raises ClaimLost or CrawlChanged if the token is out of date."""
    return _ENTER, {"crawl": token.crawl_id, "batch": token.batch_id, "revision": token.revision}


def locking(crawl_id: int) -> Statement:
    return _ENTER, {"crawl": crawl_id, "batch": None, "revision": None}


async def open_batch(
    database: Database, crawl_id: int, worker_id: int, *, takes_queues: bool
) -> int:
    params = {"crawl": crawl_id, "worker": worker_id, "takes_queues": takes_queues}
    return int(await database.value(_OPEN, params))


async def close_batch(database: Database, token: Token, refunds: Collection[int]) -> None:
    """Give back all that the batch still has. `refunds` are the URLs that it never requested."""
    params = {"crawl": token.crawl_id, "batch": token.batch_id, "refunds": list(refunds)}
    await database.atomically(locking(token.crawl_id), (_CLOSE, params))


async def take_over_expired(database: Database, crawl_id: int) -> int:
    """Return to the frontier the URLs of batches that are no longer renewed, and count them."""
    params = {"crawl": crawl_id}
    if not await database.value(_ANY_EXPIRED, params):
        return 0
    _, returned = await database.atomically(locking(crawl_id), (_TAKE_OVER, params))
    return len(returned)
