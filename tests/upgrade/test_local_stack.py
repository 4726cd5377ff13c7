"""A past release fills a local stack, which is then upgraded as docs/deployment.md says."""

import sys
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest

from tests.support.browsing import WHY_NO_BROWSER, are_gone, serve_app
from tests.support.crawling import Stack, supervisor_of, until
from tests.support.site import Site
from tests.upgrade.comparing import breaks
from tests.upgrade.outputs import read_outputs
from tests.upgrade.releases import require_browser
from tests.upgrade.sites import HeldSite, serve_every_outcome, serve_unchanging

pytestmark = pytest.mark.timeout(600)  # the first test waits for the whole upgrade

BUDGET = 30
DELAY = 0.1
ASKED_ABOUT = {
    "finished": {
        "explain": ["/article", "/moved", "/private", "/broken", "/excluded", "/never-linked"],
        "show": ["/moved", "/latin"],
    },
    "rendered": {"explain": ["/b"], "show": ["/"]},
}


@pytest.fixture(scope="module")
def upgraded(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    with ExitStack() as exits:
        sites = {name: Site() for name in ("finished", "rendered", "scheduled")}
        sites |= {name: HeldSite() for name in ("paused", "running")}
        for site in sites.values():
            exits.enter_context(site)
        stack = exits.enter_context(Stack(folder / "home", workers=1, python=release.python))

        ended = make_ended_crawls(stack, sites)
        before = {name: outputs(stack, sites, name, folder / "before") for name in ended}
        make_paused_crawl(stack, sites["paused"])
        make_schedule(stack, sites["scheduled"])
        hold_a_crawl(stack, "running", sites["running"])
        old_workers = workers_of(stack)

        stack.python = sys.executable
        stack.run("migrate")
        down = stack.spawn("down")
        until(lambda: stack.worker_logs().count("Stopping once") == len(old_workers))
        sites["running"].go_on()
        assert down.wait() == 0
        requests_before = {name: len(site.log) for name, site in sites.items()}
        left = {name: stack.json("status", name) for name in ("paused", "running")}
        for name in left:
            sites[name].heal()
        stack.up()
        yield SimpleNamespace(
            stack=stack,
            sites=sites,
            before=before,
            left=left,
            requests_before=requests_before,
            old_workers=old_workers,
        )


def make_ended_crawls(stack, sites):
    """Returns their names."""
    stack.run(
        *("start", serve_every_outcome(sites["finished"]), "--name", "finished", "--delay", 0),
        *("--sitemaps", "--exclude", "/excluded", "--max-attempts", 2, "--extract", "heading=h1"),
        *("--header", "X-Key: s3cret"),
    )
    if WHY_NO_BROWSER:
        return ["finished"]
    site = sites["rendered"]
    serve_app(site, {"/": ["/a"], "/a": ["/b", "/gone"], "/b": []})
    stack.run("start", site.url(), "--name", "rendered", "--delay", 0, "--render", "auto")
    return ["finished", "rendered"]


def hold_a_crawl(stack, name, site):
    stack.run(
        *("start", site.url(), "--name", name, "--detach", "--delay", DELAY),
        *("--max-pages", BUDGET, "--timeout", "10m", "--max-attempts", 100),
    )
    until(site.is_holding)


def make_paused_crawl(stack, site):
    hold_a_crawl(stack, "paused", site)
    pause = stack.spawn("pause", "paused")
    until(lambda: stack.sql("SELECT 1 FROM v_crawls WHERE state = 'paused'"))
    site.go_on()
    assert pause.wait() == 0


def make_schedule(stack, site):
    stack.run("start", serve_unchanging(site), "--name", "scheduled", "--delay", 0)
    stack.run("schedule", "create", "scheduled", "--every", "5s")


def outputs(stack, sites, name, folder):
    urls = {key: list(map(sites[name].url, paths)) for key, paths in ASKED_ABOUT[name].items()}
    return read_outputs(stack, name, folder / name, **urls)


def workers_of(stack):
    return list(map(psutil.Process, stack.info.worker_pids + stack.info.browser_worker_pids))


def test_the_workers_are_replaced(upgraded, release):
    old, new = upgraded.old_workers, workers_of(upgraded.stack)
    assert are_gone(old)
    assert [worker.cmdline()[0] for worker in new] == [sys.executable] * len(old)
    assert psutil.Process(supervisor_of(upgraded.stack).pid).cmdline()[0] == sys.executable


@pytest.mark.parametrize(("name", "fetched"), [("finished", 8), ("rendered", 3)])
def test_an_ended_crawl_reads_the_same(upgraded, tmp_path, name, fetched):
    if name == "rendered":
        require_browser()
    before = upgraded.before[name]
    assert before["status"][0]["counts"]["fetched"] == fetched
    if name == "rendered":  # a correction: pages that share only their shell are no duplicates
        before["report"][0]["duplicate_pages"] = 0
    assert breaks(before, outputs(upgraded.stack, upgraded.sites, name, tmp_path)) == []


@pytest.mark.parametrize("name", ["running", "paused"])
def test_an_unfinished_crawl_keeps_its_budget_and_ends_whole(upgraded, name):
    stack, site, left = upgraded.stack, upgraded.sites[name], upgraded.left[name]
    assert (left["state"], left["retrying"]) == (name, site.FAILING)
    assert left["pages"] < BUDGET - site.FAILING
    if name == "paused":
        assert len(site.log) == upgraded.requests_before[name]
        stack.run("resume", name, "--detach")

    status = stack.status_at_end(name)
    assert (status.stop_reason, status.counts["fetched"]) == ("max_pages", BUDGET)
    assert len(set(site.targets())) == site.successes.total() == BUDGET

    stack.run("resume", name, "--max-pages", "none", "--detach")
    status = stack.status_at_end(name)
    assert (status.stop_reason, status.dead_letters) == ("exhausted", 0)
    assert site.successes == Counter(["/", *site.PAGES])
    attempts = {page.url: page.attempts for page in stack.client.crawl(name).pages()}
    assert attempts == Counter(map(site.url, site.targets()))
    assert min(site.gaps()) >= 0.9 * DELAY


def test_the_schedule_fires_and_builds_on_the_old_crawl(upgraded):
    def new_runs():
        return upgraded.stack.sql(
            "SELECT crawl FROM v_crawls WHERE crawl LIKE 'scheduled-%' AND state = 'finished' "
            "AND created_at > pg_postmaster_start_time()"
        )

    (page,) = upgraded.stack.client.crawl(until(new_runs)[0].crawl).pages()
    assert (page.outcome, page.reason) == ("fetched", "not_modified")
    assert upgraded.stack.json("schedule", "pause", "scheduled")["every"] == 5
