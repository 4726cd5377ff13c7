"""Spiders, items and priorities."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

COUNT_URLS = """
CREATE OR REPLACE FUNCTION count_{event}() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO crawlctl.tally AS t
    SELECT crawl_id, state, outcome, coalesce(reason, ''), coalesce(status, 0), charged,
           dead_letter, sum(sign), sum(sign * coalesce(bytes, 0)),
           sum(sign * greatest(attempts - 1, 0)), sum(sign * items)
    FROM ({changes}) change
    GROUP BY 1, 2, 3, 4, 5, 6, 7
    ON CONFLICT ON CONSTRAINT tally_pkey DO UPDATE
    SET urls = t.urls + excluded.urls, bytes = t.bytes + excluded.bytes,
        retries = t.retries + excluded.retries, items = t.items + excluded.items;

    INSERT INTO crawlctl.lane AS l (id, crawl_id, origin, pending, queued, owed, troubled)
    SELECT lane_id, crawl_id, crawlctl.origin_of(min(url COLLATE "C")), sum(sign),
           sum(sign * (state = 'queued')::int), sum(sign * (state = 'queued' AND charged)::int),
           sum(sign * (state = 'troubled')::int)
    FROM ({changes}) change
    WHERE state <> 'done'
    GROUP BY 1, 2
    ON CONFLICT (id) DO UPDATE
    SET pending = l.pending + excluded.pending, queued = l.queued + excluded.queued,
        owed = l.owed + excluded.owed, troubled = l.troubled + excluded.troubled,
        -- An emptied queue starts afresh, so a URL found next week gets its own chance.
        given_up = l.given_up AND l.pending + excluded.pending > 0,
        failures = CASE WHEN l.pending + excluded.pending > 0 THEN l.failures ELSE 0 END,
        failing_since = CASE WHEN l.pending + excluded.pending > 0 THEN l.failing_since END;
    RETURN NULL;
END $$;
"""
ADDED = "SELECT 1::bigint AS sign, * FROM new_rows"
UPDATED = f"{ADDED} UNION ALL SELECT -1, * FROM old_rows"

COMPRESS_ITEMS = """
DO $$ BEGIN
    ALTER TABLE page ALTER items SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$
"""

VIEW = """
CREATE VIEW v_items AS
SELECT c.name AS crawl, u.url AS _url, i.number::integer, i.item::jsonb, p.fetched_at
FROM crawl c
JOIN url u ON u.crawl_id = c.id AND u.items > 0
JOIN page p ON p.url_id = u.id
CROSS JOIN LATERAL json_array_elements(p.items) WITH ORDINALITY AS i (item, number)
WHERE c.state <> 'deleting';
"""


def upgrade() -> None:
    _add_columns()
    _add_tables()
    op.drop_index("url_queue")
    op.create_index(
        "url_queue",
        "url",
        ["lane_id", sa.text("charged DESC"), sa.text("priority DESC"), "depth", "id"],
        postgresql_where=sa.text("state = 'queued'"),
    )
    op.execute(COUNT_URLS.format(event="insert", changes=ADDED))
    op.execute(COUNT_URLS.format(event="update", changes=UPDATED))
    op.execute(COMPRESS_ITEMS)
    op.execute(VIEW)


def _add_columns() -> None:
    zero = sa.text("0")
    op.add_column("url", sa.Column("priority", sa.Integer(), server_default=zero, nullable=False))
    op.add_column("url", sa.Column("request", sa.JSON()))
    op.add_column("url", sa.Column("items", sa.Integer(), server_default=zero, nullable=False))
    op.add_column("tally", sa.Column("items", sa.BigInteger(), server_default=zero, nullable=False))
    op.add_column("page", sa.Column("items", sa.JSON()))
    op.add_column("page", sa.Column("traceback", sa.Text()))
    op.add_column("page", sa.Column("printed", sa.Text()))
    op.add_column("worker", sa.Column("runs_code", sa.Boolean()))
    op.add_column("schedule", sa.Column("spider_name", sa.Text()))
    op.add_column("schedule", sa.Column("spider_source", sa.Text()))


def _add_tables() -> None:
    op.create_table(
        "spider",
        sa.Column("crawl_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("crawl_id", name="spider_pkey"),
        sa.ForeignKeyConstraint(
            ["crawl_id"], ["crawl.id"], name="spider_crawl_id_fkey", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "callback",
        sa.Column("crawl_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("succeeded", sa.BigInteger(), nullable=False),
        sa.Column("failed", sa.BigInteger(), nullable=False),
        sa.Column("last_failure", sa.Text()),
        sa.Column("last_printed_on", sa.Text()),
        sa.Column("has_paused", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.PrimaryKeyConstraint("crawl_id", "name", name="callback_pkey"),
    )
