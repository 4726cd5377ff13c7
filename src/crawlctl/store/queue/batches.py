"""Claim tokens: opening one, closing it, and taking over those of dead workers."""

from collections.abc import Collection
from contextlib import suppress

from crawlctl.rules.crashes import SUSPECT_AFTER
from crawlctl.store.database import ClaimLost, Database, Statement
from crawlctl.store.queue import locks
from crawlctl.store.queue.workers import EXPIRY
from crawlctl.store.records import Claim, Token

_OPEN = f"""
WITH opened AS (
    INSERT INTO batch (crawl_id, worker_id, takes_lanes, expires_at)
    VALUES (%(crawl)s, %(worker)s, %(takes_queues)s, {EXPIRY})
    RETURNING id
)
INSERT INTO last_commit (batch_id) SELECT id FROM opened RETURNING batch_id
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
_CLOSE = _END.format(
    which="id = %(batch)s",
    change="charged = u.id <> ALL(%(refunds)s::bigint[]), "
    f"crashes = least(crashes, {SUSPECT_AFTER})",
)
# These stay charged, since any of them may have been requested.
_TAKE_OVER = _END.format(
    which="expires_at < clock_timestamp()",
    change=f"crashes = crashes + (crashes < {SUSPECT_AFTER})::int",
)
_COUNT_CRASH = (
    "UPDATE url SET crashes = %(crashes)s WHERE id = %(url)s AND coalesce(batch_id, 0) = %(batch)s"
)
_ANY_EXPIRED = """
SELECT EXISTS (SELECT FROM batch WHERE crawl_id = %(crawl)s AND expires_at < clock_timestamp())
"""
_IF_STORED = """
SELECT number_commit(batch_id, %(number)s::bigint) FROM last_commit
WHERE batch_id = %(batch)s AND number >= %(number)s
"""
_NUMBER = "SELECT number_commit(%(batch)s::bigint, %(number)s::bigint)"


def numbering(token: Token, number: int) -> Statement:
    """Raises StoredAlready unless the number is higher than that of the batch's last commit."""
    return _NUMBER, {"batch": token.batch_id, "number": number}


def refusing_repeat(token: Token, number: int) -> Statement:
    """Raises StoredAlready where `numbering` would, and changes nothing."""
    return _IF_STORED, {"batch": token.batch_id, "number": number}


async def open_batch(
    database: Database, crawl_id: int, worker_id: int, *, takes_queues: bool
) -> int:
    params = {"crawl": crawl_id, "worker": worker_id, "takes_queues": takes_queues}
    return int(await database.value(_OPEN, params))


async def close_batch(database: Database, token: Token, refunds: Collection[int]) -> None:
    """Give back all that the batch still has. `refunds` are the URLs that it never requested."""
    params = {"crawl": token.crawl_id, "batch": token.batch_id, "refunds": list(refunds)}
    sharing = locks.sharing(token.crawl_id, token.batch_id)
    with suppress(ClaimLost):  # the takeover has done this
        await database.atomically(sharing, locks.locking_claims(token), (_CLOSE, params))


async def count_crash(database: Database, token: Token, claim: Claim) -> None:
    """In advance. Committing the URL's result, giving it back or closing undoes this."""
    params = {"batch": token.batch_id, "url": claim.id, "crashes": claim.crashes + 1}
    await database.atomically(locks.sharing(token.crawl_id), (_COUNT_CRASH, params))


async def take_over_expired(database: Database, crawl_id: int) -> int:
    """Return to the frontier the URLs of batches that are no longer renewed, and count them."""
    params = {"crawl": crawl_id}
    if not await database.value(_ANY_EXPIRED, params):
        return 0
    _, returned = await database.atomically(locks.locking(crawl_id), (_TAKE_OVER, params))
    return len(returned)
