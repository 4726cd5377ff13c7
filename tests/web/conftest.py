import asyncio

import pytest_asyncio
import uvloop

from crawlctl.web.browser.chromium import find_chromium
from crawlctl.web.browser.pool import Browser

ON_ASYNCIO_ONLY = (
    "test_chromium_opens_and_refuses_the_same",
    "test_its_alert_is_heard_even_if_the_request_meets_a_reset",  # uvloop reads before it writes
)


def pytest_asyncio_loop_factories(config, item):
    """The transport stands on asyncio's public API, so it must work on either loop."""
    if item.path.name.startswith("test_browser") or item.name in ON_ASYNCIO_ONLY:
        return {"asyncio": asyncio.new_event_loop}
    if item.name == "test_a_bad_certificate_is_laid_to_the_one_that_showed_it":
        return {"uvloop": uvloop.new_event_loop}  # asyncio 3.11 mishandles a failed TLS in TLS
    return {"asyncio": asyncio.new_event_loop, "uvloop": uvloop.new_event_loop}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    browser = Browser(await find_chromium())
    yield browser
    await browser.close()
