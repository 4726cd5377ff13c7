"""Printing. Data goes to standard output and all else to standard error, always as inert text."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crawlctl.rules.errors import CrawlctlError

if TYPE_CHECKING:
    from crawlctl.results.warnings.warning import CrawlWarning

# Control characters, and those that reorder text. Line breaks and tabs are ours to place.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def show(text: str) -> None:
    with _writing():
        print(inert(text), flush=True)


def show_bytes(content: bytes) -> None:
    with _writing():
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()


@contextmanager
def _writing() -> Iterator[None]:
    from asyncio import CancelledError

    from crawlctl.interrupts import interruptible

    try:
        with interruptible():
            yield
    except CancelledError:
        discard_output()
        raise
    except OSError as error:
        discard_output()
        if isinstance(error, BrokenPipeError):
            raise
        raise CrawlctlError(
            f"Standard output cannot be written ({error.strerror}); send it elsewhere."
        ) from None


def discard_output() -> None:
    """What is still buffered would fail or block again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def say(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)


def show_json(value: object) -> None:
    import orjson

    # Such characters can stand only inside strings, where the escape means the same.
    show(orjson.dumps(value, option=orjson.OPT_UTC_Z).decode())


def listed_warnings(warnings: "Iterable[CrawlWarning]") -> str:
    return "\n".join(f"  {warning}\n    {warning.fix}" for warning in warnings)


def table(rows: Iterable[Sequence[object]], indent: str = "") -> str:
    """Columns of numbers are set to the right."""
    listed = list(rows)
    cells = [[f"{c:,}" if isinstance(c, int) else str(c) for c in row] for row in listed]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(c, int) for c in column) for column in zip(*listed, strict=True)]
    lines = (
        "  ".join(
            cell.rjust(width) if is_number else cell.ljust(width)
            for cell, width, is_number in zip(row, widths, numeric, strict=True)
        )
        for row in cells
    )
    return "\n".join((indent + line).rstrip() for line in lines)
