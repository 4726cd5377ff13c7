"""Reading and decompressing a body from any transport, within its limits."""

import asyncio
from contextlib import suppress

import httpx

from crawlctl.web.http.decompress import Ending, decompress, encoded_limit, known_codings
from crawlctl.web.http.failures import Failures
from crawlctl.web.http.heads import ResponseHead

# Outside 2xx the status is the answer, so little is spent on the body.
MAX_ERROR_BODY_BYTES = 64 * 1024
MAX_ERROR_BODY_SECONDS = 2.0


async def read_page(
    answer: httpx.Response, head: ResponseHead, failures: Failures, *, max_bytes: int, may_cut: bool
) -> bytes:
    """The whole body, or its start if it may be cut. Raises a VisitError, or httpx's errors."""
    codings = known_codings(head.tokens(b"content-encoding"))
    limit = encoded_limit(max_bytes) if codings else max_bytes
    lengths = head.body_lengths()
    if not may_cut and len(lengths) == 1 and min(lengths) > limit:
        raise failures.too_large(max_bytes)

    raw = bytearray()
    await _collect(answer, raw, limit)
    body, ending = decompress(bytes(raw), codings, max_bytes)
    if ending is Ending.CORRUPT:
        raise failures.bad_encoding(codings)
    if ending is Ending.OVER_LIMIT or len(raw) > limit:
        if not may_cut:
            raise failures.too_large(max_bytes)
        return body[:max_bytes]
    # A stream that was flushed and never ended is whole only if a length or a last chunk says so.
    is_unended = ending is Ending.FLUSHED and not (lengths or head.is_chunked())
    if is_unended or ending is Ending.CUT_SHORT:
        raise failures.incomplete()
    return body


async def read_error_page(
    answer: httpx.Response, head: ResponseHead, *, max_bytes: int, seconds: float
) -> bytes:
    """Whatever of the body comes quickly and decodes."""
    limit = min(max_bytes, MAX_ERROR_BODY_BYTES)
    raw = bytearray()
    with suppress(httpx.TransportError, TimeoutError):
        async with asyncio.timeout(min(seconds, MAX_ERROR_BODY_SECONDS)):
            await _collect(answer, raw, limit)
    codings = known_codings(head.tokens(b"content-encoding"))
    body, _ = decompress(bytes(raw), codings, limit)
    return body[:limit]


async def _collect(answer: httpx.Response, raw: bytearray, limit: int) -> None:
    """Add to `raw` up to the body's end, or just past `limit`."""
    # The raw stream, because `aiter_bytes` would inflate it without a limit.
    assert isinstance(answer.stream, httpx.AsyncByteStream)
    async for piece in answer.stream:
        raw += piece
        if len(raw) > limit:
            return
