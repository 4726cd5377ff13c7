"""Undoing Content-Encoding as servers really send it, in bounded memory."""

import struct
import zlib
from collections.abc import Callable, Iterator
from enum import Enum, auto

import brotli  # type: ignore[import-untyped]
import zstandard

ACCEPT_ENCODING = "gzip, deflate, br, zstd"
MAX_CODINGS = 4  # stacked on one body
MAX_MEMBERS = 10_000  # gzip members or zstd frames in one body

_STEP = 64 * 1024
_ZSTD_STEP = 64  # its output cannot be capped, but this much input makes 2 MiB at most
_ZSTD_BLOCK = 129 * 1024  # with its headers; none of it decodes until all is there
_BROTLI_STEP = 4096
_GZIP, _ZLIB, _RAW = 31, 15, -15
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_SYNC_FLUSH = b"\0\0\xff\xff"


class Ending(Enum):
    WHOLE = auto()
    OVER_LIMIT = auto()
    CUT_SHORT = auto()
    CORRUPT = auto()
    # All that was written is there, but the server never ended the stream.
    FLUSHED = auto()


class _Stopped(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


def known_codings(labels: list[str]) -> list[str]:
    """Browsers pass over labels such as `identity`, `none` and `utf-8`."""
    return [label for label in labels if label in _DECODERS]


def decompress(data: bytes, codings: list[str], limit: int) -> tuple[bytes, Ending]:
    """As much as decodes, up to `limit` bytes, and why it stopped there."""
    if len(codings) > MAX_CODINGS:
        return b"", Ending.CORRUPT
    ending = Ending.WHOLE
    for inner_codings in reversed(range(len(codings))):
        if not data:  # servers label empty bodies too
            break
        room = encoded_limit(limit) if inner_codings else limit
        data, layer_ending = _collect(_DECODERS[codings[inner_codings]](data), room)
        if ending is Ending.WHOLE or (ending is Ending.FLUSHED and layer_ending != Ending.WHOLE):
            ending = layer_ending
    return data, ending


def encoded_limit(limit: int) -> int:
    """The most compressed data that it can reasonably take to get `limit` bytes out."""
    return limit + limit // 8 + _ZSTD_BLOCK


def _collect(pieces: Iterator[bytes], limit: int) -> tuple[bytes, Ending]:
    kept = []
    ending = Ending.WHOLE
    try:
        for piece in pieces:
            if piece:
                kept.append(piece[:limit])
            limit -= len(piece)
            if limit < 0:
                ending = Ending.OVER_LIMIT
                break
    except _Stopped as stopped:
        ending = stopped.ending
    except (zlib.error, brotli.error, zstandard.ZstdError):
        ending = Ending.CORRUPT
    return b"".join(kept), ending


def _inflate(data: bytes, container: int) -> Iterator[bytes]:
    position = 0
    for _ in range(MAX_MEMBERS):
        inflater = zlib.decompressobj(container)
        start = position
        while not inflater.eof:
            pending = inflater.unconsumed_tail
            if not pending:
                pending = data[position : position + _STEP]
                position += len(pending)
            piece = inflater.decompress(pending, _STEP)
            yield piece
            if not (pending or piece or inflater.eof):
                if _lacks_only_checksum(data[start:], container):
                    return
                raise _Stopped(Ending.FLUSHED if data.endswith(_SYNC_FLUSH) else Ending.CUT_SHORT)
        position -= len(inflater.unused_data)
        if not (container == _GZIP and data.startswith(_GZIP_MAGIC, position)):
            return  # anything else after the stream is ignored, as in browsers
    raise _Stopped(Ending.CORRUPT)


def _lacks_only_checksum(member: bytes, container: int) -> bool:
    """Whether the right checksum would end the stream. Its size is known to be in bounds."""
    inflater = zlib.decompressobj(container)
    content = inflater.decompress(member)
    if container == _GZIP:
        checksum = struct.pack("<II", zlib.crc32(content), len(content) % 2**32)
    else:
        checksum = struct.pack(">I", zlib.adler32(content))
    for present in range(len(checksum) if container != _RAW else 0):
        trial = inflater.copy()
        try:
            if not trial.decompress(checksum[present:]) and trial.eof:
                return True
        except zlib.error:
            continue
    return False


def _gzip(data: bytes) -> Iterator[bytes]:
    return _inflate(data, _GZIP)


def _deflate(data: bytes) -> Iterator[bytes]:
    """The standard means zlib's wrapper, but servers also send none, or gzip's."""
    if data.startswith(_GZIP_MAGIC):
        return _gzip(data)
    wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    return _inflate(data, _ZLIB if wrapped else _RAW)


def _brotli(data: bytes) -> Iterator[bytes]:
    decoder = brotli.Decompressor()
    for start in range(0, len(data), _BROTLI_STEP):
        given = 0
        try:
            for piece in _brotli_output(decoder, data[start : start + _BROTLI_STEP]):
                given += len(piece)
                yield piece
        except brotli.error:
            for piece in _brotli_ending(data[:start], data[start : start + _BROTLI_STEP]):
                yield piece[given:]
                given = max(0, given - len(piece))
            return
        if decoder.is_finished():
            return
    raise _Stopped(Ending.CUT_SHORT)


def _brotli_ending(accepted: bytes, refused: bytes) -> Iterator[bytes]:
    """The library refuses bytes after the stream, which browsers ignore. So feed it one by one."""
    decoder = brotli.Decompressor()
    for _ in _brotli_output(decoder, accepted):
        pass
    for byte in refused:
        yield from _brotli_output(decoder, bytes([byte]))
        if decoder.is_finished():
            return
    raise _Stopped(Ending.CORRUPT)


def _brotli_output(decoder: brotli.Decompressor, data: bytes) -> Iterator[bytes]:
    yield decoder.process(data, output_buffer_limit=_STEP)
    while not decoder.is_finished() and (piece := decoder.process(b"", output_buffer_limit=_STEP)):
        yield piece


def _zstd(data: bytes) -> Iterator[bytes]:
    decompressor = zstandard.ZstdDecompressor()
    position = 0
    for _ in range(MAX_MEMBERS):
        frame = decompressor.decompressobj()
        while not frame.eof:
            pending = data[position : position + _ZSTD_STEP]
            if not pending:
                raise _Stopped(Ending.CUT_SHORT)
            position += len(pending)
            yield frame.decompress(pending)
        position -= len(frame.unused_data)
        skippable = data.startswith(b"\x2a\x4d\x18", position + 1)
        if not (skippable or data.startswith(_ZSTD_MAGIC, position)):
            return
    raise _Stopped(Ending.CORRUPT)


_DECODERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
