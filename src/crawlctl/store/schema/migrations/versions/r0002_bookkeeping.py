"""The triggers, functions and storage settings that the tables rely on."""

import secrets

from alembic import op

revision = "0002"
down_revision = "0001"

COUNT_URLS = """
CREATE FUNCTION count_{event}() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO crawlctl.tally AS t
    SELECT crawl_id, state, outcome, coalesce(reason, ''), coalesce(status, 0), charged,
           dead_letter, sum(sign), sum(sign * coalesce(bytes, 0)),
           sum(sign * greatest(attempts - 1, 0))
    FROM ({changes}) change
    GROUP BY 1, 2, 3, 4, 5, 6, 7
    ON CONFLICT ON CONSTRAINT tally_pkey DO UPDATE
    SET urls = t.urls + excluded.urls, bytes = t.bytes + excluded.bytes,
        retries = t.retries + excluded.retries;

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
        -- An emptied lane starts afresh, so a URL found next week gets its own chance.
        given_up = l.given_up AND l.pending + excluded.pending > 0,
        failures = CASE WHEN l.pending + excluded.pending > 0 THEN l.failures ELSE 0 END,
        failing_since = CASE WHEN l.pending + excluded.pending > 0 THEN l.failing_since END;
    RETURN NULL;
END $$;

CREATE TRIGGER count_{event} AFTER {event} ON url REFERENCING {tables}
FOR EACH STATEMENT EXECUTE FUNCTION count_{event}();
"""

FUNCTIONS = """
CREATE SEQUENCE url_seq;

CREATE FUNCTION origin_of(url text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN split_part(url, '/', 1) || '//' || split_part(url, '/', 3);

-- Every write to a crawl's frontier passes here: one at a time, by a batch that still has its
-- claims, under the options in force.
CREATE FUNCTION enter_crawl(crawl_id integer, batch_id bigint, revision integer)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1, $1);
    IF $2 IS NOT NULL AND NOT EXISTS (SELECT FROM crawlctl.batch b WHERE b.id = $2) THEN
        RAISE 'batch was taken over' USING ERRCODE = 'CC001';
    END IF;
    IF $3 <> (SELECT c.revision FROM crawlctl.crawl c WHERE c.id = $1) THEN
        RAISE 'crawl has changed' USING ERRCODE = 'CC002';
    END IF;
END $$;

-- Workers move the clock on every second, so time with no worker alive is not counted.
CREATE FUNCTION running_seconds(c crawl) RETURNS double precision LANGUAGE sql
RETURN c.run_seconds + CASE WHEN c.state = 'running'
    THEN least(extract(epoch FROM clock_timestamp() - c.clocked_at)::float8, 3) ELSE 0 END;

CREATE FUNCTION unpack_links(links bytea) RETURNS TABLE (number integer, step integer, key bytea)
LANGUAGE sql IMMUTABLE AS $$
    -- Concatenating reads a stored value once; slicing it would fetch it for every link.
    SELECT n, get_byte(packed, n * 17), substring(packed FROM n * 17 + 2 FOR 16)
    FROM (SELECT links || ''::bytea AS packed OFFSET 0) whole,
         generate_series(0, length(packed) / 17 - 1) n
$$;

-- The URLs that a redirect leads through. It ends at the first that is seen twice.
CREATE FUNCTION redirect_chain(url_id bigint) RETURNS TABLE (hop integer, id bigint)
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE chain AS (
        SELECT 0 AS hop, u.id, u.crawl_id FROM crawlctl.url u WHERE u.id = $1
        UNION ALL
        SELECT chain.hop + 1, target.id, target.crawl_id
        FROM chain
        JOIN crawlctl.page p ON p.url_id = chain.id
        JOIN crawlctl.url target ON target.crawl_id = chain.crawl_id AND target.key = p.redirect_to
        WHERE chain.hop < 20
    ) CYCLE id SET looped USING path
    SELECT hop, id FROM chain WHERE hop > 0
$$;
"""

STORAGE = """
-- Vacuum by a fixed amount of churn: dead entries gather at the head of the queue's index.
ALTER TABLE url SET (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 50000);
ALTER TABLE lane SET (fillfactor = 50);
ALTER TABLE tally SET (fillfactor = 20);
-- Keep a usual page in its row. Bodies are compressed already.
ALTER TABLE page SET (toast_tuple_target = 8160);
ALTER TABLE page ALTER links SET STORAGE EXTERNAL;
ALTER TABLE body SET (toast_tuple_target = 8160);
ALTER TABLE body ALTER zstd SET STORAGE EXTERNAL;

DO $$ BEGIN
    ALTER TABLE page ALTER anchors SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
"""


def upgrade() -> None:
    run = op.get_bind().exec_driver_sql
    run(FUNCTIONS)
    run(STORAGE)
    added = "SELECT 1::bigint AS sign, * FROM new_rows"
    run(COUNT_URLS.format(event="insert", tables="NEW TABLE new_rows", changes=added))
    run(
        COUNT_URLS.format(
            event="update",
            tables="NEW TABLE new_rows OLD TABLE old_rows",
            changes=f"{added} UNION ALL SELECT -1, * FROM old_rows",
        )
    )
    run(f"INSERT INTO installation VALUES ('{secrets.token_hex(6)}')")
    # Crawl ids are in workflow ids, which two databases on one namespace must not share.
    run(f"ALTER TABLE crawl ALTER id RESTART WITH {1 + secrets.randbelow(10**9)}")
