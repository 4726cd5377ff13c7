import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from temporalio.service import ServiceClient

import crawlctl
from crawlctl.client import status
from tests.support.relay import Relay
from tests.support.site import Reply, html


async def test_a_crawl_is_controlled_from_start_to_delete(stack, site):
    go = threading.Event()
    site.page("/", ["/a", "/b"], wait=go)
    site.fallback(Reply(body=html()))
    async with crawlctl.connect(home=stack.home) as client:
        options = crawlctl.CrawlOptions(delay=0, max_pages=2)
        crawl = await client.start(site.url("/"), name="controlled", options=options)
        with pytest.raises(crawlctl.NameInUse):
            await client.start(site.url("/"), name="controlled")
        assert await crawl.pause()
        assert (await crawl.wait()).state == "paused"
        go.set()
        await crawl.resume()
        assert (await crawl.wait()).stop_reason == "max_pages"
        assert not await crawl.cancel()

        again = await client.recrawl("controlled", name="controlled-again", max_pages=None)
        assert (await again.wait()).counts["fetched"] == 3
        assert {page.url async for page in again.pages()} == set(map(site.url, ["/", "/a", "/b"]))
        await crawl.delete()
        with pytest.raises(crawlctl.CrawlNotFound):
            await client.recrawl("controlled")


async def test_the_blocking_form_works_inside_a_running_event_loop(stack, site):
    site.page("/", title="Notebook")
    assert asyncio.get_running_loop()
    with crawlctl.connect_blocking(home=stack.home) as client:
        crawl = client.start(site.url("/"), delay=0)
        assert [page.title for page in crawl.pages(follow=True)] == ["Notebook"]


def test_the_blocking_form_has_every_method():
    def public(kind):
        return {name for name in vars(kind) if not name.startswith("_")}

    assert public(crawlctl.BlockingClient) == public(crawlctl.Client)
    assert public(crawlctl.BlockingCrawl) == public(crawlctl.Crawl)


def test_a_cursor_outlasts_its_client_and_misses_no_page_of_two_workers(stack, make_site):
    go = threading.Event()
    sites = [make_site() for _ in range(4)]
    paths = [f"/{number}" for number in range(100)]
    for site in sites:
        site.fallback(Reply(body=html(), delay=0.02))
        site.page("/", [*paths, "/last"])
        site.page("/last", wait=go)
    name = stack.start(*(site.url("/") for site in sites), per_origin=4).name

    seen, cursor = [], None
    for share in (1, 100, 100, 100, None):
        with crawlctl.connect_blocking(home=stack.home) as client:
            if share is None:
                go.set()
            pages = client.crawl(name).pages(after=cursor, follow=True)
            for count, page in enumerate(pages, start=1):
                seen.append(page.url)
                cursor = page.cursor
                if count == share:
                    break
    assert sorted(seen) == sorted(s.url(path) for s in sites for path in ["/", "/last", *paths])


def test_a_page_gives_its_body_and_its_main_content(stack, site):
    body = "<nav><a href=/gone>Menu</a><a href=/png>x</a></nav><main><h1>Caf\xe9</h1></main>"
    latin = {"Content-Type": "text/html; charset=latin1"}
    site.route("/", Reply(body=body.encode("latin-1"), headers=latin))
    site.route("/png", Reply(body=b"\x89PNG", headers={"Content-Type": "image/png"}))
    crawl = stack.crawl(site.url("/")).crawl
    assert crawl.body(site.url("/")) == body.encode("latin-1")
    assert (crawl.content("/"), crawl.content("/", "text")) == ("# Café", "Café")
    assert (crawl.body("/png"), crawl.content("/png")) == (b"\x89PNG", None)
    assert (crawl.body("/gone"), crawl.content("/gone")) == (None, None)
    with pytest.raises(crawlctl.UsageError, match="is not in"):
        crawl.body("/never")
    with pytest.raises(crawlctl.UsageError, match="choose from text, markdown, html"):
        crawl.content("/", "pdf")
    with pytest.raises(crawlctl.UsageError, match="kept no bodies"):
        stack.crawl(site.url("/"), keep="metadata").crawl.content("/")


async def test_many_first_calls_at_once_share_four_connections(stack, site):
    name = (await asyncio.to_thread(stack.crawl, site.url("/"))).name
    with Relay(stack.info.database_url) as link:
        async with crawlctl.connect(link.url) as client:
            crawls = await asyncio.gather(*(client.crawl(name) for _ in range(250)))
        assert {crawl.name for crawl in crawls} == {name}
        assert link.connections <= 4


def test_threads_of_a_blocking_client_share_four_connections(stack):
    with (
        Relay(stack.info.database_url, latency=0.005) as link,
        crawlctl.connect_blocking(link.url) as client,
        ThreadPoolExecutor(20) as threads,
    ):
        assert len(set(threads.map(lambda _: client.task_queue(), range(20)))) == 1
        assert link.connections <= 4


@pytest.mark.parametrize("is_local", [True, False])
async def test_many_calls_at_once_share_one_connection_to_temporal(
    stack, site, monkeypatch, is_local
):
    name = stack.start(site.page("/", wait=threading.Event())).name
    for variable, value in stack.own_servers().items():
        monkeypatch.setenv(variable, value)
    calls, connect = [], ServiceClient.connect

    async def connect_when_all_want_to(config):
        calls.append(config)
        while sight.call_count < 20:
            await asyncio.sleep(0.01)
        return await connect(config)

    monkeypatch.setattr(status, "_sight", sight := mock.Mock(wraps=status._sight))
    monkeypatch.setattr(status, "TEMPORAL_SECONDS", 60)
    monkeypatch.setattr(ServiceClient, "connect", connect_when_all_want_to)
    async with crawlctl.connect(home=stack.home if is_local else None) as client:
        crawl = await client.crawl(name)
        await asyncio.gather(*(crawl.status() for _ in range(20)))
    assert len(calls) == 1


async def test_a_crawl_that_ends_while_its_status_is_read_is_finished(stack, site, monkeypatch):
    go = threading.Event()
    name, sight = stack.start(site.page("/", wait=go)).name, status._sight

    async def sight_after_the_end(*arguments):
        go.set()
        while getattr(seen := await sight(*arguments), "is_running", True):
            await asyncio.sleep(0.02)
        return seen

    monkeypatch.setattr(status, "_sight", sight_after_the_end)
    async with crawlctl.connect(home=stack.home) as client:
        read = await (await client.crawl(name)).status()
    assert (read.state, read.condition) == ("finished", "finished")


async def test_calls_that_wait_behind_a_failed_connection_share_its_error(stack):
    with Relay(stack.info.database_url + "_absent") as link:
        async with crawlctl.connect(link.url) as client:
            calls = (client.crawls() for _ in range(50))
            errors = await asyncio.gather(*calls, return_exceptions=True)
            assert all(isinstance(error, crawlctl.ServerUnreachable) for error in errors)
            assert link.connections == 1
            with pytest.raises(crawlctl.ServerUnreachable):
                await client.crawls()
            assert link.connections == 2


async def test_resumes_at_the_same_time_all_hold(stack, site):
    name = (await asyncio.to_thread(stack.crawl, site.url("/"))).name
    globs = [f"*/part-{number}/*" for number in range(4)]
    async with crawlctl.connect(home=stack.home) as client:
        crawl = await client.crawl(name)
        await asyncio.gather(*(crawl.resume(exclude=[glob]) for glob in globs))
        assert sorted((await crawl.wait()).options["exclude"]) == globs
