"""Chooses where a body is read: here, or in a child process that may crash or hang in our place."""

import asyncio
import pickle
import signal
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

from crawlctl.reading.body import DEADLINE_SECONDS, Body, Reading, read
from crawlctl.rules.errors import AttemptsExhausted
from crawlctl.rules.outcomes import Reason

# Reading more than this would make the worker late for slots and heartbeats.
MAX_BYTES_IN_WORKER = 3_000_000
SLOW_READING_FACTOR = 30  # of CSS fields and sitemaps

_CHILD = "from crawlctl.reading.body import serve; serve()"


class Reader:
    def __init__(self) -> None:
        self._child: Process | None = None
        self._one_at_a_time = asyncio.Lock()

    async def read(self, body: Body, *, suspect: bool) -> Reading:
        if not suspect and not _is_heavy(body):
            return read(body)
        async with self._one_at_a_time:
            try:
                answer = await self._ask_child(body)
            except BaseException:
                await self.close()
                raise
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def close(self) -> None:
        if child := self._child:
            self._child = None
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()

    async def _ask_child(self, body: Body) -> Reading | Exception:
        if self._child is None or self._child.returncode is not None:
            # Its own session, so that Ctrl-C on the worker does not look like a crash.
            self._child = await asyncio.create_subprocess_exec(
                sys.executable, "-P", "-c", _CHILD, stdin=PIPE, stdout=PIPE, start_new_session=True
            )
        child = self._child
        assert child.stdin and child.stdout
        try:
            child.stdin.write(pickle.dumps(body))
            size = int.from_bytes(await child.stdout.readexactly(8))
            answer: Reading | Exception = pickle.loads(await child.stdout.readexactly(size))
        except (asyncio.IncompleteReadError, ConnectionError):
            hung = await child.wait() == -signal.SIGALRM
            what = f"took over {DEADLINE_SECONDS} s" if hung else "crashed the process that read it"
            raise AttemptsExhausted(Reason.UNREADABLE, f"Reading it {what}.") from None
        return answer


def _is_heavy(body: Body) -> bool:
    if body.may_be_sitemap and body.content.startswith(b"\x1f\x8b"):
        return True
    is_slow = body.options.extract or body.may_be_sitemap
    return len(body.content) * (SLOW_READING_FACTOR if is_slow else 1) > MAX_BYTES_IN_WORKER
