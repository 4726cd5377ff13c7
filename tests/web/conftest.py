import asyncio

import uvloop

ON_ASYNCIO_ONLY = (
    "test_chromium_opens_and_refuses_the_same",
    "test_its_alert_is_heard_even_if_the_request_meets_a_reset",  # uvloop reads before it writes
)


def pytest_asyncio_loop_factories(config, item):
    """The transport stands on asyncio's public API, so it must work on either loop."""
    if item.path.name == "test_browser.py" or item.name in ON_ASYNCIO_ONLY:
        return {"asyncio": asyncio.new_event_loop}
    if item.name == "test_a_bad_certificate_is_laid_to_the_one_that_showed_it":
        return {"uvloop": uvloop.new_event_loop}  # asyncio 3.11 mishandles a failed TLS in TLS
    return {"asyncio": asyncio.new_event_loop, "uvloop": uvloop.new_event_loop}
