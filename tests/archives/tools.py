"""Reading archives, and replaying them with pywb in a Chromium that can reach nothing else."""

import shutil
import socket
import subprocess
from collections import namedtuple
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from subprocess import DEVNULL

import pytest
from warcio.archiveiterator import ArchiveIterator

from crawlctl.web.browser.chromium import find_chromium
from tests.support.crawling import until

WAYBACK = shutil.which("wayback")
needs_pywb = pytest.mark.skipif(not WAYBACK, reason="needs pywb's `wayback` on PATH")

Archived = namedtuple("Archived", "url status body is_cut request post")


def responses(path):
    with path.open("rb") as file:
        records = [
            (record, record.raw_stream.read())
            for record in ArchiveIterator(file, check_digests="raise")
        ]
    return [
        Archived(
            response.rec_headers["WARC-Target-URI"],
            int(response.http_headers.get_statuscode()),
            body,
            bool(response.rec_headers["WARC-Truncated"]),
            request.http_headers,
            post,
        )
        for (response, body), (request, post) in zip(records[1::2], records[2::2], strict=True)
    ]


def pywb(program, *arguments, folder):
    command = [Path(WAYBACK).resolve().with_name(program), *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@contextmanager
def replaying(folder, *archives):
    """Gives the origin of a server that has them as the collection `all`."""
    pywb("wb-manager", "init", "all", folder=folder)
    pywb("wb-manager", "add", "--unpack-wacz", "all", *archives, folder=folder)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]

    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    command = [WAYBACK, "-b", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, cwd=folder, stdout=DEVNULL, stderr=DEVNULL) as server:
        try:
            until(is_listening)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@asynccontextmanager
async def browsing(*origins):
    """A tab in which every host and port but these fails to resolve."""
    from playwright.async_api import async_playwright

    places = [origin.removeprefix("http://") for origin in origins]
    rules = ", ".join([*(f"MAP {place} {place}" for place in places), "MAP * ~NOTFOUND"])
    program = await find_chromium()
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=program, args=[f"--host-resolver-rules={rules}", "--no-proxy-server"]
        )
        try:
            yield await browser.new_page()
        finally:
            await browser.close()
