"""A stack for one command, inside the user's home but apart from the stack there.

Starting and stopping the user's own would resume its crawls, and cut off whatever began meanwhile.
"""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from crawlctl.local.stack import LocalStack
from crawlctl.rules.errors import ServerUnreachable

_FOLDER = "temporary"


@contextmanager
def temporary_home(home: Path) -> Iterator[Path]:
    """Whatever has been started in it is stopped at the end, and it is removed."""
    remove_abandoned(home)
    path = home / _FOLDER / secrets.token_hex(4)
    lock = _lock_of(path)
    try:
        lock.acquire()
    except OSError as error:
        raise ServerUnreachable(
            f"{home} cannot be written ({error.strerror}); set CRAWLCTL_HOME to a folder of yours."
        ) from None
    try:
        yield path
    finally:
        _remove(path, lock)


def remove_abandoned(home: Path) -> bool:
    """Those of commands that were killed. True if there were any."""
    has_removed = False
    for lock_file in (home / _FOLDER).glob("*.lock"):
        path = lock_file.with_suffix("")
        with suppress(Timeout, OSError):
            (lock := _lock_of(path)).acquire(timeout=0)
            _remove(path, lock)
            has_removed = True
    return has_removed


def _lock_of(path: Path) -> FileLock:
    """Held for as long as its command lives."""
    return FileLock(path.with_suffix(".lock"), mode=0o600)


def _remove(path: Path, lock: FileLock) -> None:
    try:
        LocalStack(path).down()
        shutil.rmtree(path, ignore_errors=True)
        Path(lock.lock_file).unlink(missing_ok=True)
    finally:
        lock.release()
