import asyncio

import uvloop


def pytest_asyncio_loop_factories(config, item):
    """The transport stands on asyncio's public API, so it must work on either loop."""
    if item.path.name == "test_browser.py":
        return {"asyncio": asyncio.new_event_loop}
    return {"asyncio": asyncio.new_event_loop, "uvloop": uvloop.new_event_loop}
