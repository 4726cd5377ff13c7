"""What the pages in a browser worker share: Chromium, and the files that they have in common."""

import asyncio

from crawlctl.engine.browser.cache import ENTRY_BYTES, SharedCache
from crawlctl.engine.politeness.robots import RobotsFile
from crawlctl.rules.errors import VisitError
from crawlctl.web.browser.pool import Browser
from crawlctl.web.http.client import Response

MAX_PAGES_AT_ONCE = 32  # counted from before their request until they are rendered
MAX_FILE_BYTES_KEPT = 64_000_000
MAX_ROBOTS_KEPT = 200


class SharedBrowser:
    def __init__(self, program: str) -> None:
        self.chromium = Browser(program)
        self.page_limit = asyncio.Semaphore(MAX_PAGES_AT_ONCE)
        self.files = SharedCache[Response](MAX_FILE_BYTES_KEPT)
        self.robots = SharedCache[RobotsFile | VisitError](MAX_ROBOTS_KEPT * ENTRY_BYTES)
