"""A small shop, and spider files for it."""

import itertools
import json
import re
from pathlib import Path
from textwrap import dedent

import pytest

from tests.support.site import Reply

SHOP = """
from crawlctl import Follow

def parse(page):
    for href in page.css(".product a::attr(href)").getall():
        yield Follow(href, callback=product, data={"listed_on": page.url})
    if more := page.css("a[rel=next]::attr(href)").get():
        yield Follow(more, priority=10)

def product(page):
    yield {"name": page.css("h1::text").get(), "listed_on": page.data["listed_on"]}
"""


def guide_spiders():
    """The sources in the docs on spiders, by the file name in their first line."""
    docs = Path(__file__).parents[2] / "docs"
    guide = (docs / "guides" / "scrape.md").read_text() + (docs / "spiders.md").read_text()
    blocks = re.findall(r"```python\n(# (\S+)\n.*?)```", guide, re.DOTALL)
    return {name: source for source, name in blocks}


def serve_shop(site, lists=2, each=3, **reply):
    """/list/N leads to `each` products and the next list. Returns the first list's URL."""
    for number in range(lists):
        products = range(number * each, (number + 1) * each)
        body = "".join(f'<p class=product><a href="../p/{n}">see</a></p>' for n in products)
        if number + 1 < lists:
            body += f'<a rel=next href="{number + 1}">next</a>'
        site.route(f"/list/{number}", Reply(body=f"{body}<a href=/about>about</a>", **reply))
        for n in products:
            site.route(f"/p/{n}", Reply(body=f"<h1>Product {n}</h1><b>{n}.50</b>", **reply))
    site.page("/about")
    return site.url("/list/0")


def json_reply(value, **reply):
    return Reply(body=json.dumps(value), headers={"Content-Type": "application/json"}, **reply)


def names(crawl):
    return sorted(item["name"] for item in crawl.items())


def products(*numbers):
    return sorted(f"Product {number}" for number in numbers)


@pytest.fixture
def spider_file(tmp_path):
    """Writes a source to a new shop.py. Its first line is the first that is not empty."""
    folders = (tmp_path / f"spider-{number}" for number in itertools.count())

    def write(source):
        (folder := next(folders)).mkdir()
        (folder / "shop.py").write_text(dedent(source).lstrip("\n"))
        return folder / "shop.py"

    return write
