"""The ceiling: crawlctl's HTTP client alone, on one core, given a file of URLs."""

import asyncio
import sys
from pathlib import Path

import uvloop

from bench.peers import CONNECTIONS
from crawlctl.web.http.client import HttpClient, Request


async def at_once() -> None:
    """The slot of a crawl with no delay."""


async def fetch_all(listing: Path) -> None:
    urls = iter(listing.read_text().split())

    async def fetch_in_turn(client: HttpClient) -> None:
        for url in urls:
            request = Request(url, [], timeout=20, max_bytes=10_000_000, allow_private=True)
            await client.fetch(request, at_once)

    async with HttpClient() as client:
        await asyncio.gather(*(fetch_in_turn(client) for _ in range(CONNECTIONS)))


if __name__ == "__main__":
    uvloop.run(fetch_all(Path(sys.argv[1])))
