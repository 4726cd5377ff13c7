"""Where frames go: over one another on a terminal, one after another in a pipe."""

import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from crawlctl.cli.output import inert, show, show_bytes

UNLIMITED = sys.maxsize
_HOME, _ERASE_RIGHT, _ERASE_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"


class Size(NamedTuple):
    columns: int
    rows: int


class Screen:
    def __init__(self) -> None:
        self._is_live = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self._has_drawn = False

    def size(self) -> Size:
        """The room for a frame. Ask for each one, since the window may have been resized."""
        if not sys.stdout.isatty():
            return Size(_limit("COLUMNS"), UNLIMITED)
        # shutil's would trust a COLUMNS that was exported before the window shrank.
        window = os.get_terminal_size(sys.stdout.fileno())
        columns = min(window.columns or 80, _limit("COLUMNS"))
        rows = min(window.lines or 24, _limit("LINES"))
        # Erasing after a full line takes its last character. The last row is for the cursor.
        return Size(max(1, columns - 1), max(1, rows - 1) if self._is_live else UNLIMITED)

    def draw(self, lines: Sequence[str]) -> None:
        if self._is_live:
            # One write that erases only what it does not cover, so the screen is never blank.
            body = "".join(f"{inert(line)}{_ERASE_RIGHT}\n" for line in lines)
            show_bytes(f"{_HOME}{body}{_ERASE_BELOW}".encode())
        else:
            show("\n".join(["", *lines] if self._has_drawn else lines))
        self._has_drawn = True

    def draw_last(self, lines: Sequence[str]) -> None:
        """It may scroll. If it is the only frame, it leaves what the terminal shows alone."""
        if self._has_drawn:
            self.draw(lines)
        else:
            show("\n".join(lines))


def _limit(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() and int(value) else UNLIMITED
