"""Crawls, with their seeds, spiders, cookies, logins and schedules."""

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)
from sqlalchemy.dialects.postgresql import JSONB

from crawlctl.store.schema.tables.columns import NOW, Time, key, metadata, partial, required, shard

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
    required("revision", Integer, "1"),  # counts commands; workers notice one by it
    required("run_seconds", Double, "0"),
    required("clocked_at", Time, NOW),
    required("created_at", Time, NOW),
    Column("finished_at", Time),
    Column("previous_id", Integer),  # the crawl whose validators a recrawl uses
    Column("body_folder", Text),  # the URL of its packs' folder; null if PostgreSQL has its bodies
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
    key("crawl_id", Integer),  # a trigger deletes them with their crawl
    key("number", Integer),
    required("url", Text),  # as given, before the crawl's identity rules
    required("named", Boolean),  # an argument, not a line of a file
    required("site", Text),
    required("folder", Text),
)

# Apart from the options, which every commit reads.
spider = Table(
    "spider",
    metadata,
    key("crawl_id", Integer, ForeignKey("crawl.id", ondelete="CASCADE")),
    required("name", Text),
    required("source", Text),
)

# A spider's function. Only workers before 0.8.0 count here, and its shards add to that.
callback = Table(
    "callback",
    metadata,
    key("crawl_id", Integer),
    key("name", Text),
    required("succeeded", BigInteger),
    required("failed", BigInteger),
    Column("last_failure", Text),
    Column("last_printed_on", Text),
    required("has_paused", Boolean, "false"),  # it pauses the crawl only once
)

# How a spider's function has fared, to tell one that is broken from one that met odd pages.
callback_shard = Table(
    "callback_shard",
    metadata,
    key("crawl_id", Integer, ForeignKey("crawl.id", ondelete="CASCADE")),
    key("name", Text),
    shard(),
    required("succeeded", BigInteger),
    required("failed", BigInteger),
    Column("last_failure", Text),
    Column("last_printed_on", Text),
    required("counted_at", Time, NOW),
)

# A field of --extract that some page has filled. The name is empty once any page has been read.
filled_field = Table(
    "filled_field",
    metadata,
    key("crawl_id", Integer, ForeignKey("crawl.id", ondelete="CASCADE")),
    key("name", Text),
    required("first_url", Text),
    shard(),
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
    required("http_only", Boolean, "true"),
    # Every row passes this test. It keeps the planner from using the index to look for a domain,
    # which it would once it had seen the table with only one.
    partial("cookie_news", "crawl_id", "set_at", where="set_at > '-infinity'"),
)

login = Table(
    "login",
    metadata,
    key("crawl_id", Integer, ForeignKey("crawl.id", ondelete="CASCADE")),
    required("number", Integer, "0"),  # rises whenever the crawl's cookies are replaced
    Column("made", JSONB),  # a MadeLogin, with secrets; null until the credentials are first used
    Column("holder", BigInteger),  # the batch that is logging in while the others wait
    required("failures", Integer, "0"),  # submissions in a row that met a 5xx, or no answer
    required("shut_out", Integer, "0"),  # URLs that a new login did not open
    Column("refusal", Text),  # why it cannot log in
    Column("clean_page", Text),  # the first page, if it had no link to log in; or else empty
)

# Its runs take the seeds and options of this crawl. Temporal keeps the time.
schedule = Table(
    "schedule",
    metadata,
    key("crawl_id", Integer, ForeignKey("crawl.id", ondelete="CASCADE")),
    Column("every", Double),
    Column("cron", Text),
    Column("keep_runs", Integer),
    Column("spider_name", Text),  # in place of the crawl's spider
    Column("spider_source", Text),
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
