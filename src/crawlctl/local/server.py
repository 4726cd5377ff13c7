"""What the stack's two servers have in common."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from crawlctl.local import logs
from crawlctl.local.processes import Process, wait_until
from crawlctl.rules.errors import ServerUnreachable


def digest(*settings: str) -> str:
    """Stands for some settings, a password among them, in files that must not hold it."""
    return hashlib.sha256("\n".join(settings).encode()).hexdigest()


def await_start(
    title: str, process: Process, is_ready: Callable[[], bool], seconds: float, log: Path
) -> None:
    if not wait_until(lambda: not process.exists() or is_ready(), seconds):
        raise failure(f"{title} was not ready after {seconds:g} s", log)
    if not process.exists():
        raise failure(f"{title} stopped while starting", log)


def failure(what: str, log: Path) -> ServerUnreachable:
    return ServerUnreachable(
        f"{what} ({logs.last_words(log)}). Remove the cause, then run `crawlctl up`. Log: {log}"
    )
