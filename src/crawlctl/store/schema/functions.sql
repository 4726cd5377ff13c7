-- The functions that queries and views call.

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

-- Refuses a commit that is stored already, and is sent again because its answer was lost.
CREATE FUNCTION number_commit(batch_id bigint, number bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE crawlctl.last_commit l SET number = $2 WHERE l.batch_id = $1 AND l.number < $2;
    IF NOT FOUND THEN
        RAISE 'commit is stored already' USING ERRCODE = 'CC003';
    END IF;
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
