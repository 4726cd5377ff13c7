"""The child's side: run a spider's code, keep what it prints, and catch whatever it raises."""

import inspect
import io
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from crawlctl.reading.docsify import docsify_of
from crawlctl.reading.encoding import decode_as
from crawlctl.reading.items import storable
from crawlctl.reading.links import FollowedLink
from crawlctl.reading.media import is_html
from crawlctl.reading.spiders import failures
from crawlctl.reading.spiders.loading import SpiderMistake, callback_named, load
from crawlctl.reading.spiders.messages import Failure, Fetched, Scraped
from crawlctl.reading.spiders.output import Output
from crawlctl.reading.spiders.page import SpiderPage
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.requests import FIRST_CALLBACK, Spider, callback_of
from crawlctl.rules.units import format_duration

MAX_PRINTED = 4000  # bytes for one page


class Timeout(BaseException):
    """No Exception, so that a spider's own `except Exception` lets it through."""


def run_callback(
    spider: Spider, fetched: Fetched, options: CrawlOptions, seconds: float
) -> Scraped:
    name, printed = callback_of(fetched.request), _capture_output()
    try:
        with _deadline(seconds):
            module = load(spider)
            output = Output(module, options.max_links)
            output.take(callback_named(module, name)(SpiderPage(fetched, options)))
    except BaseException as error:  # sys.exit too
        return Scraped(name, printed=printed.take(), failure=failures.raised(error, spider.name))
    links = _by_plain_routes(output.links, fetched) if options.hash_routes else output.links
    return Scraped(name, output.items.packed(), links, output.is_truncated, printed.take())


def _by_plain_routes(links: list[FollowedLink], page: Fetched) -> list[FollowedLink]:
    if not (links and is_html(page.media_type, page.body)):
        return links
    app = docsify_of(decode_as(page.body, page.encoding), page.url, page.base or page.url)
    return [link._replace(href=app.page_of(link.href)) for link in links] if app else links


def check(spider: Spider, hidden_folders: Sequence[str], seconds: float) -> Failure | None:
    """Import it, without the folders that only the client has on its path."""
    sys.path[:] = [folder for folder in sys.path if folder not in hidden_folders]
    printed = _capture_output()
    try:
        with _deadline(seconds):
            parse = callback_named(load(spider), FIRST_CALLBACK)
        try:
            inspect.signature(parse).bind("page")
        except TypeError:
            raise SpiderMistake("parse must take one argument, the page.") from None
    except BaseException as error:
        return failures.raised(error, spider.name)
    finally:
        printed.take()
    return None


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """By the clock. The pool's own limit, a little later, ends a callback that goes on anyway."""

    def expire(*_: object) -> None:
        raise Timeout(f"It took over {format_duration(seconds)}.")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class _Printed(io.RawIOBase):
    def __init__(self) -> None:
        self._kept = bytearray()

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        """It stays open for the next page, whatever a spider does with sys.stdout."""

    def write(self, data: Any) -> int:
        self._kept += data[: MAX_PRINTED + 1 - len(self._kept)]
        return len(data)

    def take(self) -> str | None:
        kept, self._kept = self._kept, bytearray()
        text = kept[:MAX_PRINTED].decode(errors="replace").rstrip()
        return storable(text) + ("..." if len(kept) > MAX_PRINTED else "") or None


@cache
def _capture_output() -> _Printed:
    """For the rest of the child's life, since a logging handler keeps the stream it was given."""
    printed = _Printed()
    stream: Any = printed
    sys.stdout = sys.stderr = io.TextIOWrapper(stream, "utf-8", "replace", write_through=True)
    return printed
