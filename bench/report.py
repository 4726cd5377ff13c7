"""Times `crawlctl report` on a made-up crawl, and its page in Chromium: python -m bench.report"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psycopg
from playwright.sync_api import sync_playwright

from crawlctl.local.stack import LocalStack
from crawlctl.rules.urls import Identity
from crawlctl.web.browser.chromium import find_chromium

PAGES = 100_000
LINKS = 50
RUNS = 3
CATALOGUE = "http://shop.localhost/catalogue/"

# After the pages come 5% each of missing URLs, redirects and skipped URLs.
_FILL = f"""
SET search_path = crawlctl;
INSERT INTO crawl (id, name, options, named_origins, state, stop_reason, run_seconds)
OVERRIDING SYSTEM VALUE
VALUES (1, 'big', '{{"edition": 2}}', '{{}}', 'finished', 'exhausted', {PAGES} / 100);
INSERT INTO seed VALUES (1, 1, 'http://shop.localhost/', true, 'shop.localhost', '/');
CREATE FUNCTION pg_temp.key(n bigint) RETURNS bytea LANGUAGE sql STABLE
RETURN (SELECT key FROM keys WHERE number = n);

INSERT INTO url (id, crawl_id, key, lane_id, url, kind, depth, found_on, state, outcome, reason,
                 status, bytes, charged, seq)
OVERRIDING SYSTEM VALUE
SELECT n, 1, pg_temp.key(n), 1, '{CATALOGUE}' || n % 97 || '/article-' || n,
       'page', log(n)::int, nullif(n / 10, 0), 'done',
       (ARRAY['fetched', 'not_found', 'redirected', 'skipped'])[sort],
       (ARRAY[NULL, 'missing', NULL, 'excluded'])[sort], (ARRAY[200, 404, 301, NULL])[sort],
       20000 + n % 9999, sort < 3, n
FROM generate_series(1, ({PAGES} * 1.15)::int) n,
     LATERAL (SELECT CASE WHEN n <= {PAGES} THEN 1 ELSE 2 + n % 3 END AS sort) s;

INSERT INTO page (url_id, fetched_at, elapsed_ms, redirect_to, content_type, title, noindex,
                  sha256, has_body, links, anchors, description, heading, ids, sketch, link_notes)
SELECT id, now() + id * interval '10 ms', 20 + 2000000 / (500 + id * 7919 % 100000),
       CASE WHEN status = 301 THEN pg_temp.key(id % {PAGES} + 1) END, 'text/html',
       CASE WHEN id % 41 > 0 THEN 'Article ' || id % 90000 END, false,
       sha256(int8send(id % 97000)), false, coalesce(l.links, ''), l.anchors,
       CASE WHEN id % 43 > 0 THEN 'All about article ' || id % 95000 ELSE '' END, 'Article ' || id,
       E'\\nmenu\\nmain\\nprices\\n' || CASE WHEN id % 47 > 0 THEN E'notes\\n' ELSE '' END,
       int4send(20000) || sha512(int8send(id % 96000)) || sha384(int8send(id % 96000)),
       json_build_object('fragments', json_build_object(
           '/catalogue/' || id * 7 % {PAGES} % 97 || '/article-' || id * 7 % {PAGES} || '#notes',
           'Notes',
           '/catalogue/1/article-1#prices', 'Prices'
       ))
FROM url, LATERAL (
    SELECT string_agg('\\x01' || pg_temp.key(1 + (id * 31 + n * n * 7919) % ({PAGES} * 1.15)::int),
                      '') AS links,
           json_agg(ARRAY['The text of link ' || n, '']) AS anchors
    FROM generate_series(1, {LINKS}) n WHERE status = 200
) l
WHERE outcome <> 'skipped';
"""

_TIMED = """async (action) => {
    const start = performance.now(), input = document.querySelector("#broken input");
    if (action === "sort") document.querySelector("#broken th button").click();
    else { input.value = "article-1"; input.dispatchEvent(new Event("input")); }
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return performance.now() - start;
}"""


def generate(home: Path, file: Path) -> dict[str, float]:
    start = time.monotonic()
    command = [sys.executable, "-m", "crawlctl", "report", "big", "-o", str(file)]
    process = subprocess.Popen(command, env=_environment(home), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return {
        "generate, s": time.monotonic() - start,
        "peak memory, MB": usage.ru_maxrss * 1024 / 1e6,
        "file, MB": file.stat().st_size / 1e6,
    }


def browse(file: Path) -> dict[str, float]:
    program = asyncio.run(find_chromium())
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.goto(file.as_uri())
        return {
            "load, ms": page.evaluate("performance.getEntriesByType('navigation')[0].duration"),
            "sort, ms": page.evaluate(_TIMED, "sort"),
            "filter, ms": page.evaluate(_TIMED, "filter"),
        }


def _copy_keys(connection: psycopg.Connection) -> None:
    """The real ones, since the report finds a fragment's page by its key."""
    connection.execute("CREATE TEMPORARY TABLE keys (number bigint PRIMARY KEY, key bytea)")
    with connection.cursor().copy("COPY keys FROM STDIN") as copy:
        for number in range(2 * PAGES):
            copy.write_row((number, Identity().key(f"{CATALOGUE}{number % 97}/article-{number}")))


def _environment(home: Path) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if k != "CRAWLCTL_DATABASE_URL"}
    return inherited | {"CRAWLCTL_HOME": str(home)}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        home, file = Path(folder, "home"), Path(folder, "report.html")
        stack = LocalStack(home)
        try:
            up = [sys.executable, "-m", "crawlctl", "up", "--workers", "0"]
            subprocess.run(up, env=_environment(home), check=True, stdout=subprocess.DEVNULL)
            with psycopg.connect(stack.info().database_url) as connection:
                _copy_keys(connection)
                connection.execute(_FILL)
            runs = [generate(home, file) | browse(file) for _ in range(RUNS)]
        finally:
            stack.down()
    for name in runs[0]:
        print(f"{name:16} {statistics.median(run[name] for run in runs):8.1f}")


if __name__ == "__main__":
    main()
