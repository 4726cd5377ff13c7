"""Storing how visits ended: each URL's outcome, its attempt and its page."""

import time
from collections.abc import Sequence
from typing import Any

from crawlctl.rules.crashes import SUSPECT_AFTER
from crawlctl.store.database import Statement, as_json
from crawlctl.store.records import StoredLinks, Token, UrlRecord

# Only rows that the batch still has are written.
# A plan that is made while `url` is small may begin with that table, and is kept. So `ids` bounds
# what it reads there, and `brief` what it reads again for each of those rows. coalesce hides the
# test of batch_id from the planner, which would take it for a reason to begin there.
# Links, anchors and items are bulky, and come as arrays to save escaping.
# `age` dates the attempt on the database's clock, since a worker's may be wrong.
_VISITS = f"""
WITH result AS (
    SELECT r.*, clock_timestamp() - make_interval(secs => age) AS started_at
    FROM ROWS FROM (
        json_to_recordset(%(records)s::json) AS (
            id bigint, depth integer, outcome text, reason text, detail text, status smallint,
            charged boolean, retry_in float8, dead_letter boolean, age float8, elapsed_ms integer,
            has_page boolean, size integer, final_url text, redirect_to bytea, content_type text,
            encoding text, title text, canonical text, noindex boolean, sha256 bytea,
            has_body boolean, rendered_sha256 bytea, head json, fields json, answer smallint,
            retry_in_batch boolean, item_count integer, traceback text, printed text,
            signs smallint, description text, heading text, ids text, sketch bytea, faults json,
            link_notes json, script_context json, exchanges bytea[]
        ),
        unnest(%(links)b::bytea[]), unnest(%(anchors)b::text[]), unnest(%(items)b::text[])
    ) r(
        id, depth, outcome, reason, detail, status, charged, retry_in, dead_letter, age,
        elapsed_ms, has_page, size, final_url, redirect_to, content_type, encoding, title,
        canonical, noindex, sha256, has_body, rendered_sha256, head, fields, answer,
        retry_in_batch, item_count, traceback, printed, signs, description, heading, ids, sketch,
        faults, link_notes, script_context, exchanges, links, anchors, items
    )
), brief AS MATERIALIZED (
    SELECT id, depth, outcome, reason, detail, status, charged, retry_in, dead_letter, age,
           started_at, elapsed_ms, has_page, size, answer, retry_in_batch, item_count, signs
    FROM result
), mine AS (
    UPDATE url u
    SET state = CASE WHEN r.retry_in IS NULL THEN 'done' ELSE 'troubled' END,
        outcome = CASE WHEN r.retry_in IS NULL THEN r.outcome ELSE 'pending' END,
        seq = CASE WHEN r.retry_in IS NULL THEN nextval('url_seq') END,
        due_at = clock_timestamp() + make_interval(secs => coalesce(r.retry_in, 0)),
        reason = r.reason, detail = r.detail, status = r.status, bytes = r.size,
        charged = r.charged, dead_letter = r.dead_letter, batch_id = NULL,
        retry_in_batch = r.retry_in_batch, crashes = least(crashes, {SUSPECT_AFTER}),
        attempts = attempts + (r.age IS NOT NULL)::int, tries = tries + (r.age IS NOT NULL)::int,
        relink = r.has_page AND (u.depth < r.depth OR r.outcome = 'redirected'),
        items = coalesce(r.item_count, 0), signs = coalesce(r.signs, 0)
    FROM brief r
    WHERE u.id = r.id AND u.id = ANY (%(ids)s::bigint[]) AND coalesce(u.batch_id = %(batch)s, false)
    RETURNING r.*, u.attempts
), attempted AS (
    INSERT INTO attempt (url_id, number, started_at, elapsed_ms, status, outcome, reason, detail)
    SELECT id, attempts, started_at, elapsed_ms, answer, outcome, reason, detail
    FROM mine WHERE age IS NOT NULL
)
INSERT INTO page (
    url_id, fetched_at, elapsed_ms, final_url, redirect_to, content_type, encoding, title,
    canonical, noindex, sha256, has_body, rendered_sha256, head, fields, links, anchors, items,
    traceback, printed, description, heading, ids, sketch, faults, link_notes, script_context,
    exchanges
)
SELECT id, started_at, elapsed_ms, final_url, redirect_to, content_type, encoding, title,
       canonical, noindex, sha256, has_body, rendered_sha256, head, fields, links,
       nullif(anchors, '')::json, items::json, traceback, printed, description, heading, ids,
       sketch, faults, link_notes, script_context, exchanges
FROM result WHERE has_page AND id = ANY (ARRAY(SELECT id FROM mine))
ON CONFLICT (url_id) DO UPDATE
SET (fetched_at, elapsed_ms, final_url, redirect_to, content_type, encoding, title, canonical,
     noindex, sha256, has_body, rendered_sha256, head, fields, links, anchors, items, traceback,
     printed, description, heading, ids, sketch, faults, link_notes, script_context, exchanges)
  = (excluded.fetched_at, excluded.elapsed_ms, excluded.final_url, excluded.redirect_to,
     excluded.content_type, excluded.encoding, excluded.title, excluded.canonical,
     excluded.noindex, excluded.sha256, excluded.has_body, excluded.rendered_sha256,
     excluded.head, excluded.fields, excluded.links, excluded.anchors, excluded.items,
     excluded.traceback, excluded.printed, excluded.description, excluded.heading, excluded.ids,
     excluded.sketch, excluded.faults, excluded.link_notes, excluded.script_context,
     excluded.exchanges)
"""


def storing(token: Token, visits: Sequence[tuple[UrlRecord, StoredLinks]]) -> Statement:
    now = time.monotonic()
    return _VISITS, {
        "batch": token.batch_id,
        "ids": [record.claim.id for record, _ in visits],
        "records": as_json([_visit_row(record, links, now) for record, links in visits]),
        "links": [links.packed for _, links in visits],
        "anchors": [links.anchors for _, links in visits],
        "items": [record.scraped.items.json if record.scraped else None for record, _ in visits],
    }


def _visit_row(record: UrlRecord, links: StoredLinks, now: float) -> dict[str, Any]:
    row = {
        "id": record.claim.id,
        "depth": record.claim.depth,
        "outcome": record.outcome,
        "reason": record.reason,
        "detail": record.detail,
        "status": record.status,
        "charged": record.charged,
        "retry_in": record.retry_in,
        "retry_in_batch": record.retry_in_batch,
        "dead_letter": record.dead_letter,
        "has_page": record.page is not None,
    }
    if attempt := record.attempt:
        row |= {
            "age": now - attempt.started,
            "elapsed_ms": attempt.elapsed_ms,
            "answer": attempt.status,
        }
    if page := record.page:
        row |= {
            "size": page.size,
            "final_url": page.final_url,
            "redirect_to": page.redirect_to,
            "content_type": page.content_type,
            "encoding": page.encoding,
            "title": page.title,
            "canonical": page.canonical,
            "noindex": page.noindex,
            "sha256": page.sha256,
            "has_body": page.zstd is not None,
            "rendered_sha256": page.rendered_sha256,
            "head": page.head,
            "fields": page.fields,
            "signs": page.signs,
            "link_notes": links.notes,
        }
    if page and page.script_context:
        row["script_context"] = page.script_context
    if page and page.exchanges:
        row["exchanges"] = [exchange.key for exchange in page.exchanges]
    if page and (audit := page.audit):
        row |= {
            "description": audit.description,
            "heading": audit.heading,
            "ids": audit.ids,
            "sketch": audit.sketch,
            "faults": audit.faults,
        }
    if scraped := record.scraped:
        row |= {
            "item_count": scraped.items.number,
            "traceback": scraped.failure and scraped.failure.traceback,
            "printed": scraped.printed,
        }
    return row
