"""Chooses where a worker reads a body: in its own event loop, or in the pool of children."""

import logging
import time
from collections import deque
from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeVar

from crawlctl.reading.body import DEADLINE_SECONDS, Body, Reading, read, read_trivial
from crawlctl.reading.encoding import decode_html
from crawlctl.reading.forms import Form, login_form
from crawlctl.reading.markdown import is_markdown
from crawlctl.reading.media import media_type_of
from crawlctl.reading.pool.jobs import TRIVIAL_PAGE, TRIVIAL_URL, Job, Limits, PageUnreadable
from crawlctl.reading.pool.pool import Pool
from crawlctl.reading.shells import looks_like_shell, runs_script
from crawlctl.rules.errors import AttemptsExhausted, VisitError
from crawlctl.rules.outcomes import Reason

# Reading more than this would make the worker late for slots and heartbeats.
MAX_BYTES_IN_WORKER = 1_000_000
MAX_SITEMAP_BYTES_IN_WORKER = 100_000
MAX_MARKDOWN_BYTES_IN_WORKER = 2000
MAX_TREE_TAGS_IN_WORKER = 300  # under --extract, whose work can grow with their square
# Hostile markup takes 30 times as long as the usual. Once a crawl has had a slow page,
# only its small ones are read in the worker.
SLOW_SECONDS = 0.1
SMALL_BYTES = 50_000
MAX_SLOW_CRAWLS = 100
MEMORY_PER_BYTE = 25  # raises the usual limit for a body of over 10 MB
BYTES_PER_TAG = 60  # under --extract, a tag takes as much memory as so many bytes of a usual page

T = TypeVar("T")

log = logging.getLogger(__name__)


class Reader:
    """What is the page's fault raises a VisitError. Any other exception is our own fault.

    `turn` names the crawl, so that one crawl's slow pages do not keep another's waiting.
    """

    def __init__(self) -> None:
        self.pool = Pool()
        self._slow: deque[Hashable] = deque(maxlen=MAX_SLOW_CRAWLS)

    async def read(self, body: Body, *, suspect: bool, turn: Hashable = None) -> Reading:
        """A `suspect` body may have killed a worker before."""
        if suspect or not self._is_light(body, turn):
            control = partial(read_trivial, body.options)
            return await self._in_pool(partial(read, body), control, body, turn)
        try:
            return self._read_here(body, turn)
        except (VisitError, ImportError):
            raise
        except Exception as error:
            read_trivial(body.options)
            raise _unreadable(body, PageUnreadable.raised(error)) from None

    async def is_shell(self, body: Body, encoding: str, *, turn: Hashable = None) -> bool:
        call = partial(looks_like_shell, body.content, encoding)
        control = partial(looks_like_shell, TRIVIAL_PAGE, "utf-8")
        return await self._in_pool(call, control, body, turn)

    async def runs_script(self, body: Body, encoding: str, *, turn: Hashable = None) -> bool:
        call = partial(runs_script, body.content, encoding)
        return await self._in_pool(call, partial(runs_script, TRIVIAL_PAGE, "utf-8"), body, turn)

    async def has_match(self, body: Body, selectors: list[str], *, turn: Hashable = None) -> bool:
        """Whether any of these CSS selectors finds an element in an HTML body."""
        call = partial(_has_match, selectors, body.content, _content_type(body))
        return await self._in_pool(call, partial(_has_match, ["a"], TRIVIAL_PAGE, ""), body, turn)

    async def login_form(
        self, body: Body, names: list[str], *, turn: Hashable = None
    ) -> Form | None:
        call = partial(login_form, body.url, _content_type(body), body.content, names)
        control = partial(login_form, TRIVIAL_URL, "", TRIVIAL_PAGE, names)
        return await self._in_pool(call, control, body, turn)

    async def close(self) -> None:
        await self.pool.close()

    def _is_light(self, body: Body, turn: Hashable) -> bool:
        content, size = body.content, len(body.content)
        if body.may_be_sitemap and (
            size > MAX_SITEMAP_BYTES_IN_WORKER or content.startswith(b"\x1f\x8b")
        ):
            return False
        if size > MAX_MARKDOWN_BYTES_IN_WORKER and _is_markdown(body):
            return False
        if body.options.extract and not body.options.each:  # whose fields are a job of their own
            from crawlctl.reading.fields import uses_xpath

            is_small = size <= SMALL_BYTES and content.count(b"<") <= MAX_TREE_TAGS_IN_WORKER
            # XPath has regular expressions and nested searches, which no page is too small for.
            return is_small and not uses_xpath(body.options.extract)
        return size <= (SMALL_BYTES if turn in self._slow else MAX_BYTES_IN_WORKER)

    def _read_here(self, body: Body, turn: Hashable) -> Reading:
        if len(body.content) <= SMALL_BYTES:
            return read(body)
        began = time.thread_time()
        reading = read(body)
        if time.thread_time() - began > SLOW_SECONDS:
            self._slow.append(turn)
        return reading

    async def _in_pool(
        self, call: Callable[[], T], control: Callable[[], object], body: Body, turn: Hashable
    ) -> T:
        size = len(body.content)
        limits = Limits(DEADLINE_SECONDS, max(Limits().memory, MEMORY_PER_BYTE * size))
        if body.options.extract:
            size = max(size, BYTES_PER_TAG * body.content.count(b"<"))
        try:
            return await self.pool.run(Job(call, control, limits, size), turn)
        except PageUnreadable as error:
            raise _unreadable(body, error) from None


def _is_markdown(body: Body) -> bool:
    is_labelled_html = _content_type(body).startswith("text/html")  # the usual case, told quickly
    return not is_labelled_html and is_markdown(media_type_of(body.headers, body.content), body.url)


def _content_type(body: Body) -> str:
    return dict(body.headers).get("content-type", "")


def _has_match(selectors: list[str], content: bytes, content_type: str) -> bool:
    from crawlctl.reading.fields import has_match

    return has_match(selectors, decode_html(content, content_type)[0])


def _unreadable(body: Body, error: PageUnreadable) -> AttemptsExhausted:
    log.warning("Reading it %s.\n%s", error.cause, error.trace, extra={"url": body.url})
    return AttemptsExhausted(Reason.UNREADABLE, f"Reading it {error.cause}.")
