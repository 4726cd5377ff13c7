import asyncio
import threading

import pytest

from crawlctl.engine.politeness.robots import RobotsFile
from crawlctl.rules.errors import PolicyDenied
from crawlctl.rules.robots import Robots


async def test_other_tasks_run_while_a_large_file_is_parsed_and_asked(monkeypatch):
    loop = asyncio.get_running_loop()

    def only_once_the_loop_has_turned(method):
        def patched(*arguments):
            turned = threading.Event()
            loop.call_soon_threadsafe(turned.set)
            assert turned.wait(30), "the event loop is blocked"
            return method(*arguments)

        return patched

    for name in ("__init__", "denial"):
        monkeypatch.setattr(Robots, name, only_once_the_loop_has_turned(getattr(Robots, name)))
    rules = "".join(f"Disallow: /*a*{number}$\n" for number in range(5000))
    robots = await RobotsFile.parse(f"User-agent: *\n{rules}", "crawlctl")
    await robots.enforce("http://h/b4999")
    with pytest.raises(PolicyDenied, match=r"line 5001: Disallow: /\*a\*4999"):
        await robots.enforce("http://h/a4999")
