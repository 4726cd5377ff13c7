"""The tables as they stand after the last migration.

Some tables, columns and values are stored under an older name, which running workers of earlier
releases still use. It is mapped here, and Python knows only the variable's name or the `key`.

The hot tables have no foreign keys: each would cost a look-up and a row lock per row.
Deleting a crawl removes its rows explicitly.
"""

from crawlctl.store.schema.tables.columns import metadata
from crawlctl.store.schema.tables.crawls import (
    callback,
    callback_shard,
    cookie,
    crawl,
    filled_field,
    installation,
    login,
    run,
    schedule,
    seed,
    spider,
)
from crawlctl.store.schema.tables.frontier import (
    UrlState,
    counts,
    inbox,
    origin_queue,
    query_space,
    site,
    url,
    url_seq,
)
from crawlctl.store.schema.tables.pages import (
    attempt,
    body,
    deleted_folder,
    exchange,
    loose_bodies,
    pack,
    packed_body,
    page,
    screenshot,
)
from crawlctl.store.schema.tables.workers import batch, last_commit, lease, origin, robots, worker

__all__ = [
    "UrlState",
    "attempt",
    "batch",
    "body",
    "callback",
    "callback_shard",
    "cookie",
    "counts",
    "crawl",
    "deleted_folder",
    "exchange",
    "filled_field",
    "inbox",
    "installation",
    "last_commit",
    "lease",
    "login",
    "loose_bodies",
    "metadata",
    "origin",
    "origin_queue",
    "pack",
    "packed_body",
    "page",
    "query_space",
    "robots",
    "run",
    "schedule",
    "screenshot",
    "seed",
    "site",
    "spider",
    "url",
    "url_seq",
    "worker",
]
