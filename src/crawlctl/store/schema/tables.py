"""The tables as they stand after the last migration. A test holds the two equal.

The hot tables have no foreign keys: each would cost a look-up and a row lock per row.
Deleting a crawl removes its rows explicitly.
"""

from typing import Any

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Computed,
    DateTime,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

metadata = MetaData(
    naming_convention={"pk": "%(table_name)s_pkey", "fk": "%(table_name)s_%(column_0_name)s_fkey"}
)
Time = DateTime(timezone=True)
NOW = "clock_timestamp()"


def key(name: str, type_: Any, *extras: Any) -> Column[Any]:
    generated = any(isinstance(extra, Identity) for extra in extras)
    return Column(name, type_, *extras, primary_key=True, autoincrement=generated)


def required(name: str, type_: Any, default: str | None = None) -> Column[Any]:
    return Column(name, type_, nullable=False, server_default=text(default) if default else None)


def partial(name: str, *columns: Any, where: str) -> Index:
    return Index(name, *columns, postgresql_where=text(where))


# One row. Its id names the task queue, so two databases never take each other's work.
installation = Table("installation", metadata, key("id", Text))

crawl = Table(
    "crawl",
    metadata,
    key("id", Integer, Identity()),
    required("name", Text),
    required("options", JSONB),  # with its secrets
    required("named_origins", ARRAY(Text)),
    required("state", Text, "'running'"),
    Column("stop_reason", Text),
    Column("error", Text),
    required("revision", Integer, "1"),  # counts wishes; workers notice one by it
    required("run_seconds", Double, "0"),
    required("clocked_at", Time, NOW),
    required("created_at", Time, NOW),
    Column("finished_at", Time),
    Column("previous_id", Integer),  # the crawl whose validators a recrawl uses
    UniqueConstraint("name", name="crawl_name_is_unique"),
    CheckConstraint(
        "state IN ('running', 'paused', 'finished', 'cancelled', 'failed', 'deleting')",
        name="crawl_state_is_known",
    ),
    CheckConstraint(
        "state <> 'finished' OR stop_reason IS NOT NULL", name="finished_crawl_says_why"
    ),
)

seed = Table(
    "seed",
    metadata,
    key("crawl_id", Integer, ForeignKey("crawl.id", ondelete="CASCADE")),
    key("number", Integer),
    required("url", Text),  # as given, before the crawl's identity rules
    required("named", Boolean),  # an argument, not a line of a file
    required("site", Text),
    required("folder", Text),
)

# Its runs take the seeds and options of this crawl. Temporal keeps the time.
schedule = Table(
    "schedule",
    metadata,
    key("crawl_id", Integer, ForeignKey("crawl.id", ondelete="CASCADE")),
    Column("every", Double),
    Column("cron", Text),
    Column("keep_runs", Integer),
    CheckConstraint("(every IS NULL) <> (cron IS NULL)", name="schedule_has_one_timing"),
)

# A crawl that a workflow began.
run = Table(
    "run",
    metadata,
    key("crawl_id", Integer, ForeignKey("crawl.id", ondelete="CASCADE")),
    required("workflow_run", Text),
    Column("repeats", Integer),  # the crawl whose schedule began it
    UniqueConstraint("workflow_run", name="workflow_begins_one_crawl"),
    Index("run_of_crawl", "repeats"),
)

# The frontier: a row is both a URL's "seen" mark and its job.
url = Table(
    "url",
    metadata,
    key("id", BigInteger, Identity()),
    required("crawl_id", Integer),
    required("key", LargeBinary),
    required("lane_id", BigInteger),
    required("url", Text),
    Column("original_url", Text),  # null where it equals url
    required("kind", Text),
    required("depth", Integer),
    required("hops", SmallInteger, "0"),
    Column("found_on", BigInteger),
    required("state", Text),
    required("outcome", Text),
    Column("reason", Text),
    Column("detail", Text),
    Column("status", SmallInteger),
    Column("bytes", Integer),
    required("dead_letter", Boolean, "false"),
    required("charged", Boolean, "false"),
    required("attempts", Integer, "0"),
    required("tries", Integer, "0"),  # attempts since the last `retry`
    required("crashes", Integer, "0"),  # workers that died while it was theirs
    Column("batch_id", BigInteger),
    required("due_at", Time, NOW),
    required("found_at", Time, NOW),
    required("relink", Boolean, "false"),  # its depth fell after its links were stored
    Column("seq", BigInteger),  # rises in the order in which a crawl's URLs end
    UniqueConstraint("crawl_id", "key", name="url_is_seen_once"),
    CheckConstraint("state IN ('queued', 'active', 'troubled', 'done')", name="url_state_is_known"),
    CheckConstraint("(state = 'done') = (outcome <> 'pending')", name="done_url_has_an_outcome"),
    CheckConstraint("(state = 'done') = (seq IS NOT NULL)", name="done_url_has_a_place"),
    CheckConstraint("(state = 'active') = (batch_id IS NOT NULL)", name="active_url_has_a_batch"),
    partial("url_queue", "lane_id", text("charged DESC"), "depth", "id", where="state = 'queued'"),
    partial("url_troubled", "lane_id", "id", where="state = 'troubled'"),
    partial("url_claimed", "batch_id", where="batch_id IS NOT NULL"),
    partial("url_pending", "crawl_id", "id", where="outcome = 'pending'"),
    partial("url_done", "crawl_id", "seq", where="seq IS NOT NULL"),
    partial("url_to_relink", "crawl_id", where="relink"),
)

# A URL's last answer.
page = Table(
    "page",
    metadata,
    key("url_id", BigInteger),
    required("fetched_at", Time),
    required("elapsed_ms", Integer),
    Column("final_url", Text),  # another spelling of the URL, reached within the visit
    Column("redirect_to", LargeBinary),  # the target's key
    Column("content_type", Text),
    Column("encoding", Text),
    Column("title", Text),
    Column("canonical", Text),
    required("noindex", Boolean),
    Column("sha256", LargeBinary),
    required("has_body", Boolean),
    Column("rendered_sha256", LargeBinary),  # a body too: the page as a browser left it, in UTF-8
    Column("head", JSON),  # see store.records.StoredHeads
    Column("fields", JSON),
    required("links", LargeBinary),  # 17 bytes a link: its Step, then its target's key
    Column("anchors", JSON),  # [text, rel] for each link
    partial("page_body", "sha256", where="has_body"),
    partial("page_rendered", "rendered_sha256", where="rendered_sha256 IS NOT NULL"),
)

body = Table("body", metadata, key("sha256", LargeBinary), required("zstd", LargeBinary))

attempt = Table(
    "attempt",
    metadata,
    key("url_id", BigInteger),
    key("number", Integer),
    required("started_at", Time),
    required("elapsed_ms", Integer),
    Column("status", SmallInteger),
    required("outcome", Text),
    Column("reason", Text),
    Column("detail", Text),
)

# How many of a crawl's URLs are in each condition. Kept by a trigger on url.
tally = Table(
    "tally",
    metadata,
    key("crawl_id", Integer),
    key("state", Text),
    key("outcome", Text),
    key("reason", Text),
    key("status", SmallInteger),
    key("charged", Boolean),
    key("dead_letter", Boolean),
    required("urls", BigInteger),
    required("bytes", BigInteger),
    required("retries", BigInteger),
)

# One crawl's queue for one origin. Its four counts are kept by the same trigger.
lane = Table(
    "lane",
    metadata,
    key("id", BigInteger),
    required("crawl_id", Integer),
    required("origin", Text),
    required("pending", BigInteger),
    required("queued", BigInteger),
    required("owed", BigInteger),
    required("troubled", BigInteger),
    # Indexing these flags instead of the counts leaves most updates heap-only.
    Column(
        "ready", Boolean, Computed("queued > 0 AND NOT given_up", persisted=True), nullable=False
    ),
    Column("ailing", Boolean, Computed("troubled > 0 OR given_up", persisted=True), nullable=False),
    required("due_at", Time, NOW),
    required("batch_ids", ARRAY(BigInteger), "'{}'"),
    required("crawl_delay", Double, "0"),  # as robots.txt asks, before the cap
    required("answered", Boolean, "false"),
    required("failures", Integer, "0"),
    Column("failing_since", Double),  # on the crawl's running clock
    Column("trouble_outcome", Text),
    Column("trouble", Text),
    required("given_up", Boolean, "false"),
    required("requests", BigInteger, "0"),
    required("total_ms", BigInteger, "0"),
    Index("lane_of_crawl", "crawl_id"),
    Index("lane_of_origin", "origin"),
    partial("lane_due", "crawl_id", "due_at", where="ready"),
    partial("lane_ailing", "crawl_id", where="ailing"),
)

query_space = Table(
    "query_space",
    metadata,
    key("id", BigInteger),  # a hash of crawl, origin and path
    required("crawl_id", Integer),
    required("variants", Integer),
)

cookie = Table(
    "cookie",
    metadata,
    key("crawl_id", Integer),
    key("domain", Text),
    key("key", LargeBinary),  # a hash of path and name
    required("path", Text),
    required("name", Text),
    required("value", Text),
    required("host_only", Boolean),
    required("secure", Boolean),
    Column("expires", Double),
    required("set_at", Time, NOW),
    Index("cookie_news", "crawl_id", "set_at"),
)

worker = Table(
    "worker",
    metadata,
    key("id", BigInteger, Identity()),
    required("name", Text),
    required("role", Text),
    required("leaving", Boolean, "false"),
    required("expires_at", Time),
)

# A claim token. While its row exists, the URLs and lanes that name it are its own.
batch = Table(
    "batch",
    metadata,
    key("id", BigInteger, Identity()),
    required("crawl_id", Integer),
    required("worker_id", BigInteger),
    required("takes_lanes", Boolean),
    required("expires_at", Time),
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
    key("asker", LargeBinary),  # a hash of user agent, proxy and headers
    Column("text", Text),
    Column("fetched_at", Time),
    Column("fetcher", BigInteger),  # the batch that is fetching it while the others wait
)

# First the wish for a picture of a page, then the picture.
screenshot = Table(
    "screenshot",
    metadata,
    key("crawl_id", Integer, ForeignKey("crawl.id", ondelete="CASCADE")),
    key("format", Text),
    key("full_page", Boolean),
    key("url_id", BigInteger),
    required("pending", Boolean, "true"),
    Column("batch_id", BigInteger),
    Column("picture", LargeBinary),
    Column("detail", Text),  # what the picture lacks, or why there is none
    CheckConstraint(
        "pending OR picture IS NOT NULL OR detail IS NOT NULL", name="missing_screenshot_says_why"
    ),
    partial("screenshot_pending", "crawl_id", "url_id", where="pending"),
)
