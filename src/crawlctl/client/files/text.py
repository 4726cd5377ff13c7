"""Lines of text from a file, however an editor, shell or spreadsheet saved it."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

from crawlctl.rules.errors import UsageError

MAX_LINE_CHARACTERS = 1_000_000

_BLOCK_BYTES = 64 * 1024
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16's, with which it begins
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]|\A%PDF-|\A\{\\rtf")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("crawlctl.cp1252", _as_windows_1252)


def describe(path: str | Path, kind: str) -> str:
    """How a message begins when it speaks of this file."""
    return "Standard input" if path == "-" else f"The {kind} {path}"


def read_lines(path: str | Path, kind: str) -> Iterator[str]:
    """Streams lines without their ends. "-" is standard input; `kind` is for messages."""
    name = describe(path, kind)
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else _open(Path(path), name) as file:
            yield from _lines(file, name)
    except FileNotFoundError:
        raise UsageError(f"{name} does not exist; check its path.") from None
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror or error}.") from None
    except UnicodeError:
        raise UsageError(f"{name} is damaged or is not text; save it as UTF-8 text.") from None


def _open(path: Path, name: str) -> BinaryIO:
    if path.is_dir():
        raise UsageError(f"{name} is a folder; name a file in it.")
    return path.open("rb")


def _lines(file: BinaryIO, name: str) -> Iterator[str]:
    block = file.read(_BLOCK_BYTES)
    decoder = io.IncrementalNewlineDecoder(_decoder_for(block), translate=True)
    unfinished = ""
    while True:
        # Joined files have byte order marks inside, and DOS tools end a file with Ctrl-Z.
        text = decoder.decode(block, final=not block).replace("\ufeff", "").replace("\x1a", "")
        if _NOT_TEXT.search(text):
            raise UsageError(f"{name} is not plain text; unpack it, or save it as UTF-8 text.")
        *lines, unfinished = (unfinished + text).split("\n")
        yield from lines
        if len(unfinished) > MAX_LINE_CHARACTERS:
            raise UsageError(
                f"{name} has a line of over {MAX_LINE_CHARACTERS:,} characters; split it."
            )
        if not block:
            break
        block = file.read(_BLOCK_BYTES)
    if unfinished:
        yield unfinished


def _decoder_for(start: bytes) -> codecs.IncrementalDecoder:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return codecs.getincrementaldecoder(encoding)()
    # In UTF-16, every other byte of ASCII text is zero.
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8:
        return codecs.getincrementaldecoder("utf-16-le" if odd > even else "utf-16-be")()
    return codecs.getincrementaldecoder("utf-8")("crawlctl.cp1252")
