"""Where an export goes. Nothing stands under its final name until all of it is written."""

import io
import os
import re
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import GzipFile
from pathlib import Path
from typing import IO, Any, cast

from crawlctl.interrupts import interruptible
from crawlctl.rules.errors import CrawlctlError, UsageError

GZIP_LEVEL = 6

# These may lead to a regular file, which the shell has opened and which must not be replaced.
_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+")


class _Stream(io.FileIO):
    """Its reader may have stopped reading."""

    def write(self, data: Any, /) -> int:
        with interruptible():
            return super().write(data)


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, and so is written in place."""
    if _DESCRIPTOR.fullmatch(os.path.abspath(path)):
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def is_gzip(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".gz"


def is_on_disk(file: IO[bytes]) -> bool:
    return stat.S_ISREG(os.fstat(file.fileno()).st_mode)


@contextmanager
def binary_file(path: Path | None) -> Iterator[IO[bytes]]:
    """None is standard output."""
    with _explained(path):
        if path is None:
            with io.BufferedWriter(_Stream(sys.stdout.fileno(), "w", closefd=False)) as file:
                yield file
        elif is_stream(path):
            with interruptible():  # a named pipe opens only once it has a reader
                stream = _Stream(path, "a")
            with io.BufferedWriter(stream) as file:
                yield file
        else:
            with _replacing(path) as file:
                yield file


@contextmanager
def text_file(path: Path | None) -> Iterator[IO[bytes]]:
    """The same, compressed if its name ends in .gz."""
    with binary_file(path) as file:
        if is_gzip(path):
            with GzipFile("", "wb", GZIP_LEVEL, file, mtime=0) as compressed:
                yield cast(IO[bytes], compressed)
        else:
            yield file


@contextmanager
def folder(path: Path) -> Iterator[Path]:
    """A draft of the folder. An existing one gets the draft's files and keeps its others."""
    with _explained(path):
        final = Path(os.path.realpath(path))
        if final.exists() and not final.is_dir():
            raise UsageError(f"{path} is a file; give -o a folder.")
        draft = _draft_of(final)
        if final.exists() and (final.is_mount() or not os.access(final.parent, os.W_OK)):
            draft = final / draft.name
        try:
            draft.mkdir(parents=True)
            yield draft
            if final.exists():
                _move_files(draft, final)
            else:
                draft.rename(final)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    final = Path(os.path.realpath(path))
    if final.is_dir():
        raise UsageError(f"{path} is a folder; give -o a file's name, or use --format markdown.")
    if not final.parent.exists():
        final.parent.mkdir(parents=True)
    draft = _draft_of(final)
    try:  # from before the draft exists, since a signal may come at any moment
        with open(draft, "xb") as file:
            if final.exists():
                shutil.copymode(final, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
            draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def _draft_of(final: Path) -> Path:
    return final.parent / f".{final.name[:50]}.{secrets.token_hex(4)}.part"


def _move_files(draft: Path, final: Path) -> None:
    for parent, _, names in os.walk(draft):
        target = final / Path(parent).relative_to(draft)
        target.mkdir(exist_ok=True)
        for name in names:
            Path(parent, name).replace(target / name)


@contextmanager
def _explained(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CrawlctlError(
            f"{path or 'Standard output'} cannot be written ({error.strerror or error}); "
            "choose another place with -o."
        ) from None
