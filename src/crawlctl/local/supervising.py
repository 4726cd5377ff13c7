"""The supervisor: `supervising.py HOME WORKER_COMMAND...` restarts the stack's parts that die.

The parts are not its children. It reads their records, as a command does, so it can be replaced
or killed without touching them.
"""

import math
import sys
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from crawlctl.local.stack import SERVERS, LocalStack
from crawlctl.rules.errors import ServerUnreachable

POLL_SECONDS = 1
WORKER_DELAY = 2
# Whoever stopped a server by hand may be about to move its files, or to run `down`.
SERVER_DELAY = 15
MAX_DELAY = 60
STEADY_SECONDS = 10  # a part that dies sooner after its restart has failed to start


@dataclass
class _Part:
    delay: float = 0
    restarted_at: float = -math.inf
    dead_since: float | None = None


class Backoff:
    """When to restart each part. The delay doubles while a part keeps failing to start."""

    def __init__(self) -> None:
        self._parts: defaultdict[str, _Part] = defaultdict(_Part)

    def due(self, dead: Collection[str], now: float) -> list[str]:
        """Note which parts are dead, and return those whose delay is over."""
        for name in self._parts.keys() - dead:
            self._parts[name].dead_since = None
        due = []
        for name in dead:
            part = self._parts[name]
            if part.dead_since is None:
                part.dead_since = now
                if now - part.restarted_at < STEADY_SECONDS:
                    part.delay = min(2 * part.delay, MAX_DELAY)
                else:
                    part.delay = SERVER_DELAY if name in SERVERS else WORKER_DELAY
            if now - part.dead_since >= part.delay:
                due.append(name)
        return due

    def note_restart(self, names: Collection[str], now: float) -> None:
        for name in names:
            self._parts[name].restarted_at = now
            self._parts[name].dead_since = None


def supervise(stack: LocalStack) -> None:
    backoff = Backoff()
    while True:
        time.sleep(POLL_SECONDS)
        due: list[str] = []
        try:
            if not stack.is_supervised_by_this_process():
                return
            due = backoff.due(stack.dead_parts(), time.monotonic())
            stack.restart(due)
        except ServerUnreachable as error:
            _log(str(error))
        backoff.note_restart(due, time.monotonic())


def _log(sentence: str) -> None:
    with suppress(OSError):  # a full disk must not end the supervisor
        print(f"{datetime.now(UTC):%FT%TZ} {sentence}", flush=True)


if __name__ == "__main__":
    supervise(LocalStack(Path(sys.argv[1]), _log, worker_command=sys.argv[2:]))
