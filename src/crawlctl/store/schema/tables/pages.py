"""What was fetched."""

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
)

from crawlctl.store.schema.tables.columns import NOW, Time, key, metadata, partial, required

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
    Column("head", JSON),  # store.records.StoredHeads, or a Place; see store.packs.Details
    Column("fields", JSON),
    required("links", LargeBinary),  # 17 bytes a link: its Step, then its target's key
    Column("anchors", JSON),  # [text, rel] for each link; only the rels if they are in a pack
    Column("items", JSON, key="item_list"),  # an array of objects; null for none
    Column("traceback", Text),  # of the spider, if it failed on this page
    Column("printed", Text),  # by the spider, for this page
    # See reading.audit.facts.PageAudit. All are null where none was made.
    Column("description", Text),
    Column("heading", Text),
    Column("ids", Text),
    Column("sketch", LargeBinary),
    Column("faults", JSON),
    Column("link_notes", JSON),  # see store.records.StoredNotes; {} if they are in a pack
    Column("script_context", JSON),  # see reading.assets.import_maps.ScriptContext
    Column("exchanges", ARRAY(LargeBinary)),  # their keys; null for none
    partial("page_body", "sha256", where="has_body"),
    partial("page_rendered", "rendered_sha256", where="rendered_sha256 IS NOT NULL"),
)

body = Table("body", metadata, key("sha256", LargeBinary), required("zstd", LargeBinary))

# Bodies that may have nothing pointing to them: a batch's until its commit, or a deleted crawl's.
loose_bodies = Table(
    "loose_bodies",
    metadata,
    key("id", BigInteger, Identity()),
    Column("batch_id", BigInteger),
    required("hashes", ARRAY(LargeBinary)),
)

# An object in the crawl's `body_folder` that a commit has pointed into.
pack = Table("pack", metadata, key("crawl_id", Integer), key("name", Text))

# It takes the place of `body`. Several of a crawl's packs may have the same one.
packed_body = Table(
    "packed_body",
    metadata,
    required("start", BigInteger),
    required("size", Integer),
    required("crawl_id", Integer),
    required("sha256", LargeBinary),
    required("pack", Text),
    Index("packed_body_of_crawl", "crawl_id", "sha256"),
)

# A deleted crawl's `body_folder`, which sweeps go on emptying for a while.
deleted_folder = Table(
    "deleted_folder", metadata, key("url", Text), required("deleted_at", Time, NOW)
)

# See store.records.Exchange. All of a crawl's pages that had the same one share its row.
exchange = Table(
    "exchange",
    metadata,
    key("crawl_id", Integer),
    key("key", LargeBinary),
    required("url", Text),
    Column("post", LargeBinary),
    required("status", SmallInteger),
    required("head", JSON),
    required("sha256", LargeBinary),
    required("bytes", Integer),
    required("is_cut", Boolean),
    required("fetched_at", Time, NOW),
    Index("exchange_body", "sha256"),
    Index("exchange_url", "url", postgresql_using="hash"),  # a URL may be too long for a B-tree
)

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

# First the request for a picture of a page, then the picture.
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
