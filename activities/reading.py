"""The child process of a 0.1.0 worker whose files were upgraded under it. Nothing else uses this.

That worker starts its child by this module's name, and they exchange pickles of 0.1.0's classes.
"""

import operator
import pkgutil
from typing import Any

from crawlctl.reading import body as current
from crawlctl.reading.body import Body  # its pickles name Body here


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
    current.serve(_read)


def _read(body: Body) -> _InWorker:
    reading = current.read(body)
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
