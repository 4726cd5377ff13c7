"""What lets one crawl's commits run side by side."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_SHARDED_KEYS = {
    "tally": ["crawl_id", "state", "outcome", "reason", "status", "charged", "dead_letter"],
    "filled_field": ["crawl_id", "name"],
}

_STORAGE = """
ALTER TABLE inbox SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
DO $$ BEGIN
    ALTER TABLE inbox ALTER urls SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
"""

_FUNCTIONS = """
CREATE FUNCTION site_id(url text, crawl_id integer) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended(regexp_replace(split_part(url, '/', 3), '^(www[.])+', ''), crawl_id);

CREATE FUNCTION try_site(url text, crawl_id integer)
RETURNS boolean LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM FROM crawlctl.site s WHERE s.id = crawlctl.site_id($1, $2) FOR UPDATE SKIP LOCKED;
    -- A site with only skipped URLs has no row yet, if a command or an earlier release stored them.
    IF NOT FOUND THEN
        INSERT INTO crawlctl.site VALUES (crawlctl.site_id($1, $2), $2) ON CONFLICT DO NOTHING;
    END IF;
    RETURN FOUND;
END $$;

CREATE FUNCTION sent_origins() RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT unnest(nullif(current_setting('crawlctl.sent_origins', true), '')::text[])
$$;

CREATE FUNCTION own_shard() RETURNS smallint LANGUAGE sql STABLE
RETURN coalesce(nullif(current_setting('crawlctl.shard', true), ''), '0')::smallint;

CREATE FUNCTION share_crawl(crawl_id integer, batch_id bigint, revision integer)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    shard integer := 0;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1, $1);
    IF $2 IS NOT NULL THEN
        -- An earlier commit of this batch may still be running, though its connection is lost.
        PERFORM pg_advisory_xact_lock(5, mod($2, 2147483647)::integer);
        IF NOT EXISTS (SELECT FROM crawlctl.batch b WHERE b.id = $2) THEN
            RAISE 'batch was taken over' USING ERRCODE = 'CC001';
        END IF;
    END IF;
    IF $3 <> (SELECT c.revision FROM crawlctl.crawl c WHERE c.id = $1) THEN
        RAISE 'crawl has changed' USING ERRCODE = 'CC002';
    END IF;
    WHILE NOT pg_try_advisory_xact_lock(-1 - shard, $1) LOOP
        shard := shard + 1;
    END LOOP;
    PERFORM set_config('crawlctl.shard', shard::text, true);
    -- This lock blocks nobody. It shows settled_seq that all of this commit's numbers are higher.
    PERFORM pg_advisory_xact_lock_shared(last_value - (NOT is_called)::integer)
    FROM crawlctl.url_seq;
END $$;

CREATE FUNCTION settled_seq(crawl_id integer) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    -- Read first: a commit that begins later draws higher ones.
    drawn bigint := (SELECT last_value - (NOT is_called)::integer FROM crawlctl.url_seq);
BEGIN
    RETURN least(drawn, (
        SELECT min(below) FROM (
            SELECT min((classid::bigint << 32) | objid::bigint) FILTER (WHERE objsubid = 1) AS below
            FROM pg_locks WHERE locktype = 'advisory'
              AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
            GROUP BY pid HAVING bool_or(objsubid = 2 AND classid = 1 AND objid = $1::oid)
        ) open_commit
    ));
END $$;
"""

_TRIGGERS = """
CREATE FUNCTION add_sites() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO crawlctl.site SELECT crawlctl.site_id(origin, crawl_id), crawl_id FROM new_rows
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

CREATE TRIGGER add_sites AFTER INSERT ON lane REFERENCING NEW TABLE new_rows
FOR EACH STATEMENT EXECUTE FUNCTION add_sites();

CREATE FUNCTION await_inbox() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM crawlctl.inbox WHERE crawl_id = NEW.id) THEN
        RETURN NULL;
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER await_inbox BEFORE UPDATE OF state ON crawl
FOR EACH ROW WHEN (NEW.state = 'finished') EXECUTE FUNCTION await_inbox();

CREATE FUNCTION delete_seeds() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM crawlctl.seed WHERE crawl_id = OLD.id;
    RETURN NULL;
END $$;

CREATE TRIGGER delete_seeds AFTER DELETE ON crawl FOR EACH ROW EXECUTE FUNCTION delete_seeds();
"""

_COUNT_URLS = """
CREATE OR REPLACE FUNCTION count_{event}() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO crawlctl.tally AS t
    SELECT crawl_id, state, outcome, coalesce(reason, ''), coalesce(status, 0), charged,
           dead_letter, sum(sign), sum(sign * coalesce(bytes, 0)),
           sum(sign * greatest(attempts - 1, 0)), sum(sign * items), crawlctl.own_shard()
    FROM ({changes}) change
    GROUP BY 1, 2, 3, 4, 5, 6, 7
    HAVING (sum(sign), sum(sign * coalesce(bytes, 0)), sum(sign * greatest(attempts - 1, 0)),
            sum(sign * items)) <> (0, 0, 0, 0)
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
    HAVING (sum(sign), sum(sign * (state = 'queued')::int),
            sum(sign * (state = 'queued' AND charged)::int),
            sum(sign * (state = 'troubled')::int)) <> (0, 0, 0, 0)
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


def upgrade() -> None:
    for table, key in _SHARDED_KEYS.items():
        op.add_column(
            table, sa.Column("shard", sa.SmallInteger(), nullable=False, server_default="0")
        )
        op.drop_constraint(f"{table}_pkey", table)
        op.create_primary_key(f"{table}_pkey", table, [*key, "shard"])
    op.create_table(
        "callback_shard",
        sa.Column("crawl_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("shard", sa.SmallInteger(), nullable=False, server_default="0"),
        sa.Column("succeeded", sa.BigInteger(), nullable=False),
        sa.Column("failed", sa.BigInteger(), nullable=False),
        sa.Column("last_failure", sa.Text()),
        sa.Column("last_printed_on", sa.Text()),
        sa.Column(
            "counted_at",
            sa.DateTime(timezone=True),
            server_default=sa.text("clock_timestamp()"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("crawl_id", "name", "shard", name="callback_shard_pkey"),
        sa.ForeignKeyConstraint(
            ["crawl_id"], ["crawl.id"], name="callback_shard_crawl_id_fkey", ondelete="CASCADE"
        ),
    )
    op.add_column(
        "last_commit",
        sa.Column("reserved", sa.BigInteger(), nullable=False, server_default=sa.text("0")),
    )
    op.drop_constraint("seed_crawl_id_fkey", "seed")
    op.add_column("worker", sa.Column("own_queue", sa.Text()))
    op.create_table(
        "site",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="site_pkey"),
    )
    op.create_index("site_of_crawl", "site", ["crawl_id"])
    op.create_table(
        "inbox",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("crawl_id", sa.Integer(), nullable=False),
        sa.Column("batch_id", sa.BigInteger()),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("urls", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="inbox_pkey"),
    )
    op.create_index("inbox_of_crawl", "inbox", ["crawl_id", "id"])

    run = op.get_bind().exec_driver_sql
    for script in _STORAGE, _FUNCTIONS, _TRIGGERS:
        run(script)
    added = "SELECT 1::bigint AS sign, * FROM new_rows"
    run(_COUNT_URLS.format(event="insert", changes=added))
    run(_COUNT_URLS.format(event="update", changes=f"{added} UNION ALL SELECT -1, * FROM old_rows"))
    run("INSERT INTO site SELECT DISTINCT site_id(origin, crawl_id), crawl_id FROM lane")
