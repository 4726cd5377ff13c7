"""The log files of the stack's processes."""

import os
from pathlib import Path

from crawlctl.local.home import private

MAX_LOG_BYTES = 10_000_000
TAIL_BYTES = 4096
MAX_QUOTED_CHARACTERS = 300


def oversized(folder: Path) -> list[Path]:
    return [log for log in folder.glob("*.log") if log.stat().st_size > MAX_LOG_BYTES]


def rotate(log: Path) -> None:
    """Move the end of a log to NAME.1 and empty it in place, as a process may be appending."""
    with open(log, "r+b") as source, open(f"{log}.1", "wb", opener=private) as target:
        source.seek(-MAX_LOG_BYTES, os.SEEK_END)
        target.write(source.read())
        source.truncate(0)


def last_words(log: Path) -> str:
    """The line that most likely says why a process ended."""
    with open(log, "rb") as file:
        file.seek(max(0, log.stat().st_size - TAIL_BYTES))
        lines = [line for line in file.read().decode(errors="replace").splitlines() if line.strip()]
    grave = [line for line in lines if any(w in line for w in ("FATAL", "PANIC", "rror:"))]
    line = (grave or lines or ["no output"])[-1].strip().removeprefix("error: ")
    return line[:MAX_QUOTED_CHARACTERS].rstrip(".")
