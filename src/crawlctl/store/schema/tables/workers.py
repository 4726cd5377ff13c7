"""What workers share: their claims, their turns on an origin, and robots.txt."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Identity,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from crawlctl.store.schema.tables.columns import NOW, Time, key, metadata, partial, required

worker = Table(
    "worker",
    metadata,
    key("id", BigInteger, Identity()),
    required("name", Text),
    required("role", Text),
    required("leaving", Boolean, "false"),
    required("expires_at", Time),
    Column("runs_code", Boolean),  # --allow-code; null for a release that knows no spiders
    Column("knows_schema", Text),  # its release's last migration; null before 0008
    Column("own_queue", Text),  # the end of its own task queue's name; null if its release has none
)

# A claim token. While its row exists, the URLs and origin queues that name it are its own.
batch = Table(
    "batch",
    metadata,
    key("id", BigInteger, Identity()),
    required("crawl_id", Integer),
    required("worker_id", BigInteger),
    required("takes_lanes", Boolean, key="takes_queues"),
    required("expires_at", Time),
)

# Apart from `batch`, since a renewal passes over a row that a commit has locked.
last_commit = Table(
    "last_commit",
    metadata,
    key("batch_id", BigInteger, ForeignKey("batch.id", ondelete="CASCADE")),
    required("number", BigInteger, "0"),
    required("reserved", BigInteger, "0"),  # of --max-pages, for the batch's next claim
)

# Shared by all crawls. Changed only under the origin's advisory lock, as are its leases.
origin = Table(
    "origin",
    metadata,
    key("origin", Text),
    Column("last_request_at", Time),
    Column("held_until", Time),
    Column("hold_reason", Text),
)

lease = Table(
    "lease",
    metadata,
    key("origin", Text),
    key("worker_id", BigInteger, ForeignKey("worker.id", ondelete="CASCADE")),
    required("wants", Boolean),
    required("connections", Integer),
    required("sending", Boolean),
    required("queued_at", Time, NOW),
    required("poked", Boolean, "false"),  # another worker changed something on this origin
    partial("lease_poked", "worker_id", where="poked"),
)

robots = Table(
    "robots",
    metadata,
    key("origin", Text),
    key("asker", LargeBinary),  # a hash of user agent, proxy and credentials
    Column("text", Text),
    Column("fetched_at", Time),
    Column("fetcher", BigInteger),  # the batch that is fetching it while the others wait
)
