"""Crawls whose bodies are on a real S3 server."""

import asyncio
import json
import random
import re
import threading
from pathlib import Path

import psycopg

from crawlctl.engine.runs import CrawlStarter
from crawlctl.rules.body_store import SETTING
from crawlctl.store import packs
from crawlctl.store.database import Database
from crawlctl.store.objects import Folder
from crawlctl.store.queries import crawls, runs
from crawlctl.workflows.messages import CrawlRef
from tests.archives.tools import responses
from tests.support.browsing import needs_browser, script
from tests.support.crawling import Run, full_status, kill, until
from tests.support.exporting import rows_of, write
from tests.support.object_store import BUCKET, SECRET
from tests.support.site import Reply, html
from tests.support.spiders import SHOP, names, products, serve_shop

PAGES = 40


def text_of(site, number, edition=1):
    links = f'<a href="/{number + 1}#part">Onwards from {number}</a>' if number + 1 < PAGES else ""
    links += '<a href="/gone" rel="help">Broken é</a><a href="/0">Home</a>'
    return f"<title>{number}</title><h1>{site.port}</h1><p>Page {number}, edition {edition}.{links}"


def serve(site, edition=lambda number: 1):
    def reply(hit):
        number = int(hit.path[1:])
        tag = f'"{edition(number)}"'
        if hit.header("if-none-match") == tag:
            return Reply(304)
        return Reply(body=text_of(site, number, edition(number)), headers={"ETag": tag})

    site.robots("")
    site.route("/gone", Reply(404, f"Gone from {site.port}"))
    return [site.route(f"/{number}", reply) for number in range(PAGES)]


def folder_of(stack, name):
    return stack.sql("SELECT body_folder FROM crawl WHERE name = %s", [name])[0].body_folder


def count(stack, table):
    return stack.sql(f"SELECT count(*) AS rows FROM {table}")[0].rows


def readings(stack, name, folder: Path):
    """All that the readers give, less what differs between any two crawls."""
    folder.mkdir()
    write(stack, name, folder / "pages.jsonl", content="markdown", metadata=True, dedupe=True)
    write(stack, name, folder / "links.csv", "links")
    write(stack, name, folder / "chunks.jsonl", "chunks")
    write(stack, name, folder / "items.jsonl", items=True, each="a", extract=["to=@href"])
    write(stack, name, folder / "all.warc")
    pages = rows_of(folder / "pages.jsonl")
    report = stack.json("report", name)
    return {
        "pages": sorted(
            (p["url"], p["content"], p["metadata"]["headers"].get("etag")) for p in pages
        ),
        "links": sorted(tuple(row.values()) for row in rows_of(folder / "links.csv")),
        "chunks": sorted(row["text"] for row in rows_of(folder / "chunks.jsonl")),
        "items": sorted(map(json.dumps, rows_of(folder / "items.jsonl"))),
        "archive": sorted((r.url, r.status, r.body) for r in responses(folder / "all.warc")),
        "anchors in the report": set(re.findall("Broken|Onwards", json.dumps(report))),
    }


def test_every_reader_gives_what_it_gives_from_postgresql(stack, s3, site, tmp_path, monkeypatch):
    urls = serve(site)
    stored = stack.crawl(*urls, assets=True)
    assert count(stack, "body") == 0
    assert len(s3.objects(folder_of(stack, stored.name))) < PAGES
    from_store = readings(stack, stored.name, tmp_path / "store")
    assert stored.crawl.body(urls[3]).decode() == text_of(site, 3)
    assert "Page 3, edition 1." in stack.run("show", stored.name, urls[3]).stdout

    monkeypatch.delenv(SETTING)
    plain = stack.crawl(*urls, assets=True)
    assert count(stack, "body") == PAGES + 1
    assert from_store == readings(stack, plain.name, tmp_path / "plain")
    assert from_store["anchors in the report"] == {"Broken", "Onwards"}
    assert (site.url("/gone"), 404, f"Gone from {site.port}".encode()) in from_store["archive"]

    links = "SELECT source, target, rel, anchor_text FROM v_links WHERE crawl = %s ORDER BY 1, 2"
    with_texts = stack.sql(links, [plain.name])
    assert {row.rel for row in with_texts} == {"", "help"}
    assert stack.sql(links, [stored.name]) == [(*row[:3], None) for row in with_texts]
    in_rows = (
        "SELECT max(length(concat(head, anchors, link_notes))) FROM page JOIN url ON id = url_id "
        "WHERE has_body AND crawl_id = (SELECT id FROM crawl WHERE name = %s)"
    )
    assert stack.sql(in_rows, [stored.name])[0].max < 60
    plain.crawl.delete()
    assert count(stack, "body") == 0  # the other crawl has the same, but in its packs


def test_a_recrawl_revalidates_and_outlives_the_earlier_crawl(stack, s3, site, tmp_path):
    editions = dict.fromkeys(range(PAGES), 1)
    urls = serve(site, editions.get)
    first = stack.crawl(*urls)
    editions[7] = 2
    second = Run(stack.client.recrawl(first.name))
    unchanged = "SELECT 1 FROM v_attempts WHERE crawl = %s AND status = 304"
    assert len(stack.sql(unchanged, [second.name])) == PAGES - 1
    assert "edition 2" in stack.run("diff", first.name, second.name, urls[7]).stdout
    write(stack, second.name, path := tmp_path / "changed.jsonl", "chunks", first.name)
    assert {row["url"].partition("#")[0] for row in rows_of(path)} == {urls[7]}

    folder = folder_of(stack, first.name)
    first.crawl.delete()
    assert s3.objects(folder) == {}
    assert [second.crawl.body(url).decode() for url in urls] == [
        text_of(site, number, edition) for number, edition in editions.items()
    ]


def test_reading_many_pages_asks_once_for_each_pack(stack, s3, site, tmp_path, monkeypatch):
    run = stack.crawl(*serve(site))
    reads, read = [], Folder.read
    monkeypatch.setattr(Folder, "read", lambda *args: reads.append(args[1]) or read(*args))
    write(stack, run.name, tmp_path / "all.warc")
    assert sorted(reads) == sorted(s3.objects(folder_of(stack, run.name)).keys() - {"crawl"})


def test_a_body_that_spans_blocks_is_whole(stack, site):
    body = random.Random(0).randbytes(3 * packs.BLOCK_BYTES).hex().encode()
    run = stack.crawl(site.route("/", Reply(body=body, headers={"Content-Type": "text/plain"})))
    assert run.crawl.body(site.url()) == body


def test_parse_reads_the_stored_pages(stack, site, spider_file):
    run = stack.crawl(serve_shop(site), spider=spider_file(SHOP))
    requests = len(site.log)
    lower = SHOP.replace('"h1::text").get()', '"h1::text").get().lower()')
    stack.run("parse", run.name, "--spider", spider_file(lower))
    assert names(run.crawl) == [name.lower() for name in products(*range(6))]
    assert len(site.log) == requests


@needs_browser
def test_a_rendered_page_and_what_it_received_are_kept(stack, site, tmp_path):
    site.route("/", Reply(body=f"<p id=root>{site.port}</p><script src=/app.js></script>"))
    site.route("/app.js", script('fetch("/api").then(r => r.text()).then(t => root.append(t))'))
    site.route("/api", Reply(body=" from the API"))
    run = stack.crawl(site.url(), render="always", assets=True)
    assert count(stack, "body") == 0
    assert "from the API" in run.crawl.content(site.url())
    write(stack, run.name, path := tmp_path / "app.warc")
    assert {r.url: r.body for r in responses(path)}[site.url("/api")] == b" from the API"


def test_an_outage_pauses_the_crawl_says_why_and_loses_nothing(stack, link, site):
    urls, go = serve(site), threading.Event()
    site.route("/5", Reply(body=text_of(site, 5), wait=go))
    crawl = stack.start(urls[0], max_depth=PAGES)
    until(lambda: site.count("/5"))
    link.stop()
    try:
        go.set()
        until(lambda: full_status(crawl).condition == "storage_failing", every=0.2)
        requests = len(site.log)
        status = until(lambda: (s := crawl.status()).condition == "storage_failing" and s)
        assert f"s3://{BUCKET}/bodies" in status.diagnosis
        assert "Connection refused" in status.diagnosis
        assert "Connection refused" in stack.run("show", crawl.name, urls[0], status=3).stderr
        assert len(site.log) == requests
    finally:
        link.start()
    run = Run(crawl)
    assert {run[url].attempts for url in urls} == {1}
    assert [crawl.body(url).decode() for url in urls] == [text_of(site, n) for n in range(PAGES)]


def test_a_worker_that_is_killed_before_its_commit_leaves_only_a_pack(stack, s3, site):
    go = threading.Event()
    crawl = stack.start(site.route("/", Reply(body=f"Fetched twice from {site.port}", wait=go)))
    until(lambda: site.count("/"))
    folder = folder_of(stack, crawl.name)
    waiting = "SELECT pid FROM pg_locks WHERE NOT granted AND relation = 'pack'::regclass"
    with psycopg.connect(stack.info.database_url) as connection:
        connection.execute("LOCK crawlctl.pack")
        go.set()
        ((backend,),) = until(lambda: stack.sql(waiting))
        kill(*stack.info.worker_pids)
        stack.sql("SELECT pg_terminate_backend(%s, 30000)", [backend])
    assert len(s3.objects(folder)) == 2 and list(crawl.pages()) == []
    assert crawl.wait().counts["fetched"] == 1
    assert "1 pack" in stack.run("sweep").stderr and len(s3.objects(folder)) == 2
    assert crawl.body(site.url()).decode() == f"Fetched twice from {site.port}"


async def test_a_scheduled_run_takes_its_crawls_store(stack, site, monkeypatch):
    first = await asyncio.to_thread(stack.crawl, site.page("/"))
    monkeypatch.delenv(SETTING)
    database = Database(stack.info.database_url)
    try:
        row = await crawls.by_name(database, first.name)
        await runs.add_schedule(database, row.id, 3600, None, None)
        starter = CrawlStarter(database, "a run")
        run = await starter.begin_scheduled(CrawlRef(row.id, row.name), row.created_at)
    finally:
        await database.close()
    folder = folder_of(stack, run.name)
    assert folder.startswith(f"s3://{BUCKET}/bodies/") and folder != row.body_folder


def test_a_recrawl_downloads_what_the_earlier_store_has_lost(stack, s3, site):
    urls = serve(site)
    first = stack.crawl(*urls[-2:])
    prefix = (folder := folder_of(stack, first.name)).removeprefix(f"s3://{BUCKET}/")
    s3.client().delete([f"{prefix}/{name}" for name in s3.objects(folder)])
    assert "it lacks crawlctl-" in stack.run("show", first.name, urls[-1], status=3).stderr
    second = Run(stack.client.recrawl(first.name))
    assert second.crawl.body(urls[-1]).decode() == text_of(site, PAGES - 1)


def test_a_sweep_frees_orphans_and_nothing_else(stack, s3, site):
    go = threading.Event()
    site.route("/slow", Reply(body=html(), wait=go))
    crawl = stack.start(site.page("/", ["/slow"]))
    until(lambda: site.count("/slow"))
    ((batch,),) = stack.sql("SELECT max(id) FROM batch")
    own = folder_of(stack, crawl.name).removeprefix(f"s3://{BUCKET}/")
    orphan, in_flight = f"{own}/{batch + 999}-0123456789ab", f"{own}/{batch}-0123456789ab"
    foreign = [f"{own}/notes.txt", "bodies/crawlctl-0123456789abcdef/1-0123456789ab", "bodies/a"]
    for path in orphan, in_flight, *foreign:
        s3.client().put(path, b"12345")

    def left():
        return {f"bodies/{name}" for name in s3.objects()} & {orphan, in_flight, *foreign}

    stack.run("sweep")
    assert left() == {in_flight, *foreign}
    go.set()
    crawl.wait()
    assert "1 pack (5 B)" in stack.run("sweep").stderr
    assert crawl.body(site.url()) and crawl.body(site.url("/slow"))
    crawl.delete()
    s3.client().put(in_flight, b"from a worker that was frozen")
    stack.run("sweep")
    assert left() == set(foreign)
    assert list(s3.objects(f"s3://{BUCKET}/{own}")) == ["notes.txt"]


def test_a_delete_in_an_outage_leaves_the_packs_to_a_sweep(stack, s3, link, site):
    run = stack.crawl(site.page("/"))
    folder, rows = folder_of(stack, run.name), count(stack, "packed_body")
    link.stop()
    try:
        assert "`crawlctl sweep`" in stack.run("delete", run.name, "--yes", status=3).stderr
        stack.run("sweep", status=3)
    finally:
        link.start()
    assert count(stack, "packed_body") == rows - 1 and s3.objects(folder)
    stack.run("sweep")
    assert s3.objects(folder) == {}


def test_wrong_credentials_are_named_and_never_shown(stack, s3, site):
    wrong, before = {"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"}, count(stack, "crawl")
    said = stack.run("start", site.page("/"), status=3, **wrong).stderr
    assert "403 SignatureDoesNotMatch" in said and count(stack, "crawl") == before

    # That command gave the workers its settings, and one with own servers leaves them so.
    stack.run("start", site.url(), "--name", "shut-out", "--detach", **stack.own_servers())
    crawl = stack.client.crawl("shut-out")
    status = until(lambda: (s := crawl.status()).condition == "storage_failing" and s, every=0.2)
    assert "check the credentials" in status.diagnosis and "`crawlctl up`" in status.diagnosis
    assert site.log == []
    stack.run("up")
    assert stack.status_at_end("shut-out").counts["fetched"] == 1
    everything = said + status.diagnosis + stack.worker_logs() + str(stack.sql("TABLE crawl"))
    assert SECRET not in everything and "a-wrong-secret" not in everything


def test_a_worker_with_wrong_credentials_leaves_the_crawl_to_one_that_has_the_right(stack, site):
    stack.run("up", AWS_SECRET_ACCESS_KEY="a-wrong-secret")
    start = "start", site.page("/"), "--name", "passed-on", "--detach"
    stack.run(*start, **stack.own_servers())
    crawl = stack.client.crawl("passed-on")
    until(lambda: crawl.status().condition == "storage_failing", every=0.2)
    stack.spawn("worker", **stack.own_servers())
    assert stack.status_at_end("passed-on").counts["fetched"] == 1


def test_it_is_refused_while_an_older_worker_runs(stack, site):
    stack.run("up")
    ((known,),) = stack.sql("SELECT max(knows_schema) FROM worker")
    stack.sql("UPDATE worker SET knows_schema = '0011'")
    try:
        assert f"a release without {SETTING}" in stack.run("start", site.url(), status=1).stderr
    finally:
        stack.sql("UPDATE worker SET knows_schema = %s", [known])
