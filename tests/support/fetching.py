"""Fixtures that fetch through the real HTTP client."""

import pytest

from crawlctl.rules.errors import VisitError
from crawlctl.web.http.client import HttpClient, Request


async def at_once():
    """A slot that is always free."""


@pytest.fixture
async def get():
    async with HttpClient() as client:

        async def get(url, slot=at_once, **options):
            usual = {"headers": [], "timeout": 20, "max_bytes": 1_000_000, "allow_private": True}
            return await client.fetch(Request(url, **usual | options), slot)

        yield get


async def failure_of(fetch):
    with pytest.raises(VisitError) as caught:
        await fetch
    return caught.value
