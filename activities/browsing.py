"""What a browser worker has that a plain one lacks."""

import asyncio

from crawlctl.activities.memo import ENTRY_BYTES, Memo
from crawlctl.rules.errors import VisitError
from crawlctl.rules.robots import Robots
from crawlctl.web.browser.pool import Browser
from crawlctl.web.http.client import Response

MAX_PAGES_IN_HAND = 32  # from before their request until they are rendered
MAX_FILE_BYTES_KEPT = 64_000_000
MAX_ROBOTS_KEPT = 200


class Browsing:
    def __init__(self, program: str) -> None:
        self.browser = Browser(program)
        self.places = asyncio.Semaphore(MAX_PAGES_IN_HAND)
        self.files: Memo[Response] = Memo(MAX_FILE_BYTES_KEPT)
        self.robots: Memo[Robots | VisitError] = Memo(MAX_ROBOTS_KEPT * ENTRY_BYTES)
