"""Fitting text to a width in terminal cells, where a CJK character takes two."""

import re
from collections.abc import Iterable

from wcwidth import iter_graphemes, width, wrap

from crawlctl.cli.output import inert

_COMMAND = re.compile(r"\S*`[^`]+`\S*")
_BEFORE_LAST_COLUMN = re.compile(r".*\S {2,}(?=\S)")
_ORIGIN = re.compile(r"https?://([^/]*/?)")
_NO_BREAK = "\N{NO-BREAK SPACE}"


def wrapped(line: str, columns: int) -> list[str]:
    """All of a sentence or a table's row, as inert text on as many lines as it needs."""
    line = inert(line).expandtabs()
    if width(line) <= columns:
        return [line]
    indent = line[: len(line) - len(line.lstrip(" "))]
    hanging = f"{indent}  " if indent else ""
    if not (found := _BEFORE_LAST_COLUMN.match(line)):
        return _filled(line.strip(), columns, indent, hanging)
    lead, last = found[0], line[found.end() :]
    if width(lead) < columns // 2:
        return _filled(last, columns, lead, " " * width(lead))
    below = f"{indent}    "
    return _filled(lead.strip(), columns, indent, hanging) + _filled(last, columns, below, below)


def _filled(text: str, columns: int, first: str, others: str) -> list[str]:
    if width(others) > columns // 2:
        first = others = ""
    room = columns - width(others)

    def unbroken(found: re.Match[str]) -> str:
        """A command that is on one line can be copied."""
        return found[0].replace(" ", _NO_BREAK) if width(found[0]) <= room else found[0]

    lines = wrap(
        _COMMAND.sub(unbroken, text),
        columns,
        initial_indent=first,
        subsequent_indent=others,
        line_break="ascii",  # only at spaces, so that URLs and flags stay whole
        break_on_hyphens=False,
    )
    return [line.replace(_NO_BREAK, " ") for line in lines]


def short_url(url: str, columns: int) -> str:
    """On one line. The scheme goes first, then the path's start, and then the host."""
    url = inert(url).replace("\n", " ").replace("\t", " ")
    if width(url) <= columns:
        return url
    if not (found := _ORIGIN.match(url)):
        return elided(url, columns)
    host, path = found[1], url[found.end() :]
    if width(host + path) <= columns:
        return host + path
    last_segment = path.rstrip("/").rpartition("/")[2]
    # The host stays if that leaves the last segment whole, or most of the room to the end.
    if columns - width(host) > min(width(last_segment) + 1, columns * 2 // 3):
        return host + elided(path, columns - width(host))
    return elided(host + path, columns)


def elided(text: str, columns: int, *, start: int = 0) -> str:
    """With an ellipsis in place of what does not fit, after the first `start` cells."""
    if width(text) <= columns:
        return text
    if columns < 1:
        return ""
    graphemes = list(iter_graphemes(text))
    head = "".join(_leading(graphemes, min(start, columns - 1)))
    tail = _leading(reversed(graphemes), columns - 1 - width(head))
    return f"{head}…{''.join(reversed(tail))}"


def _leading(graphemes: Iterable[str], columns: int) -> list[str]:
    kept = []
    for grapheme in graphemes:
        if (columns := columns - width(grapheme)) < 0:
            break
        kept.append(grapheme)
    return kept
