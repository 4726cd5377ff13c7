"""Storing a commit's bodies, or where in a pack they are.

Bodies are shared, and two transactions that insert the same one wait for each other. So they go
ahead, in a short transaction of their own. The commit then locks them against a sweep, in a way
that blocks no other commit. If a sweep came between the two, both are done again.
"""

from collections.abc import Collection, Iterable, Mapping

from crawlctl.store.database import Database, Statement
from crawlctl.store.packs import Pack
from crawlctl.store.queue import locks
from crawlctl.store.records import Hash, Token, UrlRecord

# The new ones are noted as loose until the commit, so that a sweep finds them after a crash.
_STORE = """
WITH added AS (
    INSERT INTO body
    SELECT * FROM unnest(%(hashes)b::bytea[], %(bodies)b::bytea[])
    WHERE EXISTS (SELECT FROM batch WHERE id = %(batch)s)
    ON CONFLICT DO NOTHING RETURNING sha256
)
INSERT INTO loose_bodies (batch_id, hashes)
SELECT %(batch)s, array_agg(sha256) FROM added HAVING count(*) > 0
RETURNING id
"""
_KEEP = """
WITH settled AS (DELETE FROM loose_bodies WHERE id = %(loose)s::bigint)
SELECT keep_bodies(%(hashes)b::bytea[])
"""
# No key is unique across packs, so that no commit waits for another with the same body.
_RECORD = """
WITH recorded AS (
    INSERT INTO pack VALUES (%(crawl)s, %(pack)s) ON CONFLICT DO NOTHING RETURNING *
)
INSERT INTO packed_body (crawl_id, pack, sha256, start, size)
SELECT * FROM recorded, unnest(%(hashes)b::bytea[], %(starts)b::bigint[], %(sizes)b::integer[])
"""


def of_pages(records: Iterable[UrlRecord]) -> dict[Hash, bytes]:
    """Compressed, by hash."""
    return {
        sha256: zstd
        for record in records
        if (page := record.page)
        for sha256, zstd in ((page.sha256, page.zstd), (page.rendered_sha256, page.rendered_zstd))
        if sha256 and zstd
    }


async def store_ahead(database: Database, token: Token, bodies: Mapping[Hash, bytes]) -> int | None:
    """Returns the row of `loose_bodies` for `keeping` to remove, if any of them was new."""
    if not bodies:
        return None
    hashes = sorted(bodies)  # one order for all writers, or two of them could deadlock
    params = {"batch": token.batch_id, "hashes": hashes, "bodies": [bodies[h] for h in hashes]}
    loose, _ = await database.atomically((_STORE, params), locks.WITHOUT_FLUSH)
    return int(loose[0][0]) if loose else None


def keeping(
    crawl_id: int, hashes: Collection[Hash], pack: Pack | None, loose: int | None = None
) -> list[Statement]:
    """For the transaction whose rows point to these bodies. Raises BodySwept if one is gone."""
    statements: list[Statement] = []
    if hashes or loose:
        statements.append((_KEEP, {"hashes": list(hashes), "loose": loose}))
    if pack:
        places = pack.bodies.values()
        columns = {"starts": [p.start for p in places], "sizes": [p.size for p in places]}
        params = {"crawl": crawl_id, "pack": pack.name, "hashes": list(pack.bodies), **columns}
        statements.append((_RECORD, params))
    return statements
