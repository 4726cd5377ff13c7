"""Each record of a real application gives one item, however often processes are killed."""

import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.faults.deployment import Deployment
from tests.support.crawling import kill_with_children, until
from tests.support.spiders import guide_spiders

RECORDS = 406
CATALOGUE = """
from crawlctl import Follow

def parse(page):
    for href in page.css("td.type-pk a::attr(href)").getall():
        yield Follow(href, callback=record)
    if more := page.xpath("//a[.='Next page']/@href").get():
        yield Follow(more)

def record(page):
    number, name = page.css("td.col-id::text, td.col-name::text").getall()
    yield {"id": int(number), "name": name}
"""


@pytest.fixture
def datasette(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT)")
        rows = ((number, f"Thé <{number}>") for number in range(RECORDS))
        database.executemany("INSERT INTO products VALUES (?, ?)", rows)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log = tmp_path / "datasette.log"
    command = [sys.executable, "-m", "datasette", tmp_path / "shop.db", "--port", str(port)]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as server:
        try:
            until(lambda: "Uvicorn running" in log.read_text())
            yield f"http://127.0.0.1:{port}/shop/products"
        finally:
            server.kill()


def test_one_item_for_each_record_across_kills(datasette, spider_file, tmp_path):
    with Deployment(tmp_path / "home") as stack:
        api = f"{datasette}.json?_shape=objects&_size=2"
        crawls = [
            stack.start(datasette, spider=spider_file(CATALOGUE), delay=0.01),
            stack.start(api, spider=spider_file(guide_spiders()["records.py"]), delay=0.01),
        ]

        def wait_for_more_items():
            before = stored()
            until(lambda: stored() > before + 40, every=0.05)
            assert all(crawl.status().state == "running" for crawl in crawls)

        def stored():
            return stack.sql("SELECT count(*) AS items FROM v_items")[0].items

        wait_for_more_items()
        stack.end_workers(signal.SIGKILL, *stack.worker_pids)
        stack.up()
        wait_for_more_items()
        kill_with_children(stack.info.postgres_pid)
        stack.up()

        for crawl in crawls:
            assert stack.status_at_end(crawl.name).items == RECORDS
            items = sorted((item["id"], item["name"]) for item in crawl.items())
            assert items == [(number, f"Thé <{number}>") for number in range(RECORDS)]
