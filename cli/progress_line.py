"""Progress on standard error: one live line on a terminal, plain lines in a pipe."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crawlctl.cli.output import inert, say

if TYPE_CHECKING:
    from crawlctl.client.client import Client

QUIET_START = 1.0
REDRAW_EVERY = 0.2
PLAIN_LINE_EVERY = 5.0
MANY_SEEDS = 20_000


class ProgressLine:
    def __init__(self, *, is_shown: bool = True, starts_quiet: bool = False) -> None:
        """A pipe gets nothing in the first second, and with `starts_quiet` nor does a terminal."""
        self.is_shown = is_shown
        self._is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._next_at = time.monotonic() + (QUIET_START if starts_quiet or not self._is_live else 0)

    def draw(self, line: str) -> None:
        """Does nothing if the last one is too recent."""
        now = time.monotonic()
        if not self.is_shown or now < self._next_at:
            return
        self._next_at = now + (REDRAW_EVERY if self._is_live else PLAIN_LINE_EVERY)
        if self._is_live:
            line = inert(line)[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
        else:
            say(line)

    def say(self, sentence: str) -> None:
        self.clear()
        say(sentence)

    def clear(self) -> None:
        if self._is_live and self.is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


class CountLine(ProgressLine):
    """A count of work done, which is often over before it is worth showing."""

    def __init__(self, unit: str, *, is_shown: bool = True) -> None:
        super().__init__(is_shown=is_shown, starts_quiet=True)
        self._unit = unit

    def update(self, passed: int, total: int | None) -> None:
        if total is None:
            self.draw(f"{passed:,} {self._unit}")
        else:
            self.draw(f"{passed:,} of {total:,} {self._unit} ({passed / max(total, 1):.0%})")


@contextmanager
def counting_seeds(client: "Client") -> Iterator[None]:
    """Show how many the client has stored. A short list is stored before anything is shown."""
    servers, line = client._servers, CountLine("seeds stored")
    is_drawn = False

    def update(stored: int, total: int | None) -> None:
        nonlocal is_drawn
        if max(stored, total or 0) >= MANY_SEEDS:
            is_drawn = True
            line.update(stored, total)

    servers.on_seeds = update
    servers.say = lambda sentence: (line.say if is_drawn else say)(sentence)
    try:
        yield
    finally:
        servers.say = say
        if is_drawn:
            line.clear()
