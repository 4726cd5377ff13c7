"""Reading and decompressing a body from any transport, within its limits."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import httpx

from crawlctl.web.http.decompress import Ending, decompress, encoded_limit, known_codings
from crawlctl.web.http.failures import Failures
from crawlctl.web.http.heads import ResponseHead

# Outside 2xx the status is the answer, so little is spent on the body.
MAX_ERROR_BODY_BYTES = 64 * 1024
MAX_ARCHIVED_ERROR_BYTES = 2_000_000
MAX_ERROR_BODY_SECONDS = 2.0
GROWTH = 4  # a body of unknown length reserves this many times what has come

Reserve = Callable[[int], Awaitable[None]]  # returns once the body may take this many bytes


async def read_page(
    answer: httpx.Response,
    head: ResponseHead,
    failures: Failures,
    reserve: Reserve,
    *,
    max_bytes: int,
    may_cut: bool,
) -> bytes:
    """The whole body, or its start if it may be cut. Raises a VisitError, or httpx's errors."""
    codings = known_codings(head.tokens(b"content-encoding"))
    limit = encoded_limit(max_bytes) if codings else max_bytes
    lengths = head.body_lengths()
    if not may_cut and len(lengths) == 1 and min(lengths) > limit:
        raise failures.too_large(max_bytes)

    raw, reserved = bytearray(), 0
    async for piece in _raw_stream(answer):
        if (size := len(raw) + len(piece)) > reserved:
            # All at once if the length is known: bodies that are each half read would jam.
            reserved = max(size, min(limit, max(lengths, default=GROWTH * size)))
            await reserve(reserved)
        raw += piece
        if size > limit:
            break
    if codings:  # a few bytes may inflate to the limit, so wait for room again
        await reserve(len(raw))
    body, ending = decompress(bytes(raw), codings, max_bytes)
    if ending is Ending.CORRUPT:
        raise failures.bad_encoding(codings)
    if ending is Ending.OVER_LIMIT or len(raw) > limit:
        if not may_cut:
            raise failures.too_large(max_bytes)
        return body[:max_bytes]
    # A stream that was flushed and never ended is whole only if the body's framing says so.
    is_unended = ending is Ending.FLUSHED and not (
        lengths or head.is_chunked() or head.http_version == "HTTP/2"
    )
    if is_unended or ending is Ending.CUT_SHORT:
        raise failures.incomplete()
    return body


async def read_error_page(
    answer: httpx.Response, head: ResponseHead, *, limit: int, seconds: float
) -> tuple[bytes, bool]:
    """Whatever of the body comes quickly and decodes, and whether that is less than all."""
    raw, has_ended = bytearray(), False
    with suppress(httpx.TransportError, TimeoutError):
        async with asyncio.timeout(min(seconds, MAX_ERROR_BODY_SECONDS)):
            async for piece in _raw_stream(answer):
                raw += piece
                if len(raw) > limit:
                    break
            else:
                has_ended = True
    codings = known_codings(head.tokens(b"content-encoding"))
    body, ending = decompress(bytes(raw), codings, limit)
    is_damaged = ending in (Ending.CORRUPT, Ending.CUT_SHORT, Ending.OVER_LIMIT)
    return body[:limit], not has_ended or (bool(raw) and is_damaged)


def _raw_stream(answer: httpx.Response) -> httpx.AsyncByteStream:
    """Not `aiter_bytes`, which would inflate it without a limit."""
    assert isinstance(answer.stream, httpx.AsyncByteStream)
    return answer.stream
