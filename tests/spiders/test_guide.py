"""The spiders and commands in docs/spiders.md, run as they are printed."""

import json
import re
import shlex
import subprocess
import sys

from tests.docs.reference import ROOT
from tests.support.spiders import guide_spiders, json_reply, serve_shop

GUIDE = (ROOT / "docs" / "spiders.md").read_text()
FROM_SCRAPY = re.findall(r"\| `([^`]+)` \|$", GUIDE.partition("## Coming from")[2], re.MULTILINE)


def test_every_spider_has_a_test():
    # records.py is run by test_datasette.py, and shop.py by tests/docs too.
    assert list(guide_spiders()) == ["shop.py", "articles.py", "records.py", "search.py"]
    assert GUIDE.count("```python") == 3


def test_the_commands_for_those_who_come_from_scrapy(stack, site, spider_file, monkeypatch):
    folder, seed = spider_file(guide_spiders()["shop.py"]).parent, serve_shop(site)
    monkeypatch.chdir(folder)

    for line in (line for line in FROM_SCRAPY if line.startswith("crawlctl ")):
        words = [{"URL": seed, "shop": "from-scrapy"}.get(word, word) for word in shlex.split(line)]
        stack.run(*words[1:], *["--delay", 0] * (words[1] == "start"))
    assert len((folder / "items.jsonl").read_text().splitlines()) == 6


def test_the_expressions_for_those_who_come_from_scrapy(stack, site, spider_file):
    expressions = [line for line in FROM_SCRAPY if "crawlctl " not in line]
    heading, joined, data, *follows, links = expressions
    spider = spider_file(f"""
        from crawlctl import Follow
        url = "/form"
        def parse(page):
            if page.depth == 0:
                return [{", ".join(follows)}, *{links}]
        def item(page):
            yield {{"name": {heading}, "n": {data}, "image": {joined}}}
    """)
    serve_shop(site)
    site.route("/a", site._routes["/p/0"][0])
    run = stack.crawl(site.page("/", ["/p/1", "/about"]), spider=spider)
    assert list(run.crawl.items()) == [
        {"_url": site.url("/a"), "name": "Product 0", "n": 1, "image": site.url("/b.png")}
    ]
    assert sorted(site.targets()) == ["/", "/a", "/form", "/form", "/p/1"]
    assert sorted(hit.body for hit in site.hits("/form")) == [b"q=tea", b'{"page":2}']


def test_an_api_of_100_pages_is_read_to_its_end_by_post(stack, site, spider_file):
    def answer(hit):
        number = json.loads(hit.body)["page"]
        return json_reply({"results": [{"n": number}], "page": number, "pages": 100})

    site.route("/api/search", answer)
    run = stack.crawl(site.page("/"), spider=spider_file(guide_spiders()["search.py"]))
    assert [item["n"] for item in run.crawl.items()] == list(range(1, 101))
    sent = [(hit.method, hit.header("content-type")) for hit in site.hits("/api/search")]
    assert sent == [("POST", "application/json")] * 100


def test_the_typed_spider_runs_and_mypy_finds_only_the_mistakes_added(stack, site, spider_file):
    source = guide_spiders()["articles.py"]
    site.page("/a", title="The A")
    run = stack.crawl(site.page("/", ["/a"], title="Home"), spider=spider_file(source))
    assert [item["title"] for item in run.crawl.items()] == ["Home", "The A"]

    mistakes = '    yield Follow(page.css("a::attr(href)").get())\n    page.htlm\n'
    path = spider_file(source + mistakes)
    mypy = [sys.executable, "-m", "mypy", "--cache-dir", ROOT / ".mypy_cache", path]
    found = subprocess.run(mypy, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r"error: .*\[(.*)\]", found) == ["arg-type", "attr-defined"], found
