"""One child process, as its parent sees it."""

import asyncio
import os
import pickle
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar, cast

from crawlctl.reading.pool.jobs import MAX_TRACE, Limits, PageUnreadable, ReadingBroken
from crawlctl.reading.pool.serving import HEADER, Answer
from crawlctl.rules.units import format_duration, format_size

# A call that waits uses no CPU time. It is ended after this many times its limit, by the clock.
WAITING_FACTOR = 4

_PROGRAM = "from crawlctl.reading.pool.serving import serve; serve()"
_SECRET_NAME = re.compile(
    r"^(CRAWLCTL_|TEMPORAL_|PG|AWS_|AZURE_)|KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|DSN",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(r"://[^/\s]*@|password=", re.IGNORECASE)
# As Python, Rust and libxml2 say it.
_OUT_OF_MEMORY = re.compile(
    r"^(MemoryError|memory allocation of \d+ bytes failed|lxml\.etree\.\w+: unknown error)",
    re.MULTILINE,
)

T = TypeVar("T")


class ChildLost(PageUnreadable):
    """No proof against the page: it may have been killed, or filled by the pages before."""


class Child:
    def __init__(self, code: Hashable = None) -> None:
        self.code = code  # see Job
        try:
            self._socket, theirs = socket.socketpair()
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-u", "-c", _PROGRAM, str(theirs.fileno())],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[theirs.fileno()],
                    env=_environment(),
                    start_new_session=True,  # so that Ctrl-C does not look like a crash
                )
        except OSError as error:
            raise ReadingBroken(f"no process could be started: {error.strerror}") from error
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._socket.setblocking(False)
        os.set_blocking(self._output.fileno(), False)
        self._printed = b""
        self._has_hung = self._is_large = False

    @property
    def is_reusable(self) -> bool:
        return self._process.returncode is None and not self._is_large

    async def run(self, call: Callable[[], T], limits: Limits) -> T:
        """If it is cancelled, or the child is in doubt, the child is ended."""
        self._printed = b""
        try:
            with self._watched(limits.seconds * WAITING_FACTOR):
                answer = await self._exchange(pickle.dumps((call, limits)))
        except (EOFError, ConnectionError):
            self.end()
            raise self._cause_of_death(limits) from None
        except BaseException:
            self.end()
            raise
        if isinstance(answer.error, PageUnreadable) and _OUT_OF_MEMORY.search(answer.error.trace):
            self.end()
            raise _out_of_memory(limits, answer.error.trace)
        if answer.error:
            raise answer.error
        return cast(T, answer.result)

    def end(self) -> None:
        if not self._output.closed:
            self._kill()
            self._process.wait()
            self._note_printed()
            for end in (self._socket, self._input, self._output):
                end.close()

    def _kill(self) -> None:
        """With any process that a spider has started."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)

    async def _exchange(self, request: bytes) -> Answer:
        await asyncio.get_running_loop().sock_sendall(self._socket, request)
        del request
        size, self._is_large = HEADER.unpack(await self._receive(HEADER.size))
        return cast(Answer, pickle.loads(await self._receive(size)))

    async def _receive(self, size: int) -> bytearray:
        received = bytearray(size)
        rest = memoryview(received)
        while rest:
            if not (count := await asyncio.get_running_loop().sock_recv_into(self._socket, rest)):
                raise EOFError
            rest = rest[count:]
        return received

    @contextmanager
    def _watched(self, seconds: float) -> Iterator[None]:
        """Seconds are counted one by one, so time that the parent spends blocked is left out."""
        loop, output = asyncio.get_running_loop(), self._output.fileno()
        timer: asyncio.TimerHandle

        def count_down(left: float) -> None:
            nonlocal timer
            if left > 0:
                timer = loop.call_later(1, count_down, left - 1)
            else:
                self._has_hung = True
                self._kill()

        count_down(seconds)
        loop.add_reader(output, self._note_printed)
        try:
            yield
        finally:
            timer.cancel()
            loop.remove_reader(output)

    def _note_printed(self) -> None:
        with suppress(BlockingIOError):
            more = os.read(self._output.fileno(), 65_536)
            self._printed = (self._printed + more)[-MAX_TRACE:]

    def _cause_of_death(self, limits: Limits) -> PageUnreadable:
        trace = self._printed.decode(errors="replace")
        if self._has_hung or self._process.returncode == -signal.SIGPROF:
            return PageUnreadable(f"took over {format_duration(limits.seconds)}", trace)
        if _OUT_OF_MEMORY.search(trace):
            return _out_of_memory(limits, trace)
        return ChildLost("crashed the process that read it", trace)


def _out_of_memory(limits: Limits, trace: str) -> ChildLost:
    return ChildLost(f"needed over {format_size(limits.memory)} of memory", trace)


def _environment() -> dict[str, str]:
    """Ours without credentials. The child finds the modules that we find."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (_SECRET_NAME.search(name) or _SECRET_VALUE.search(value))
    } | {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        "RUST_BACKTRACE": "0",
        "OPENBLAS_NUM_THREADS": "1",  # NumPy's buffers for each core would fill the memory limit
    }
