"""The tables."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "attempt",
        sa.Column("url_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("elapsed_ms", sa.Integer(), nullable=False),
        sa.Column("status", sa.SmallInteger()),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("detail", sa.Text()),
        sa.PrimaryKeyConstraint("url_id", "number", name=op.f("attempt_pkey")),
    )
    op.create_table(
        "batch",
        sa.Column(
            "id", sa.BigInteger(), sa.Identity(always=False), autoincrement=True, nullable=False
        ),
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.Column("worker_id", sa.BigInteger(), nullable=False),
        sa.Column("takes_lanes", sa.Boolean(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("batch_pkey")),
    )
    op.create_table(
        "body",
        sa.Column("sha256", sa.LargeBinary(), autoincrement=False, nullable=False),
        sa.Column("zstd", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name=op.f("body_pkey")),
    )
    op.create_table(
        "cookie",
        sa.Column("crawl_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("domain", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("key", sa.LargeBinary(), autoincrement=False, nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("host_only", sa.Boolean(), nullable=False),
        sa.Column("secure", sa.Boolean(), nullable=False),
        sa.Column("expires", sa.Double()),
        sa.Column(
            "set_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("crawl_id", "domain", "key", name=op.f("cookie_pkey")),
    )
    op.create_index("cookie_news", "cookie", ["crawl_id", "set_at"])
    op.create_table(
        "crawl",
        sa.Column(
            "id", sa.Integer(), sa.Identity(always=False), autoincrement=True, nullable=False
        ),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("options", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("named_origins", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("state", sa.Text(), server_default=sa.text("'running'"), nullable=False),
        sa.Column("stop_reason", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("revision", sa.Integer(), server_default=sa.text("1"), nullable=False),
        sa.Column("run_seconds", sa.Double(), server_default=sa.text("0"), nullable=False),
        sa.Column(
            "clocked_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column(
            "created_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.Column("previous_id", sa.Integer()),
        sa.CheckConstraint(
            "state <> 'finished' OR stop_reason IS NOT NULL", name="finished_crawl_says_why"
        ),
        sa.CheckConstraint(
            "state IN ('running', 'paused', 'finished', 'cancelled', 'failed', 'deleting')",
            name="crawl_state_is_known",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("crawl_pkey")),
        sa.UniqueConstraint("name", name="crawl_name_is_unique"),
    )
    op.create_table(
        "installation",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("installation_pkey")),
    )
    op.create_table(
        "lane",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("pending", sa.BigInteger(), nullable=False),
        sa.Column("queued", sa.BigInteger(), nullable=False),
        sa.Column("owed", sa.BigInteger(), nullable=False),
        sa.Column("troubled", sa.BigInteger(), nullable=False),
        sa.Column(
            "ready",
            sa.Boolean(),
            sa.Computed("queued > 0 AND NOT given_up", persisted=True),
            nullable=False,
        ),
        sa.Column(
            "ailing",
            sa.Boolean(),
            sa.Computed("troubled > 0 OR given_up", persisted=True),
            nullable=False,
        ),
        sa.Column(
            "due_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column(
            "batch_ids", sa.ARRAY(sa.BigInteger()), server_default=sa.text("'{}'"), nullable=False
        ),
        sa.Column("crawl_delay", sa.Double(), server_default=sa.text("0"), nullable=False),
        sa.Column("answered", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("failures", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("failing_since", sa.Double()),
        sa.Column("trouble_outcome", sa.Text()),
        sa.Column("trouble", sa.Text()),
        sa.Column("given_up", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("requests", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("total_ms", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("lane_pkey")),
    )
    op.create_index("lane_ailing", "lane", ["crawl_id"], postgresql_where=sa.text("ailing"))
    op.create_index("lane_due", "lane", ["crawl_id", "due_at"], postgresql_where=sa.text("ready"))
    op.create_index("lane_of_crawl", "lane", ["crawl_id"])
    op.create_index("lane_of_origin", "lane", ["origin"])
    op.create_table(
        "origin",
        sa.Column("origin", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("last_request_at", sa.DateTime(timezone=True)),
        sa.Column("held_until", sa.DateTime(timezone=True)),
        sa.Column("hold_reason", sa.Text()),
        sa.PrimaryKeyConstraint("origin", name=op.f("origin_pkey")),
    )
    op.create_table(
        "page",
        sa.Column("url_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("fetched_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("elapsed_ms", sa.Integer(), nullable=False),
        sa.Column("final_url", sa.Text()),
        sa.Column("redirect_to", sa.LargeBinary()),
        sa.Column("content_type", sa.Text()),
        sa.Column("encoding", sa.Text()),
        sa.Column("title", sa.Text()),
        sa.Column("canonical", sa.Text()),
        sa.Column("noindex", sa.Boolean(), nullable=False),
        sa.Column("sha256", sa.LargeBinary()),
        sa.Column("has_body", sa.Boolean(), nullable=False),
        sa.Column("rendered_sha256", sa.LargeBinary()),
        sa.Column("head", sa.JSON()),
        sa.Column("fields", sa.JSON()),
        sa.Column("links", sa.LargeBinary(), nullable=False),
        sa.Column("anchors", sa.JSON()),
        sa.PrimaryKeyConstraint("url_id", name=op.f("page_pkey")),
    )
    op.create_index("page_body", "page", ["sha256"], postgresql_where=sa.text("has_body"))
    op.create_index(
        "page_rendered",
        "page",
        ["rendered_sha256"],
        postgresql_where=sa.text("rendered_sha256 IS NOT NULL"),
    )
    op.create_table(
        "query_space",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.Column("variants", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("query_space_pkey")),
    )
    op.create_table(
        "robots",
        sa.Column("origin", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("asker", sa.LargeBinary(), autoincrement=False, nullable=False),
        sa.Column("text", sa.Text()),
        sa.Column("fetched_at", sa.DateTime(timezone=True)),
        sa.Column("fetcher", sa.BigInteger()),
        sa.PrimaryKeyConstraint("origin", "asker", name=op.f("robots_pkey")),
    )
    op.create_table(
        "tally",
        sa.Column("crawl_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("state", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("outcome", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("reason", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("status", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.Column("charged", sa.Boolean(), autoincrement=False, nullable=False),
        sa.Column("dead_letter", sa.Boolean(), autoincrement=False, nullable=False),
        sa.Column("urls", sa.BigInteger(), nullable=False),
        sa.Column("bytes", sa.BigInteger(), nullable=False),
        sa.Column("retries", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint(
            "crawl_id",
            "state",
            "outcome",
            "reason",
            "status",
            "charged",
            "dead_letter",
            name=op.f("tally_pkey"),
        ),
    )
    op.create_table(
        "url",
        sa.Column(
            "id", sa.BigInteger(), sa.Identity(always=False), autoincrement=True, nullable=False
        ),
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("lane_id", sa.BigInteger(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("original_url", sa.Text()),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("depth", sa.Integer(), nullable=False),
        sa.Column("hops", sa.SmallInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("found_on", sa.BigInteger()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("detail", sa.Text()),
        sa.Column("status", sa.SmallInteger()),
        sa.Column("bytes", sa.Integer()),
        sa.Column("dead_letter", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("charged", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("attempts", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("tries", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("crashes", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("batch_id", sa.BigInteger()),
        sa.Column(
            "due_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column(
            "found_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column("relink", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("seq", sa.BigInteger()),
        sa.CheckConstraint(
            "(state = 'active') = (batch_id IS NOT NULL)", name="active_url_has_a_batch"
        ),
        sa.CheckConstraint(
            "(state = 'done') = (outcome <> 'pending')", name="done_url_has_an_outcome"
        ),
        sa.CheckConstraint("(state = 'done') = (seq IS NOT NULL)", name="done_url_has_a_place"),
        sa.CheckConstraint(
            "state IN ('queued', 'active', 'troubled', 'done')", name="url_state_is_known"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("url_pkey")),
        sa.UniqueConstraint("crawl_id", "key", name="url_is_seen_once"),
    )
    op.create_index(
        "url_claimed", "url", ["batch_id"], postgresql_where=sa.text("batch_id IS NOT NULL")
    )
    op.create_index(
        "url_done", "url", ["crawl_id", "seq"], postgresql_where=sa.text("seq IS NOT NULL")
    )
    op.create_index(
        "url_pending", "url", ["crawl_id", "id"], postgresql_where=sa.text("outcome = 'pending'")
    )
    op.create_index(
        "url_queue",
        "url",
        ["lane_id", sa.literal_column("charged DESC"), "depth", "id"],
        postgresql_where=sa.text("state = 'queued'"),
    )
    op.create_index("url_to_relink", "url", ["crawl_id"], postgresql_where=sa.text("relink"))
    op.create_index(
        "url_troubled", "url", ["lane_id", "id"], postgresql_where=sa.text("state = 'troubled'")
    )
    op.create_table(
        "worker",
        sa.Column(
            "id", sa.BigInteger(), sa.Identity(always=False), autoincrement=True, nullable=False
        ),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("leaving", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("worker_pkey")),
    )
    op.create_table(
        "lease",
        sa.Column("origin", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("worker_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("wants", sa.Boolean(), nullable=False),
        sa.Column("connections", sa.Integer(), nullable=False),
        sa.Column("sending", sa.Boolean(), nullable=False),
        sa.Column(
            "queued_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.Column("poked", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.ForeignKeyConstraint(
            ["worker_id"], ["worker.id"], name=op.f("lease_worker_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("origin", "worker_id", name=op.f("lease_pkey")),
    )
    op.create_index("lease_poked", "lease", ["worker_id"], postgresql_where=sa.text("poked"))
    op.create_table(
        "seed",
        sa.Column("crawl_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("named", sa.Boolean(), nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["crawl_id"], ["crawl.id"], name=op.f("seed_crawl_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("crawl_id", "number", name=op.f("seed_pkey")),
    )
