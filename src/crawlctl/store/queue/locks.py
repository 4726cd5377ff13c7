"""The locks that let one crawl's commits run side by side.

A command has its crawl alone, and may write anything. Everyone else shares the crawl, and writes
only the URLs and origin queues of the sites that it has locked. A site here is a host and port,
with or without `www.`, since a URL's admission looks at its twin.

To rule out deadlocks, a transaction waits for sites only once, in the order of their ids. Any
that it wants later it takes with `try_site`, or leaves alone. `try_site` runs after its
statement's snapshot was taken, so that statement must test again each row that it updates.
"""

from collections.abc import Collection

from crawlctl.store.database import Database, Statement
from crawlctl.store.records import Token

# For what may be lost in a crash of PostgreSQL, provided that all later commits are lost with it.
WITHOUT_FLUSH: Statement = ("SET LOCAL synchronous_commit = off", None)

_LOCK = "SELECT enter_crawl(%(crawl)s::integer, NULL, NULL)"
_SHARE = "SELECT share_crawl(%(crawl)s::integer, %(batch)s::bigint, %(revision)s::integer)"

# Sites are locked by their rows. A broad crawl would run out of room for advisory locks.
_LOCK_SITES = """
SELECT count(*) FROM (
    SELECT FROM site WHERE id = ANY (ARRAY(
        SELECT site_id(origin, crawl_id) FROM lane WHERE id = ANY ({queues})
    ))
    ORDER BY id FOR UPDATE
) locked
"""
_OF_QUEUES = _LOCK_SITES.format(queues="%(queues)s::bigint[]")
_OF_URLS = _LOCK_SITES.format(
    queues="ARRAY(SELECT lane_id FROM url WHERE id = ANY (%(urls)s::bigint[]))"
)
# The EXISTS spares a batch that took no queue, as for one retry, the walk over all of the crawl's.
_OF_BATCH = _LOCK_SITES.format(
    queues="""ARRAY(
        SELECT lane_id FROM url WHERE batch_id = %(batch)s
        UNION ALL
        SELECT id FROM lane WHERE crawl_id = %(crawl)s AND %(batch)s::bigint = ANY (batch_ids)
          AND EXISTS (SELECT FROM batch WHERE id = %(batch)s AND takes_lanes)
    )"""
)

_ADD_SITES = """
INSERT INTO site
SELECT DISTINCT site_id(origin, %(crawl)s), %(crawl)s FROM unnest(%(origins)s::text[]) origin
ORDER BY 1 ON CONFLICT DO NOTHING
"""


def locking(crawl_id: int) -> Statement:
    """Have the crawl alone, once its open commits have ended."""
    return _LOCK, {"crawl": crawl_id}


def sharing(crawl_id: int, batch_id: int | None = None, revision: int | None = None) -> Statement:
    """Raises ClaimLost if that batch was taken over, and CrawlChanged after that revision."""
    return _SHARE, {"crawl": crawl_id, "batch": batch_id, "revision": revision}


def locking_queues(queue_ids: Collection[int]) -> Statement:
    return _OF_QUEUES, {"queues": list(queue_ids)}


def locking_urls(url_ids: Collection[int]) -> Statement:
    return _OF_URLS, {"urls": list(url_ids)}


def locking_claims(token: Token) -> Statement:
    """The sites of all that the batch has."""
    return _OF_BATCH, {"crawl": token.crawl_id, "batch": token.batch_id}


def adding_sites(crawl_id: int, origins: Collection[str]) -> Statement:
    """For a short transaction of its own: others who meet a new row wait for its commit."""
    return _ADD_SITES, {"crawl": crawl_id, "origins": list(origins)}


async def settled_seq(database: Database, crawl_id: int) -> int:
    """No open commit has a URL with this `seq` or a lower one. Ask before taking a snapshot.

    Commits end in any order, so a cursor that went further could pass over a URL for good.
    """
    return int(await database.value("SELECT settled_seq(%(crawl)s::integer)", {"crawl": crawl_id}))
