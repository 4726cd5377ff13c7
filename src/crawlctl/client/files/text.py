"""Lines of text from a file, however an editor, shell or spreadsheet saved it."""

import codecs
import io
import re
import string
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import chardet

from crawlctl.interrupts import interruptible
from crawlctl.rules.errors import UsageError

MAX_LINE_CHARACTERS = 1_000_000

_BLOCK_BYTES = 64 * 1024
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# chardet takes the byte order that gives the most letters, and UTF-16 read backwards is all
# Chinese ones. A list of URLs has few, so its digits and punctuation must count as letters too.
_AS_LETTERS = bytes.maketrans(string.printable.encode(), b"A" * len(string.printable))
# Control characters that no editor writes, and the starts of PDF and RTF files.
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]|\A%PDF-|\A\{\\rtf")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Reads the bytes that are not UTF-8.

    chardet cannot rule on these: it sees only a file's start, and the first accent may come much
    later. A list that was joined from several may also hold both encodings.
    """
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("crawlctl.cp1252", _as_windows_1252)


def describe(path: str | Path, kind: str) -> str:
    """How a message begins when it speaks of this file."""
    return "Standard input" if path == "-" else f"The {kind} {path}"


def read_lines(
    path: str | Path,
    kind: str,
    *,
    errors: str = "crawlctl.cp1252",
    longest: int = MAX_LINE_CHARACTERS,
) -> Iterator[str]:
    """Streams lines without their ends. "-" is standard input; `kind` is for messages."""
    name = describe(path, kind)
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else _open(Path(path), name) as file:
            yield from _lines(file, name, errors, longest)
    except FileNotFoundError:
        raise UsageError(f"{name} does not exist; check its path.") from None
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror or error}.") from None
    except UnicodeError:
        raise UsageError(f"{name} is damaged or is not text; save it as UTF-8 text.") from None


def _open(path: Path, name: str) -> BinaryIO:
    if path.is_dir():
        raise UsageError(f"{name} is a folder; name a file in it.")
    with interruptible():  # a named pipe opens only once it has a writer
        return path.open("rb")


def _next_block(file: BinaryIO) -> bytes:
    with interruptible():
        return file.read(_BLOCK_BYTES)


def _lines(file: BinaryIO, name: str, errors: str, longest: int) -> Iterator[str]:
    block = _next_block(file)
    sample = block.translate(_AS_LETTERS)
    found = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    characters = codecs.getincrementaldecoder(found["encoding"] or "utf-8")(errors)
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    unfinished = ""
    while True:
        # Joined files have byte order marks inside, and DOS tools end a file with Ctrl-Z.
        text = decoder.decode(block, final=not block).replace("\ufeff", "").replace("\x1a", "")
        if _NOT_TEXT.search(text):
            raise UsageError(f"{name} is not plain text; unpack it, or save it as UTF-8 text.")
        *lines, unfinished = (unfinished + text).split("\n")
        yield from lines
        if len(unfinished) > longest:
            raise UsageError(f"{name} has a line of over {longest:,} characters; split it.")
        if not block:
            break
        block = _next_block(file)
    if unfinished:
        yield unfinished
