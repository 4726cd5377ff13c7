"""The Python API without `await`, for scripts and notebooks."""

import asyncio
import functools
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from crawlctl.client.client import Client, connect
from crawlctl.client.crawl import Crawl
from crawlctl.results.items import Item
from crawlctl.results.pages import Page

P = ParamSpec("P")
T = TypeVar("T")


class _Loop:
    """An event loop on its own thread, since a notebook's thread has one running already."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    @property
    def is_closed(self) -> bool:
        return self._loop.is_closed()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def iterate(self, values: AsyncIterator[T]) -> Iterator[T]:
        while (value := self.run(_next(values))) is not None:
            yield value

    def close(self) -> None:
        self.run(self._loop.shutdown_asyncgens())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def _blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Any, P], T]:
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        result: T = self._loop.run(method(self._inner, *args, **kwargs))
        return result

    return call


def _giving_crawl(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, Crawl]],
) -> Callable[Concatenate[Any, P], "BlockingCrawl"]:
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> BlockingCrawl:
        return BlockingCrawl(self._loop.run(method(self._inner, *args, **kwargs)), self._loop)

    return call


class BlockingCrawl:
    """A `Crawl` whose methods block."""

    def __init__(self, crawl: Crawl, loop: _Loop) -> None:
        self.name = crawl.name
        self._inner = crawl
        self._loop = loop

    def __repr__(self) -> str:
        return repr(self._inner)

    status = _blocking(Crawl.status)
    wait = _blocking(Crawl.wait)
    pause = _blocking(Crawl.pause)
    resume = _blocking(Crawl.resume)
    cancel = _blocking(Crawl.cancel)
    add = _blocking(Crawl.add)
    retry = _blocking(Crawl.retry)
    delete = _blocking(Crawl.delete)
    body = _blocking(Crawl.body)
    content = _blocking(Crawl.content)

    def pages(
        self, *, outcomes: Iterable[str] = (), after: int | None = None, follow: bool = False
    ) -> Iterator[Page]:
        """See `Crawl.pages`."""
        return self._loop.iterate(self._inner.pages(outcomes=outcomes, after=after, follow=follow))

    def items(self, *, after: int | None = None, follow: bool = False) -> Iterator[Item]:
        """See `Crawl.items`."""
        return self._loop.iterate(self._inner.items(after=after, follow=follow))


class BlockingClient:
    """A `Client` whose methods block. Use it in `with`, or `close` it."""

    def __init__(self, client: Client) -> None:
        self._inner = client
        self._loop = _Loop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    start = _giving_crawl(Client.start)
    recrawl = _giving_crawl(Client.recrawl)
    crawl = _giving_crawl(Client.crawl)
    task_queue = _blocking(Client.task_queue)

    def crawls(self) -> list[BlockingCrawl]:
        return [BlockingCrawl(crawl, self._loop) for crawl in self._loop.run(self._inner.crawls())]

    def close(self) -> None:
        if not self._loop.is_closed:
            self._loop.run(self._inner.close())
            self._loop.close()


def connect_blocking(
    database_url: str | None = None,
    *,
    home: str | Path | None = None,
    on_message: Callable[[str], None] | None = None,
) -> BlockingClient:
    """Like `connect`."""
    return BlockingClient(connect(database_url, home=home, on_message=on_message))


async def _next(values: AsyncIterator[T]) -> T | None:
    return await anext(values, None)
