-- The functions that queries and views call.

CREATE FUNCTION origin_of(url text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN split_part(url, '/', 1) || '//' || split_part(url, '/', 3);

-- The classes of advisory locks: 1 a crawl, 2 migrations, 3 bodies, 4 a worker, 5 a batch,
-- 6 a crawl's cookies, and those below 0 a crawl's shards.

-- Has the crawl alone, as a command does. Refuses a batch that was taken over, and an old revision.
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

-- What is locked for a URL or an origin: its host and port, with or without `www.`.
CREATE FUNCTION site_id(url text, crawl_id integer) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN hashtextextended(regexp_replace(split_part(url, '/', 3), '^(www[.])+', ''), crawl_id);

-- Locks a URL's site, unless another transaction has it.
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

-- The origins whose discovered URLs this transaction has put in the inbox.
CREATE FUNCTION sent_origins() RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT unnest(nullif(current_setting('crawlctl.sent_origins', true), '')::text[])
$$;

-- Whoever has the crawl alone counts in shard 0.
CREATE FUNCTION own_shard() RETURNS smallint LANGUAGE sql STABLE
RETURN coalesce(nullif(current_setting('crawlctl.shard', true), ''), '0')::smallint;

-- Like enter_crawl, but side by side with the crawl's other batches.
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

-- The highest seq below those of the crawl's open commits.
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

-- Refuses a commit that is stored already, and is sent again because its answer was lost.
CREATE FUNCTION number_commit(batch_id bigint, number bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE crawlctl.last_commit l SET number = $2 WHERE l.batch_id = $1 AND l.number < $2;
    IF NOT FOUND THEN
        RAISE 'commit is stored already' USING ERRCODE = 'CC003';
    END IF;
END $$;

-- Locks these bodies, each named once, against a sweep. Other commits may lock them too.
CREATE FUNCTION keep_bodies(hashes bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF cardinality($1) > (
        SELECT count(*) FROM (SELECT FROM crawlctl.body WHERE sha256 = ANY ($1) FOR KEY SHARE) kept
    ) THEN
        RAISE 'a body has been swept' USING ERRCODE = 'CC004';
    END IF;
END $$;

-- Whether a crawl needs this row of `body`. One that has the same in a pack does not.
CREATE FUNCTION is_body_used(hash bytea) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM (
            SELECT (SELECT crawl_id FROM crawlctl.url WHERE id = url_id)
            FROM crawlctl.page WHERE sha256 = $1 AND has_body
            UNION ALL
            SELECT (SELECT crawl_id FROM crawlctl.url WHERE id = url_id)
            FROM crawlctl.page WHERE rendered_sha256 = $1
            UNION ALL
            SELECT crawl_id FROM crawlctl.exchange WHERE sha256 = $1
        ) used (crawl_id)
        WHERE (
            SELECT true FROM crawlctl.packed_body p
            WHERE p.crawl_id = used.crawl_id AND p.sha256 = $1 LIMIT 1
        ) IS NULL
    );
END $$;

-- Workers move the clock on every second, so time with no worker alive is not counted.
CREATE FUNCTION running_seconds(c crawl) RETURNS double precision LANGUAGE sql
RETURN c.run_seconds + CASE WHEN c.state = 'running'
    THEN least(extract(epoch FROM clock_timestamp() - c.clocked_at)::float8, 3) ELSE 0 END;

-- A page's links, from the 17 bytes that each takes in page.links.
CREATE FUNCTION unpack_links(links bytea) RETURNS TABLE (number integer, step integer, key bytea)
LANGUAGE sql IMMUTABLE AS $$
    -- Concatenating reads a stored value once; slicing it would fetch it for every link.
    -- OFFSET 0 keeps the planner from merging that subquery away.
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
