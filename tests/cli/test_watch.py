"""`status --watch` on real crawls."""

import itertools
import os
import pty
import subprocess
import sys
import termios

import pyte

from crawlctl.store.database import Database
from crawlctl.store.queries import progress
from tests.support.crawling import until
from tests.support.site import Reply, html

END_OF_FRAME = b"\x1b[J"


def shown_by(frame, columns, rows):
    """The rows of a terminal that had text on it before. No line may wrap or scroll."""
    screen = pyte.Screen(columns, rows)
    pyte.ByteStream(screen).feed(b"#" * (columns * rows) + frame)
    assert screen.cursor.y == frame.count(b"\n") and "#" not in "".join(screen.display)
    return "\n".join(screen.display)


def test_on_a_terminal_it_follows_the_window_and_ends_with_the_summary(stack, site):
    site.robots("")
    numbers = itertools.count()
    site.fallback(lambda hit: Reply(body=html([f"/{'x' * 90}/{next(numbers)}-end.html"])))
    crawl = stack.start(site.url("/"), delay=0.1, max_depth=10_000, max_time=3600)
    until(lambda: crawl.status().pages > 3)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, 80))
    command = [sys.executable, "-m", "crawlctl", "status", crawl.name, "--watch"]
    environment = stack.environment | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    watch = subprocess.Popen(command, env=environment, stdout=theirs)
    os.close(theirs)

    def next_frame():
        frame = b""
        while not frame.endswith(END_OF_FRAME):
            frame += os.read(ours, 1)
        return frame

    try:
        first = shown_by(next_frame(), 80, 24)
        assert "pages/" in first and "\n0.0 pages/s" not in first
        assert "  200  127.0.0.1" in first and "-end.html" in first
        termios.tcsetwinsize(ours, (15, 40))
        while b"Workers" in (frame := next_frame()):  # drawn before the resize
            pass
        assert "pages/" in shown_by(frame, 40, 15)
        crawl.cancel()
        while b"cancelled" not in (frame := next_frame()):
            pass
        assert "what became of any URL" in shown_by(frame, 40, 60)
        assert watch.wait() == 0
    finally:
        watch.kill()
        os.close(ours)


def test_in_a_pipe_it_keeps_to_columns_with_no_escape_codes(stack, site):
    crawl = stack.start(site.page("/"), delay=600)
    watch = stack.spawn("status", crawl.name, "--watch", COLUMNS="40")
    text = watch.stdout.readline()
    crawl.cancel()
    text += watch.stdout.read()
    assert "running" in text and "pages/s" in text and "Next:" in text
    assert "\x1b" not in text and max(map(len, text.splitlines())) <= 40


async def test_the_last_urls_are_those_requested_with_the_latest_first(stack, site):
    site.robots("User-agent: *\nDisallow: /private")
    site.page("/", ["/a"])
    site.page("/a", ["/gone", "/private", "/print/1"])
    name = stack.crawl(site.url("/"), exclude=["/print/*"]).name
    (crawl,) = stack.sql("SELECT id FROM crawl WHERE name = %s", [name])
    database = Database(stack.info.database_url)
    try:
        urls = await progress.last_requested(database, crawl.id, 2)
    finally:
        await database.close()
    assert [(url.url, url.status) for url in urls] == [
        (site.url("/gone"), 404),
        (site.url("/a"), 200),
    ]
