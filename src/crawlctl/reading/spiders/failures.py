"""Describing a spider's failure in its author's terms: their file, their lines."""

import re
import resource
import traceback
from pathlib import Path

from crawlctl.reading.html import one_line
from crawlctl.reading.items import Unstorable, storable
from crawlctl.reading.pool.jobs import MAX_TRACE, PageUnreadable
from crawlctl.reading.spiders.loading import SpiderMistake
from crawlctl.reading.spiders.messages import Failure
from crawlctl.rules.units import format_size

MAX_MESSAGE = 300

_OUR_FOLDER = f"{Path(__file__).parents[2]}/"
_OUR_MODULE = re.compile(r"^crawlctl\.[a-z_.]+\.", re.MULTILINE)  # before an exception's name


def raised(error: BaseException, file_name: str) -> Failure:
    traceback.clear_frames(error.__traceback__)  # their variables may be what fills the memory
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame for frame in report.stack if not frame.filename.startswith(_OUR_FOLDER)
    ]
    lines = [frame.lineno for frame in report.stack if frame.filename == file_name]
    line, message = lines[-1] if lines else None, str(report)
    if isinstance(error, SyntaxError) and error.filename == file_name:
        line, message = error.lineno, error.msg
    if isinstance(error, MemoryError):
        message = (
            f"It needed over {format_size(resource.getrlimit(resource.RLIMIT_DATA)[0])} of memory"
        )
    cause = one_line(storable(message), MAX_MESSAGE)
    if not isinstance(error, SpiderMistake | Unstorable):
        cause = type(error).__name__ + (f": {cause}" if cause else "")
    # A long message must not push the frames out.
    parts = (part if len(part) < 1000 else f"{part[:1000]}...\n" for part in report.format())
    return _failure(file_name, line, cause, _OUR_MODULE.sub("", "".join(parts)))


def lost(error: PageUnreadable, file_name: str) -> Failure:
    """Its process ended. If it could, it first printed where it was, the latest call first."""
    frames = [line for line in error.trace.splitlines() if _OUR_FOLDER not in line]
    found = re.search(rf'File "{re.escape(file_name)}", line (\d+)', error.trace)
    cause = error.cause.replace("crashed the process that read it", "exited or crashed")
    return _failure(file_name, int(found[1]) if found else None, f"It {cause}", "\n".join(frames))


def _failure(file_name: str, line: int | None, cause: str, trace: str) -> Failure:
    where = f"{file_name}, line {line}" if line else file_name
    end = "" if cause.endswith((".", "?", "!")) else "."
    return Failure(f"{where}: {cause}{end}", storable(trace[-MAX_TRACE:]).rstrip())
