"""Telling the user of the pages that could not be read."""

from collections.abc import Callable

from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.rules.units import plural


class UnreadPages:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._urls: set[str] = set()

    def add(self, url: str, lacks: str, error: PageUnreadable) -> None:
        """`lacks` says what the page goes without, such as "its content is left out"."""
        self._urls.add(url)
        self._say(f"{url} could not be read ({error}); {lacks}.")

    def sum_up(self) -> None:
        if count := len(self._urls):
            self._say(
                f"{plural(count, 'page')} could not be read; "
                "`crawlctl show NAME URL --raw` prints a page as it is stored."
            )
