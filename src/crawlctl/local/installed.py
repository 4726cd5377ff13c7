"""Noticing that a package manager has replaced PostgreSQL's files under the running server."""

import os
from pathlib import Path

from crawlctl.local.home import read_json, write_json

# Where packages keep the one library that our schema needs, from the folder above bin/.
_PLPGSQL = ("lib*/plpgsql.*", "lib*/postgresql*/plpgsql.*", "lib*/pgsql/plpgsql.*")


class InstalledFiles:
    """The record of the files that a server was started from."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def record(self, program: Path) -> None:
        libraries = (file for pattern in _PLPGSQL for file in program.parents[1].glob(pattern))
        write_json(self._path, {str(file): _stamp(file) for file in (program, *libraries)})

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)

    def changed(self) -> str | None:
        """One that has been replaced or removed since, if any."""
        stamps = read_json(self._path)
        return next((file for file in stamps if _stamp(file) != stamps[file]), None)


def _stamp(file: str | Path) -> list[int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return [status.st_ino, status.st_size, status.st_mtime_ns]
