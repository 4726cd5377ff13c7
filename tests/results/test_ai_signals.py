"""What sites say of AI use, from the crawl to the verdict on each page."""

import asyncio
import json
import threading

import pytest

from crawlctl.results.ai_use import SignalLoader
from crawlctl.rules.outcomes import Outcome
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls, pages
from tests.support.crawling import Stack, kill, kill_with_children, supervisor_of, until
from tests.support.site import Reply, html, redirect

TDMREP = "/.well-known/tdmrep.json"
NO_TRAINING = "User-agent: *\nContent-Signal: ai-train=no\nContent-Signal: /open ai-train=yes\n"


def verdicts(stack, name, use="ai-train"):
    """By the path of each fetched page, and then the caveats in one text."""

    async def run():
        database, found = Database(stack.info.database_url), {}
        try:
            crawl = await crawls.by_name(database, name)
            async with pages.snapshot(database) as connection:
                loader = SignalLoader(connection, crawl)
                async for rows in pages.every(connection, crawl.id, list(Outcome)):
                    sites = await loader.load(rows)
                    heads = await pages.heads_of(connection, [row.id for row in rows])
                    for row in rows:
                        headers = heads[row.id]["response"] if row.id in heads else []
                        ai_use = sites.ai_use_by_headers(row.url, headers)
                        if row.outcome == Outcome.FETCHED and not row.url.endswith(".json"):
                            found[row.url[row.url.index("/", 8) :]] = ai_use[use]
            return found, "\n".join(loader.caveats(use))
        finally:
            await database.close()

    return asyncio.run(run())


def as_json(value):
    return Reply(body=json.dumps(value), headers={"Content-Type": "application/json"})


def test_signals_stay_with_the_crawl_and_cost_no_request(stack, site, make_site):
    other = make_site("127.0.0.2")
    site.robots(NO_TRAINING)
    site.page("/", ["/open", "/" + "x" * 9000, f"http://{'x' * 9000}.localhost/"])
    site.page("/open")
    run = stack.crawl(site.url("/"), other.page("/silent"))
    stack.sql("DELETE FROM robots")
    expected = {"/": False, "/open": True, "/silent": None}
    assert verdicts(stack, run.name)[0] == expected
    assert verdicts(stack, run.name, "search") == (dict.fromkeys(expected), "")
    assert sorted(hit.target for hit in site.log) == ["/", "/open", "/robots.txt"]


def test_a_recrawl_records_its_own_signals_for_pages_that_did_not_change(stack, site):
    tagged = Reply(body=html(), headers={"ETag": '"1"', "X-Robots-Tag": "noindex"})
    site.route("/", tagged, Reply(304))
    first = stack.crawl(site.url("/"))
    site.robots(NO_TRAINING)
    stack.sql("DELETE FROM robots")
    names = [first.name]
    for _ in range(2):  # the second takes robots.txt from the cache
        again = stack.client.recrawl(first.name)
        again.wait()
        names.append(again.name)
    assert site.count("/robots.txt") == 2
    assert [verdicts(stack, name)[0]["/"] for name in names] == [None, False, False]
    assert verdicts(stack, names[-1], "search")[0] == {"/": False}


def test_a_page_is_never_committed_without_them(tmp_path, site):
    site.robots(NO_TRAINING)
    never = threading.Event()
    seeds = site.page("/hangs", wait=never), site.page("/quick")
    with Stack(tmp_path / "home", workers=1) as stack:
        name = stack.start(*seeds).name
        until(lambda: stack.sql("SELECT 1 FROM page"))
        (worker,) = stack.info.worker_pids
        kill(supervisor_of(stack).pid)
        kill_with_children(worker)
        never.set()
        assert verdicts(stack, name)[0] == {"/quick": False}


def test_tdmrep_json_counts_once_it_is_added_and_yields_to_a_header(stack, site):
    site.page("/", ["/free"])
    site.page("/free", headers={"TDM-Reservation": "0"})
    site.route(TDMREP, redirect("/rights.json"))
    site.route("/rights.json", as_json([{"location": "/", "tdm-reservation": 1}]))
    name = stack.crawl(site.url("/")).name
    found, caveats = verdicts(stack, name)
    assert found == {"/": None, "/free": True}
    assert f"`crawlctl add {name} {site.url(TDMREP)}`" in caveats
    stack.run("add", name, site.url(TDMREP))
    assert verdicts(stack, name) == ({"/": False, "/free": True}, "")
    assert verdicts(stack, name, "search")[0] == {"/": None, "/free": None}


@pytest.mark.parametrize(
    ("reply", "caveat"),
    [(Reply(404), ""), (Reply(403), "it was not fetched"), (Reply(body="<p>Hi"), "it is not JSON")],
)
def test_a_tdmrep_json_that_gives_no_rules(stack, site, reply, caveat):
    run = stack.crawl(site.page("/"), site.route(TDMREP, reply))
    said = verdicts(stack, run.name)[1]
    assert caveat in said if caveat else not said


@pytest.mark.parametrize(
    ("options", "caveat"),
    [({"ignore_robots": True}, "--ignore-robots"), ({"keep": "metadata"}, "--keep metadata")],
)
def test_a_crawl_that_cannot_know_says_so(stack, site, options, caveat):
    assert caveat in verdicts(stack, stack.crawl(site.page("/"), **options).name, "search")[1]


def test_a_crawl_of_an_earlier_release_says_so(stack, site):
    name = stack.crawl(site.page("/")).name
    stack.sql("UPDATE lane SET ai_signals = NULL WHERE origin = %s", [site.origin])
    assert f"`crawlctl recrawl {name}`" in verdicts(stack, name, "search")[1]
