"""Storing a commit's bodies."""

from collections.abc import Mapping, Sequence

from crawlctl.store.database import Statement
from crawlctl.store.records import Hash, UrlRecord

# Shared by writers; `delete` takes it alone while it looks for bodies that no page needs.
BODIES_LOCK = "3, 0"

_BODIES = f"""
INSERT INTO body
SELECT b.* FROM pg_advisory_xact_lock_shared({BODIES_LOCK}),
                unnest(%(hashes)b::bytea[], %(bodies)b::bytea[]) b
ON CONFLICT DO NOTHING
"""


def storing(records: Sequence[UrlRecord], others: Mapping[Hash, bytes]) -> list[Statement]:
    bodies = dict(others) | {
        sha256: zstd
        for record in records
        if (page := record.page)
        for sha256, zstd in ((page.sha256, page.zstd), (page.rendered_sha256, page.rendered_zstd))
        if sha256 and zstd
    }
    hashes = sorted(bodies)  # one order for all writers, or two of them could deadlock
    return [(_BODIES, {"hashes": hashes, "bodies": [bodies[h] for h in hashes]})] if bodies else []
