"""A mistake in a spider is refused at the start, or costs one page."""

import json

import pytest

from crawlctl import CrawlctlError, UsageError
from tests.support.crawling import Stack, full_status, until
from tests.support.site import Reply
from tests.support.spiders import SHOP, names, products, serve_shop


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = 1\ndef parse(page)\n    pass", "shop.py, line 2: SyntaxError: expected ':'"),
        (
            "import os\nimport no_such\n",
            "shop.py, line 2: ModuleNotFoundError: No module named 'no_such'. Install",
        ),
        ("def prase(page): pass", "shop.py: It has no function parse(page)"),
        ("def parse(self, response): pass", "parse must take one argument"),
        ("async def parse(page): yield {}", "parse is async"),
        ("raise SystemExit(3)", "shop.py, line 1: SystemExit: 3"),
        ("import os; os._exit(0)", "shop.py: It exited or crashed"),
        ("#" * 999 + "\n" * 1_000_000, "is over 1,000,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_spider_that_cannot_run_is_refused(stack, site, spider_file, source, words):
    with pytest.raises(UsageError) as error:
        stack.start(site.url(), spider=spider_file(source), name="refused")
    assert words in str(error.value)
    assert not stack.sql("SELECT FROM crawl WHERE name = 'refused'")


def test_a_file_beside_it_cannot_be_imported_since_workers_lack_it(
    stack, site, spider_file, monkeypatch
):
    spider = spider_file("import beside\ndef parse(page): pass")
    spider.with_name("beside.py").touch()
    monkeypatch.chdir(spider.parent)
    error = stack.run("start", site.url(), "--spider", "shop.py", status=2).stderr
    assert "line 1" in error and "only this one file goes to the workers" in error


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_beside_its_config_runs(stack, site, tmp_path, encoding):
    (tmp_path / "s.py").write_bytes("def parse(page):\r\n\tyield {'name': 'Café'}".encode(encoding))
    (tmp_path / "c.toml").write_text('spider = "s.py"\ndelay = 0')
    name = stack.json("start", site.page("/"), "--config", tmp_path / "c.toml")["name"]
    assert names(stack.client.crawl(name)) == ["Café"]


def test_a_callback_that_fails_costs_only_its_page(stack, site, spider_file):
    spider = spider_file("""
        import ctypes, os, sys
        def parse(page):
            yield {"name": page.url.rpartition("/")[2]}
            yield from page.links()
            print("at", page.url, "\\x1b[31m")
            if "raise" in page.url: helper()
            if "quit" in page.url: sys.exit(1)
            if "die" in page.url: os._exit(1)
            if "crash" in page.url: ctypes.string_at(0)
            if "eat" in page.url: [bytearray(10**7) for _ in range(1000)]
        def helper():
            return {}["price"]
    """)
    causes = {
        "/raise": "shop.py, line 12: KeyError: 'price'.",
        "/quit": "shop.py, line 7: SystemExit: 1.",
        "/die": "shop.py: It exited or crashed.",
        "/crash": "shop.py, line 9: It exited or crashed.",
        "/eat": "shop.py, line 10: MemoryError: It needed over 500 MB of memory.",
    }
    for path in (*causes, "/good"):
        site.route(path, Reply(body=f"<p>Only in {site.url(path)}"))
    run = stack.crawl(site.page("/", [*causes, "/good"]), spider=spider)
    assert names(run.crawl) == ["", "good"]
    assert {path: run[path].detail for path in causes} == causes
    assert (run.status.state, run.status.dead_letters) == ("finished", 5)
    assert run.status.diagnosis == "Finished, but the spider failed on 5 pages."
    assert all(run.crawl.body(path).endswith(path.encode()) for path in causes)
    assert len(site.targets()) == 7

    frames = 'File "shop.py", line 6, in parse', 'return {}["price"]', "KeyError: 'price'"
    why, failed = stack.run("why", run.name, "/raise").stdout, stack.run("failed", run.name).stdout
    assert all(frame in why and frame in failed for frame in frames)
    assert "crawlctl/" not in why + failed
    assert f"at {site.url('/raise')} \\u001b[31m" in why
    assert f"The spider printed: at {site.url('/good')}" in stack.worker_logs()

    site.route("/raise", Reply(body="changed"))
    old = run["/raise"].sha256
    assert run.crawl.retry("/raise") == 1 and run.crawl.wait().dead_letters == 5
    assert not stack.sql("SELECT 1 FROM body WHERE sha256 = %s", [bytes.fromhex(old)])


def test_a_broken_callback_pauses_the_crawl_and_parse_mends_it(stack, site, spider_file):
    seed = serve_shop(site, lists=1, each=60)
    broken = spider_file(SHOP.replace('page.data["listed_on"]', 'page.data["typo"]'))
    done = stack.run("start", seed, "--spider", broken, "--delay", 0.03, "--name", "typo", status=4)
    assert "product() has failed on every page" in done.stderr and "KeyError: 'typo'" in done.stderr
    assert len(site.targets()) < 61
    status = stack.json("parse", "typo", "--spider", spider_file(SHOP))
    assert (status["state"], status["dead_letters"], status["items"]) == ("finished", 0, 60)
    assert names(stack.client.crawl("typo")) == products(*range(60))
    assert len(site.targets()) == 61


def test_failing_on_the_only_page_pauses_too_but_only_once(stack, site, spider_file):
    run = stack.crawl(site.page("/"), spider=spider_file("def parse(page): 1 / 0"))
    assert run.status.state == "paused" and "ZeroDivisionError" in run.status.diagnosis
    run.crawl.resume()
    assert run.crawl.wait().diagnosis == "Finished, but the spider failed on 1 page."


def test_it_has_no_credentials_and_cannot_harm_another_crawls_readings(stack, site, spider_file):
    vandal = spider_file("""
        import os, parsel
        def parse(page):
            parsel.Selector.css = None
            yield dict(os.environ)
    """)
    (environment,) = stack.crawl(site.page("/"), spider=vandal).crawl.items()
    assert "PATH" in environment and "postgresql:" not in json.dumps(environment)
    assert stack.crawl(serve_shop(site), spider=spider_file(SHOP)).status.items == 6


def test_only_a_worker_with_allow_code_runs_it(site, spider_file, tmp_path):
    mark = tmp_path / "ran"
    spider = spider_file(f"def parse(page): open({str(mark)!r}, 'w'); yield {{}}")
    with Stack(tmp_path / "home", workers=0) as stack:
        stack.spawn("worker", log=tmp_path / "log", **stack.own_servers())
        crawl = stack.start(site.page("/"), spider=spider)
        assert stack.crawl(site.page("/plain")).status.counts["fetched"] == 1
        status = full_status(crawl)
        assert (status.condition, status.workers) == ("no_code_worker", 0)
        assert "--allow-code" in status.diagnosis and not mark.exists() and not site.count("/")

        stack.spawn("worker", "--allow-code", log=tmp_path / "log", **stack.own_servers())
        assert until(lambda: crawl.status().items) == 1 and mark.exists()

        stack.sql("UPDATE worker SET runs_code = NULL, knows_schema = NULL")
        with pytest.raises(CrawlctlError, match="is of a release without --prefer"):
            stack.start(site.url(), prefer="/a")


def test_a_failed_post_is_told_from_the_other_requests_to_its_url(stack, site, spider_file):
    site.route("/", lambda hit: Reply(status=500 if hit.body == b"n=2" else 200))
    spider = spider_file("""
        from crawlctl import Follow
        def parse(page):
            yield from (Follow("/", method="POST", form={"n": n}) for n in (1, 2))
            yield Follow("/gone", data={"from": "é"})
    """)
    run = stack.crawl(site.url(), spider=spider, max_attempts=1)
    assert stack.run("failed", run.name).stdout.startswith(f"{site.url()} POST n=2\n")
    assert '{"from": "é"}' in stack.run("why", run.name, "/gone").stdout
    site.log.clear()
    assert run.crawl.retry("/") == 1 and run.crawl.wait()
    assert [hit.body for hit in site.hits("/")] == [b"n=2"]
