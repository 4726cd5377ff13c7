"""One crawl's folder in an object store, and the one place where obstore's errors become ours."""

import asyncio
import math
import os
import re
import secrets
import socket
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote, urlsplit

from crawlctl.rules.body_store import SETTING, provider_settings
from crawlctl.rules.errors import BodyStoreUnavailable, UsageError

if TYPE_CHECKING:
    from obstore.store import ObjectStore

T = TypeVar("T")

REQUESTS_AT_ONCE = 32
PATIENCE = 16.0  # seconds for a request, besides those that its bytes take on the slowest link
SLOWEST_LINK = 125_000  # bytes a second
TRUSTED_FOR = 30.0  # seconds after a write, in which a new batch does not test the store again
NAMES_AT_ONCE = 1000

# It shows that this is the store in which the crawl began, and not another of the same name.
MARKER = "crawl"
_PACK = re.compile(r"(\d{1,18})-[0-9a-f]{12}")

_KEY_OR_REGION = "AWS_ACCESS_KEY_ID", "AWS_REGION", "AWS_DEFAULT_REGION"
_CREDENTIALS = "check the credentials and what they may do"
_ADDRESS = "check that the bucket or folder exists, and the endpoint and region"
_AWAY = "check that it runs, and its endpoint"
_INSTALL = "in crawlctl's folder, run `uv sync --all-extras` or `pip install '.[object-storage]'`"
_SET_CREDENTIALS = (
    "set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION or AWS_ENDPOINT_URL, "
    "or with an IAM role only AWS_REGION"
)

_threads = ThreadPoolExecutor(REQUESTS_AT_ONCE, "body store")


def pack_name(batch_id: int) -> str:
    """A new one each time, so that no object is ever overwritten."""
    return f"{batch_id}-{secrets.token_hex(6)}"


def batch_of(name: str) -> int | None:
    """The batch that wrote a pack. None if this is no pack's name."""
    return int(match[1]) if (match := _PACK.fullmatch(name)) else None


class Folder:
    """Every method raises BodyStoreUnavailable if the store fails."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.store_url, _, self._name = url.rpartition("/")
        self._trusted_until = 0.0

    async def create(self) -> None:
        if path := _local_path(self.store_url):
            try:
                path.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise self.failure(*_explained(error)) from None
        await self.write(MARKER, b"The bodies of one crawl. `crawlctl delete` removes them.\n")

    async def check(self) -> None:
        """That this process can read, write and delete here."""
        if time.monotonic() >= self._trusted_until:
            await self.read(MARKER, 0, 1)
            await self.write(name := pack_name(0), b"\0")
            await self.delete([name])

    async def write(self, name: str, data: bytes) -> None:
        def put(store: "ObjectStore") -> None:
            # A crash would leave the parts of a multipart upload where no listing shows them.
            store.put(f"{self._name}/{name}", data, use_multipart=False)
            if path := _local_path(self.url):
                _flush(path / name, path, path.parent)

        await self._ask(put, PATIENCE + len(data) / SLOWEST_LINK)
        self._trusted_until = time.monotonic() + TRUSTED_FOR

    async def read(self, name: str, start: int, size: int) -> bytes:
        """Less, if the object ends before."""
        path = f"{self._name}/{name}"

        def get(store: "ObjectStore") -> bytes:
            try:
                return bytes(store.get_range(path, start=start, length=size))
            except FileNotFoundError:
                raise self.failure(f"it lacks {path}", _ADDRESS) from None

        return await self._ask(get)

    async def packs(self) -> AsyncIterator[dict[str, int]]:
        """Their sizes by name, some at a time. Whatever else is here is not ours."""
        listing = await self._ask(lambda store: store.list(self._name, chunk_size=NAMES_AT_ONCE))
        while listed := await self._ask(lambda _: next(listing, None)):
            sizes = {each["path"].removeprefix(f"{self._name}/"): each["size"] for each in listed}
            yield {name: size for name, size in sizes.items() if batch_of(name) is not None}

    async def delete(self, names: Sequence[str]) -> None:
        """It is no failure if some are gone already."""
        paths = [f"{self._name}/{name}" for name in names]

        def delete(store: "ObjectStore") -> None:
            try:
                store.delete(paths)
            except FileNotFoundError:
                for path in paths:
                    with suppress(FileNotFoundError):
                        store.delete(path)

        if paths:
            await self._ask(delete, PATIENCE + len(paths) / 10)

    def failure(self, cause: str, fix: str) -> BodyStoreUnavailable:
        self._trusted_until = 0.0
        return BodyStoreUnavailable(
            f"The body store {self.store_url} cannot be used on {socket.gethostname()} ({cause}); "
            f"{fix}."
        )

    async def _ask(self, request: Callable[["ObjectStore"], T], seconds: float = PATIENCE) -> T:
        """On a thread. The library's coroutines can abort a process that exits soon after one."""
        try:
            from obstore.exceptions import BaseError
        except ImportError:
            raise self.failure("obstore is not installed", _INSTALL) from None
        settings = provider_settings(os.environ)
        # Without these, the library would slowly try Amazon's addresses, wherever the store is.
        if self.url.startswith("s3:") and not any(map(settings.get, _KEY_OR_REGION)):
            raise self.failure("its credentials are not set", _SET_CREDENTIALS)
        timeout = 2 ** round(math.log2(seconds))  # each needs a client, so there are only a few
        connect = partial(_connect, self.store_url, frozenset(settings.items()), timeout)
        try:
            return await asyncio.wrap_future(_threads.submit(lambda: request(connect())))
        except (BaseError, OSError, ValueError) as error:
            raise self.failure(*_explained(error)) from None


@lru_cache(maxsize=256)
def folder_at(url: str) -> Folder:
    return Folder(url)


@asynccontextmanager
async def new_folder(store_url: str | None) -> AsyncIterator[str | None]:
    """For the crawl that the block creates. Its name is random, so databases can share a store."""
    if store_url is None:
        yield None
        return
    folder = folder_at(f"{store_url}/crawlctl-{secrets.token_hex(8)}")
    await folder.create()
    try:
        yield folder.url
    except UsageError:  # after any other error, the crawl may exist
        with suppress(BodyStoreUnavailable):
            await folder.delete([MARKER])
        raise


@lru_cache(maxsize=16)
def _connect(url: str, settings: object, timeout: int) -> "ObjectStore":
    """The library reads the `settings` from the environment itself."""
    from obstore.store import LocalStore, from_url

    if path := _local_path(url):
        return LocalStore(path, automatic_cleanup=True)
    return from_url(
        url,
        # Plain HTTP is used only if the user's own endpoint says so.
        client_options={"allow_http": True, "connect_timeout": "5s", "timeout": f"{timeout}s"},
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
    )


def _local_path(url: str) -> Path | None:
    return Path(unquote(urlsplit(url).path)) if url.startswith("file:") else None


def _flush(*paths: Path) -> None:
    """The library does not, and a pack must outlast a power cut as its commit does."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _explained(error: Exception) -> tuple[str, str]:
    """A cause and a fix. The error's own text is left out, since it may quote a signed request."""
    text = str(error)
    if status := re.search(r"status code: (\d{3})", text):
        code = re.search(r"<Code>(\w{1,60})</Code>", text)
        fix = {"401": _CREDENTIALS, "403": _CREDENTIALS}.get(status[1], _ADDRESS)
        cause = f"it answered {status[1]} {code[1] if code else ''}".strip()
        return cause, _AWAY if status[1] >= "429" else fix
    if number := re.search(r"(?:os error|Errno|code:) (\d+)", text):
        is_remote = "Error performing" in text
        return os.strerror(int(number[1])), _AWAY if is_remote else "check the folder and its disk"
    if "TimedOut" in text or "timed out" in text:
        return "it does not answer", _AWAY
    if "Error performing" in text:
        return "no connection could be made", _AWAY
    return "its settings are wrong or incomplete", f"check {SETTING} and the provider's variables"
