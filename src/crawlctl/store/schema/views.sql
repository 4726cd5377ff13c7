-- The views for people who query PostgreSQL directly. Their names and columns are promised.
-- They read tables only directly, never through a function, so that a role needs no right beyond
-- SELECT on the views.

CREATE VIEW v_crawls AS
SELECT name AS crawl, state, stop_reason, created_at, finished_at
FROM crawl WHERE state <> 'deleting';

CREATE VIEW v_pages AS
SELECT c.name AS crawl, u.url, coalesce(u.original_url, u.url) AS original_url,
       CASE WHEN p.redirect_to IS NOT NULL THEN (
           WITH RECURSIVE chain AS (
               SELECT 0 AS hop, u.id, NULL::text AS url, p.redirect_to
               UNION ALL
               SELECT hop + 1, t.id, coalesce(tp.final_url, t.url), tp.redirect_to
               FROM chain
               JOIN url t ON t.crawl_id = u.crawl_id AND t.key = chain.redirect_to
               LEFT JOIN page tp ON tp.url_id = t.id
               WHERE hop < 20
           ) CYCLE id SET looped USING path
           SELECT url FROM chain ORDER BY hop DESC LIMIT 1
       ) WHEN p.url_id IS NOT NULL THEN coalesce(p.final_url, u.url) END AS final_url,
       u.outcome, u.reason, u.detail, u.dead_letter, u.status, u.depth,
       (SELECT f.url FROM url f WHERE f.id = u.found_on) AS found_on,
       p.content_type, p.title, u.bytes, encode(p.sha256, 'hex') AS sha256, u.attempts,
       p.fetched_at, coalesce(nullif(p.fields::jsonb, 'null'), '{}') AS fields, p.canonical,
       coalesce(p.noindex, false) AS noindex, p.elapsed_ms
FROM crawl c
JOIN url u ON u.crawl_id = c.id
LEFT JOIN page p ON p.url_id = u.id
WHERE c.state <> 'deleting';

-- A page whose anchors are in a pack keeps here only the rels that are not empty.
CREATE VIEW v_links AS
SELECT c.name AS crawl, u.url AS source, t.url AS target,
       l.anchor ->> 0 AS anchor_text,
       coalesce(l.anchor ->> 1, CASE WHEN p.anchors IS NOT NULL THEN '' END) AS rel
FROM crawl c
JOIN url u ON u.crawl_id = c.id
JOIN page p ON p.url_id = u.id AND p.redirect_to IS NULL
CROSS JOIN LATERAL ROWS FROM (unpack_links(p.links), json_array_elements(p.anchors))
    AS l (number, step, key, anchor)
JOIN url t ON t.crawl_id = c.id AND t.key = l.key
WHERE c.state <> 'deleting';

CREATE VIEW v_attempts AS
SELECT c.name AS crawl, u.url, a.number, a.started_at, a.elapsed_ms, a.status, a.outcome,
       a.reason, a.detail
FROM crawl c
JOIN url u ON u.crawl_id = c.id
JOIN attempt a ON a.url_id = u.id
WHERE c.state <> 'deleting';

CREATE VIEW v_items AS
SELECT c.name AS crawl, u.url AS _url, i.number::integer, i.item::jsonb, p.fetched_at
FROM crawl c
JOIN url u ON u.crawl_id = c.id AND u.items > 0
JOIN page p ON p.url_id = u.id
CROSS JOIN LATERAL json_array_elements(p.items) WITH ORDINALITY AS i (item, number)
WHERE c.state <> 'deleting';
