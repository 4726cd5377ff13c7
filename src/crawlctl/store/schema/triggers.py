"""The triggers. Most keep a crawl's counts, and those of its origin queues, equal to its URLs."""

# Each runs once for a statement. A row counts +1 as it is now, and -1 as it was.
_COUNT_URLS = """
CREATE FUNCTION count_{event}() RETURNS trigger LANGUAGE plpgsql AS $$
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

CREATE TRIGGER count_{event} AFTER {event} ON url REFERENCING {tables}
FOR EACH STATEMENT EXECUTE FUNCTION count_{event}();
"""

_ADDED = "SELECT 1::bigint AS sign, * FROM new_rows"

# It runs once the row is locked, and so sees a commit that ended after the sweep's statement began.
# That makes the sweeps of earlier releases safe too.
_SPARE_BODIES = """
CREATE FUNCTION spare_used_body() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF crawlctl.is_body_used(OLD.sha256) THEN
        RETURN NULL;
    END IF;
    RETURN OLD;
END $$;

CREATE TRIGGER spare_used_body BEFORE DELETE ON body
FOR EACH ROW EXECUTE FUNCTION spare_used_body();
"""

# Every origin queue has a site to lock, whoever made it.
_ADD_SITES = """
CREATE FUNCTION add_sites() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO crawlctl.site SELECT crawlctl.site_id(origin, crawl_id), crawl_id FROM new_rows
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

CREATE TRIGGER add_sites AFTER INSERT ON lane REFERENCING NEW TABLE new_rows
FOR EACH STATEMENT EXECUTE FUNCTION add_sites();
"""

# A worker of an earlier release knows no inbox, and would end a crawl that has URLs there.
_AWAIT_INBOX = """
CREATE FUNCTION await_inbox() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM crawlctl.inbox WHERE crawl_id = NEW.id) THEN
        RETURN NULL;
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER await_inbox BEFORE UPDATE OF state ON crawl
FOR EACH ROW WHEN (NEW.state = 'finished') EXECUTE FUNCTION await_inbox();
"""

# In place of a foreign key, whose check would be a fifth of the work of storing a seed.
_DELETE_SEEDS = """
CREATE FUNCTION delete_seeds() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM crawlctl.seed WHERE crawl_id = OLD.id;
    RETURN NULL;
END $$;

CREATE TRIGGER delete_seeds AFTER DELETE ON crawl FOR EACH ROW EXECUTE FUNCTION delete_seeds();
"""

TRIGGERS = (
    _DELETE_SEEDS,
    _ADD_SITES,
    _AWAIT_INBOX,
    _SPARE_BODIES,
    _COUNT_URLS.format(event="insert", tables="NEW TABLE new_rows", changes=_ADDED),
    _COUNT_URLS.format(
        event="update",
        tables="NEW TABLE new_rows OLD TABLE old_rows",
        changes=f"{_ADDED} UNION ALL SELECT -1, * FROM old_rows",
    ),
)
