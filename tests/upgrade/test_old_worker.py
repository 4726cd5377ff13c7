"""A past release's workers stay alive while their files and packages are upgraded under them."""

import asyncio
import gzip
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from temporalio.client import Client
from temporalio.worker import Worker

from tests.support.browsing import WHY_NO_BROWSER, serve_app
from tests.support.crawling import Run, Stack, until
from tests.support.site import Reply, Site
from tests.support.user_workflow import UserWorkflow
from tests.upgrade.releases import require_browser
from tests.upgrade.sites import SharedSite, sitemap

pytestmark = pytest.mark.timeout(600)  # the first test waits for the whole upgrade

DELAY = 0.1
PER_ORIGIN = 2
PADDING = f"<!--{' ' * 3_100_000}-->"  # so large a body is read in a child process


@pytest.fixture(scope="module")
def upgraded(release, tmp_path_factory):
    with ExitStack() as exits:
        paced, unpaced = exits.enter_context(SharedSite(0)), exits.enter_context(SharedSite(0.1))
        home = tmp_path_factory.mktemp("upgrade") / "home"
        stack = exits.enter_context(Stack(home, workers=0, python=release.python))
        old_worker = start_worker(stack, "old")
        if not WHY_NO_BROWSER:
            start_worker(stack, "old-browser", "--browser")
        # The plain worker checks a selector and reads no page, so it has loaded only a part of the
        # code for --extract. The browser worker has loaded none of it.
        run_child_crawl(stack, exits.enter_context(Site()).url("/gone"), extract=["top=h1"])
        for name, site, delay in (("paced", paced, DELAY), ("unpaced", unpaced, 0)):
            stack.run(
                *("start", site.url("/1"), "--name", name, "--detach", "--timeout", "10m"),
                *("--delay", delay, "--per-origin", PER_ORIGIN, "--max-depth", 1000),
            )
            until(site.is_holding)

        release.upgrade_in_place()
        stack.python = sys.executable
        stack.run("migrate")
        yield SimpleNamespace(stack=stack, old_worker=old_worker, paced=paced, unpaced=unpaced)


def start_worker(stack, name, *flags):
    log = stack.home / "logs" / f"worker-{name}.log"
    worker = stack.spawn("worker", *flags, log=log, **stack.own_servers())
    until(lambda: "Working on" in log.read_text())
    return worker


def run_child_crawl(stack, url, **options):
    program = "import crawlctl; print(crawlctl.connect_blocking().task_queue(), end='')"
    queue = subprocess.check_output([stack.python, "-c", program], env=stack.environment, text=True)
    keywords = {"name": "child", "task_queue": queue, "delay": 0} | options

    async def run():
        temporal = await Client.connect(stack.info.temporal_address)
        async with Worker(temporal, task_queue="user", workflows=[UserWorkflow]):
            await temporal.execute_workflow(
                UserWorkflow.run, args=[[url], keywords], id="user", task_queue="user"
            )

    asyncio.run(run())


def crawl(upgraded, name, *arguments):
    """As on the user's own servers, so that the command starts no new worker for --render."""
    stack = upgraded.stack
    stack.run("start", *arguments, "--name", name, "--delay", 0, "--detach", **stack.own_servers())
    stack.status_at_end(name)
    assert stack.info.worker_pids == stack.info.browser_worker_pids == []
    return Run(stack.client.crawl(name))


def test_it_reads_large_pages(upgraded, site):
    markup = f"""<title>Large</title><meta name="robots" content="noindex">
        <link rel="canonical" href="/"><h1>Top</h1><img src="/logo.png">
        <a href="{site.page("/next")}" rel="help">On</a>"""
    site.route("/logo.png", Reply(body=b"\x89PNG", headers={"Content-Type": "image/png"}))
    seed = site.route("/", Reply(body=markup + PADDING))
    run = crawl(upgraded, "large", seed, "--assets", "--extract", "top=h1")
    assert run.outcomes() == dict.fromkeys(["/", "/next", "/logo.png"], "fetched")
    assert (run["/"].title, run["/"].fields) == ("Large", {"top": "Top"})
    assert (run["/"].canonical, run["/"].noindex) == (seed, True)
    links = "SELECT anchor_text, rel FROM v_links WHERE crawl = 'large' AND target LIKE '%/next'"
    assert upgraded.stack.sql(links) == [("On", "help")]
    assert run.crawl.body(seed) == (markup + PADDING).encode()
    assert len(site.targets()) == 3


def test_it_reads_sitemaps(upgraded, site):
    zipped = gzip.compress(sitemap([site.page("/listed")]).encode())
    site.route("/pages.xml.gz", Reply(body=zipped))
    site.route("/damaged.xml.gz", Reply(body=zipped[:10] + b"\xff" * 50))
    inner = (site.url(path) for path in ("/pages.xml.gz", "/damaged.xml.gz"))
    index = sitemap(inner).replace("urlset", "sitemapindex").replace("url>", "sitemap>")
    run = crawl(upgraded, "sitemaps", site.route("/sitemap.xml", Reply(body=index + PADDING)))
    assert (run["/listed"].outcome, run.status.pages) == ("fetched", 1)
    damaged = run["/damaged.xml.gz"]
    assert (damaged.reason, damaged.dead_letter) == ("bad_encoding", False)


def test_it_extracts_fields(upgraded, site):
    seed = site.route("/", Reply(body="<div>Two<p>lines</div>"))
    run = crawl(upgraded, "fields", seed, "--extract", "text=div")
    assert run["/"].fields == {"text": "Two lines"}


def test_it_renders(upgraded, site):
    require_browser()
    serve_app(site, {"/": []})
    run = crawl(upgraded, "rendered", site.url(), "--render", "auto", "--extract", "top=h1")
    assert (run["/"].title, run["/"].fields) == ("App /", {"top": "App /"})


def test_it_shares_running_crawls_politely_with_a_new_worker(upgraded):
    stack, old = upgraded.stack, upgraded.old_worker
    sites = {"paced": upgraded.paced, "unpaced": upgraded.unpaced}
    new = start_worker(stack, "new")
    try:
        for name, site in sites.items():
            site.go_on(old, new)
            until(lambda site=site: site.hand_overs() >= 3 and site.count("/10") == 2)
            site.stop_growing()
            status = stack.status_at_end(name)
            assert (status.stop_reason, status.dead_letters) == ("exhausted", 0)
            assert status.counts["fetched"] == len(site.expected)
            assert Counter(site.targets()) == site.expected
            assert site.most_at_once() <= PER_ORIGIN
    finally:
        new.terminate()
    assert min(upgraded.paced.gaps()) >= 0.9 * DELAY
    assert (old.poll(), new.wait()) == (None, 0)
