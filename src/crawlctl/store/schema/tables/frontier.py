"""A crawl's URLs, their queues, and the counts that are kept of them."""

from enum import StrEnum

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Computed,
    Double,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Sequence,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from crawlctl.store.schema.tables.columns import NOW, Time, key, metadata, partial, required, shard


class UrlState(StrEnum):
    QUEUED = "queued"
    ACTIVE = "active"  # claimed by a batch
    RETRYING = "troubled"
    DONE = "done"


# The site's own URLs that gave no whole page, but for those that are ordinary and very many.
IS_LACKING = (
    "kind IN ('page', 'sitemap') AND (outcome NOT IN ('pending', 'fetched', 'skipped', 'not_found')"
    " OR reason IN ('truncated', 'soft_404', 'max_depth', 'nofollow', 'trap_copies',"
    " 'trap_query_space'))"
)

# With --check-links, an asset that is out of scope becomes a link to check, and keeps its hop.
MAY_BE_OFFSITE_ASSET = (
    "hops > 0 AND (kind = 'link_check' OR kind = 'asset' AND reason = 'out_of_scope')"
)

# Those that the site has, or may have, and that the user has not left out.
IS_MISSING_ASSET = (
    "kind = 'asset' AND outcome NOT IN ('pending', 'fetched', 'redirected', 'not_found')"
    " AND reason NOT IN ('out_of_scope', 'excluded', 'www_twin', 'max_depth')"
)

url_seq = Sequence("url_seq", metadata=metadata)

# The frontier: a row is both a URL's "seen" mark and its job.
url = Table(
    "url",
    metadata,
    key("id", BigInteger, Identity()),
    required("crawl_id", Integer),
    required("key", LargeBinary),
    required("lane_id", BigInteger, key="queue_id"),
    required("url", Text),
    Column("original_url", Text),  # null where it equals url
    required("kind", Text),
    required("depth", Integer),
    required("hops", SmallInteger, "0"),
    Column("found_on", BigInteger),
    required("state", Text),  # a UrlState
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
    required("relink", Boolean, "false"),  # its stored links are yet to be followed
    Column("seq", BigInteger),  # from url_seq: see locks.settled_seq
    required("retry_in_batch", Boolean, "false"),  # if it is retrying; or else by a retry_page
    required("priority", Integer, "0"),  # higher goes first in its origin's queue
    Column("request", JSON),  # a rules.requests.SpiderRequest; null unless a spider followed it
    required("items", Integer, "0", key="item_count"),  # how many its page has
    Column("folder", Text),  # to which the seed that it came from has moved
    Column("lineage", LargeBinary),  # fingerprints of the pages that led deeper, down to it
    Column("twin", LargeBinary),  # the key of the URL that stands for it, on the www twin
    required("signs", SmallInteger, "0"),  # a rules.outcomes.Sign
    UniqueConstraint("crawl_id", "key", name="url_is_seen_once"),
    CheckConstraint("state IN ('queued', 'active', 'troubled', 'done')", name="url_state_is_known"),
    CheckConstraint("(state = 'done') = (outcome <> 'pending')", name="done_url_has_an_outcome"),
    CheckConstraint("(state = 'done') = (seq IS NOT NULL)", name="done_url_has_a_place"),
    CheckConstraint("(state = 'active') = (batch_id IS NOT NULL)", name="active_url_has_a_batch"),
    partial(
        "url_queue",
        *("queue_id", text("charged DESC"), text("priority DESC"), "depth", "id"),
        where="state = 'queued'",
    ),
    partial("url_troubled", "queue_id", "id", where="state = 'troubled'"),
    partial("url_claimed", "batch_id", where="batch_id IS NOT NULL"),
    partial("url_pending", "crawl_id", "id", where="outcome = 'pending'"),
    partial("url_done", "crawl_id", "seq", where="seq IS NOT NULL"),
    partial("url_to_relink", "crawl_id", where="relink"),
    partial("url_lacking", "crawl_id", "reason", "id", where=IS_LACKING),
    partial("url_signs", "crawl_id", "signs", "id", where="signs <> 0"),
    partial("url_offsite", "crawl_id", "id", where=MAY_BE_OFFSITE_ASSET),
    partial("url_missing_asset", "crawl_id", "id", where=IS_MISSING_ASSET),
)

# How many of a crawl's URLs are in each condition. Kept by a trigger on url. Each open commit has a
# shard to itself, so only a sum over the shards means anything.
counts = Table(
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
    required("items", BigInteger, "0", key="item_count"),
    shard(),
)

# One crawl's queue for one origin. Its four counts are kept by the same trigger.
origin_queue = Table(
    "lane",
    metadata,
    key("id", BigInteger),
    required("crawl_id", Integer),
    required("origin", Text),
    required("pending", BigInteger),
    required("queued", BigInteger),
    required("owed", BigInteger),  # queued, and charged to the page budget already
    required("troubled", BigInteger, key="retrying"),
    # Indexing these flags instead of the counts leaves most updates heap-only.
    Column(
        "ready", Boolean, Computed("queued > 0 AND NOT given_up", persisted=True), nullable=False
    ),
    Column(
        "ailing",
        Boolean,
        Computed("troubled > 0 OR given_up", persisted=True),
        nullable=False,
        key="failing",
    ),
    required("due_at", Time, NOW),
    required("batch_ids", ARRAY(BigInteger), "'{}'"),
    required("crawl_delay", Double, "0"),  # as robots.txt asks, before the cap
    required("answered", Boolean, "false"),
    required("failures", Integer, "0"),
    Column("failing_since", Double),  # on the crawl's running clock
    Column("trouble_outcome", Text, key="failure_outcome"),
    Column("trouble", Text, key="failure_detail"),
    required("given_up", Boolean, "false"),
    required("requests", BigInteger, "0"),
    required("total_ms", BigInteger, "0"),
    Column("good_url_id", BigInteger),  # a page that answered, to probe the origin with
    required("doubt", Double, "0"),  # runs of failed pages since a good answer or a hold
    # The lines of robots.txt about AI use: see rules/robots_signals.py. Null until it is read.
    Column("ai_signals", Text),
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

# A row to lock, for each site that a crawl has met: see store/queue/locks.py.
site = Table(
    "site",
    metadata,
    key("id", BigInteger),  # from site_id()
    required("crawl_id", Integer),
    Index("site_of_crawl", "crawl_id"),
)

# Discovered URLs, on their way to the batch that has their origin: see store/queue/inbox.py.
inbox = Table(
    "inbox",
    metadata,
    key("id", BigInteger, Identity()),
    required("crawl_id", Integer),
    Column("batch_id", BigInteger),
    required("size", Integer),  # in URLs
    required("urls", JSON),  # for each origin, an array of store.records.DiscoveredUrl
    Index("inbox_of_crawl", "crawl_id", "id"),
)
