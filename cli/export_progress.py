"""An export's progress on standard error: one live line on a terminal, plain lines in a pipe."""

import os
import sys
import time
from pathlib import Path

from crawlctl.cli.output import say

QUIET_START = 1.0
REDRAW_EVERY = 0.2
PLAIN_LINE_EVERY = 5.0


class ExportProgress:
    def __init__(self, output: Path | None, unit: str = "URLs") -> None:
        self._unit = unit
        # The rows, or what the next program in a pipe makes of them, would share the terminal.
        self.is_shown = _ends_on_disk(output)
        self._is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._next_at = time.monotonic() + QUIET_START

    def update(self, passed: int, total: int) -> None:
        now = time.monotonic()
        if not self.is_shown or now < self._next_at:
            return
        self._next_at = now + (REDRAW_EVERY if self._is_live else PLAIN_LINE_EVERY)
        line = f"{passed:,} of {total:,} {self._unit} ({passed / max(total, 1):.0%})"
        if self._is_live:
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
        else:
            say(line)

    def say(self, sentence: str) -> None:
        self.clear()
        say(sentence)

    def clear(self) -> None:
        if self._is_live and self.is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _ends_on_disk(output: Path | None) -> bool:
    if output is None:
        return os.path.isfile(sys.stdout.fileno())
    return os.path.isfile(output) or os.path.isdir(output) or not os.path.exists(output)
