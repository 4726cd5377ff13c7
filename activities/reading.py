"""The child process of a 0.1.0 worker whose files were upgraded under it. Nothing else uses this.

That worker starts its child by this module's name, and they exchange pickles of 0.1.0's classes.
"""

import operator
import pickle
import pkgutil
import signal
import sys
from typing import Any

from crawlctl.reading.body import DEADLINE_SECONDS, Body, read  # its pickles name Body here


class _InWorker:
    """A call that the worker makes as it unpickles, since only it still has 0.1.0's classes."""

    def __init__(self, function: object, *arguments: object) -> None:
        self._call = (function, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.call, self._call


_READING = _InWorker(pkgutil.resolve_name, "crawlctl.activities.reading:Reading")
_DOCUMENT = _InWorker(pkgutil.resolve_name, "crawlctl.web.document:Document")
_LINK = _InWorker(pkgutil.resolve_name, "crawlctl.web.links:Link")
_LINK_KIND = _InWorker(pkgutil.resolve_name, "crawlctl.web.links:LinkKind")


def serve() -> None:
    """Answer each pickled Body until the worker goes. The alarm ends a reading that hangs."""
    while True:
        try:
            body = pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):
            return
        signal.alarm(DEADLINE_SECONDS)
        answer = _answer(body)
        signal.alarm(0)
        message = pickle.dumps(answer)
        sys.stdout.buffer.write(len(message).to_bytes(8) + message)
        sys.stdout.buffer.flush()


def _answer(body: Body) -> _InWorker | Exception:
    try:
        reading = read(body)
    except Exception as error:
        return error
    found = reading.document
    links = [
        _InWorker(_LINK, link.href, link.text, link.rel, _InWorker(_LINK_KIND, link.kind.value))
        for link in found.links
    ]
    document = _InWorker(
        _DOCUMENT,
        *(found.media_type, found.is_html, found.is_sitemap, found.encoding, found.base),
        *(found.title, links, found.truncated, found.nofollow, found.noindex, found.canonical),
    )
    return _InWorker(_READING, document, reading.sha256, reading.zstd, reading.fields)
