"""The frame that lists all crawls, one to a line."""

import re
from collections.abc import Sequence

from wcwidth import ljust, width

from crawlctl.cli.output import table
from crawlctl.cli.summary import overview
from crawlctl.cli.watch.fitting import elided, wrapped
from crawlctl.cli.watch.screen import Size
from crawlctl.client.status import Status
from crawlctl.rules.states import State

SHORTEST_NAME = 12
_DROPPED_IN_TURN = ("STARTED", "NOTE", "PENDING", "FETCHED")
_NUMBERS = ("FETCHED", "PENDING")


def list_frame(statuses: Sequence[Status], size: Size) -> list[str]:
    columns, rows = size
    if not statuses:
        return wrapped(overview(statuses), columns)[:rows]
    shown = statuses if len(statuses) < rows else _foremost(statuses, max(1, rows - 2))
    lines = _narrowed(overview(shown), columns)
    if hidden := len(statuses) - len(shown):
        lines.append(f"and {hidden:,} more")
    return [elided(line, columns, start=columns) for line in lines[:rows]]


def _foremost(statuses: Sequence[Status], most: int) -> list[Status]:
    """Those that run and then the newest, in the order that they had."""
    ranked = sorted(statuses, key=lambda status: (status.state is State.RUNNING, status.created_at))
    names = {status.name for status in ranked[-most:]}
    return [status for status in statuses if status.name in names]


def _narrowed(text: str, columns: int) -> list[str]:
    """Long names lose their middle, and where that is not enough the table loses a column."""
    header, *rows = (re.split(" {2,}", line) for line in text.split("\n"))
    crawls = [dict(zip(header, row, strict=False)) for row in rows]  # the note may be missing
    names = ["NAME", *(crawl["NAME"] for crawl in crawls)]
    longest = max(map(width, names))
    for dropped in range(len(_DROPPED_IN_TURN) + 1):
        rest = _table(crawls, [t for t in header[1:] if t not in _DROPPED_IN_TURN[:dropped]])
        room = max(1, min(longest, columns - max(map(len, rest))))
        # The start time is worth less than a whole name.
        if room >= (min(longest, SHORTEST_NAME) if dropped else longest):
            break
    # Names are padded here, since `table` counts characters and a name's may be wide.
    return [
        ljust(elided(name, room, start=room // 2), room) + line
        for name, line in zip(names, rest, strict=True)
    ]


def _table(crawls: Sequence[dict[str, str]], titles: Sequence[str]) -> list[str]:
    def cell(title: str, text: str) -> str | int:
        return int(text.replace(",", "")) if title in _NUMBERS else text

    rows = [[cell(title, crawl.get(title, "")) for title in titles] for crawl in crawls]
    return table([titles, *rows], "  ").split("\n")
