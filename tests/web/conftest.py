import asyncio

import uvloop


def pytest_asyncio_loop_factories(config, item):
    """The transport stands on asyncio's public API, so it must work on either loop."""
    if item.path.name == "test_browser.py":
        return {"asyncio": asyncio.new_event_loop}
    if item.name == "test_a_bad_certificate_is_laid_to_the_one_that_showed_it":
        return {"uvloop": uvloop.new_event_loop}  # asyncio 3.11 mishandles a failed TLS in TLS
    return {"asyncio": asyncio.new_event_loop, "uvloop": uvloop.new_event_loop}
