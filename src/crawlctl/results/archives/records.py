"""Writing the records of WARC 1.1.

The records are written here because warcio's writer percent-encodes a header that is not ASCII,
the slashes of a Location included. The tests read them with warcio.
"""

import base64
import gzip
import hashlib
import uuid
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from crawlctl.results.archives.captures import Capture
from crawlctl.results.destinations import GZIP_LEVEL
from crawlctl.rules.header_text import header_bytes
from crawlctl.rules.urls import target_of
from crawlctl.rules.version import VERSION
from crawlctl.store.records import CrawlRow, StoredHeads

Fields = Iterable[tuple[str, object]]

_FRAMING = ("content-length", "content-encoding", "transfer-encoding")
_CHECKSUMS = ("content-md5", "digest", "content-digest", "repr-digest")


class WarcWriter:
    def __init__(
        self, write: Callable[[bytes], object], crawl: CrawlRow, *, compress: bool
    ) -> None:
        self.responses = 0
        self._write = write
        self._compress = compress
        self._offset = 0
        self._info_id = _new_id()
        self._append(_info(crawl, self._info_id))

    def add(self, capture: Capture) -> tuple[int, int]:
        """Returns the offset and the length of its response record in the file."""
        response, request = _exchange(capture, self._info_id)
        place = self._offset, self._append(response)
        self._append(request)
        self.responses += 1
        return place

    def _append(self, record: bytes) -> int:
        if self._compress:  # a gzip member for each record lets a reader start at any of them
            record = gzip.compress(record, GZIP_LEVEL, mtime=0)
        self._write(record)
        self._offset += len(record)
        return len(record)


def _info(crawl: CrawlRow, record_id: str) -> bytes:
    about = {
        "software": f"crawlctl/{VERSION}",
        "format": "WARC File Format 1.1",
        "isPartOf": crawl.name,
        "robots": "ignore" if crawl.options.ignore_robots else "obey",
        "http-header-user-agent": crawl.options.user_agent,
    }
    fields = [("WARC-Date", _date(datetime.now(UTC))), ("Content-Type", "application/warc-fields")]
    return _record("warcinfo", record_id, fields, _lines(about.items()))


def _exchange(capture: Capture, info_id: str) -> tuple[bytes, bytes]:
    url, post, fetched_at, status, head, body, is_cut = capture
    response_id = _new_id()
    shared = [
        ("WARC-Date", _date(fetched_at)),
        ("WARC-Target-URI", url),
        ("WARC-Warcinfo-ID", info_id),
    ]
    version = head["version"]
    if version == "HTTP/2":  # replay tools read only the text of HTTP/1
        version = "HTTP/1.1"
        shared.append(("WARC-Protocol", "h2" if url.startswith("https:") else "h2c"))
    fields = [
        *shared,
        ("Content-Type", "application/http;msgtype=response"),
        ("WARC-Payload-Digest", digest(body)),
        *([("WARC-Truncated", "unspecified")] if is_cut else []),
    ]
    status_line = f"{version} {status} {head['phrase']}"
    message = _message(status_line, _agreeing(head["response"], len(body), is_cut)) + body
    response = _record("response", response_id, fields, message)

    fields = [
        *shared,
        ("Content-Type", "application/http;msgtype=request"),
        ("WARC-Concurrent-To", response_id),
    ]
    return response, _record("request", _new_id(), fields, _request(url, head, post))


def _request(url: str, head: StoredHeads, post: bytes | None) -> bytes:
    method = "GET" if post is None else "POST"
    return _message(f"{method} {target_of(url)} HTTP/1.1", head["request"]) + (post or b"")


def _agreeing(headers: list[tuple[str, str]], length: int, is_cut: bool) -> Fields:
    """What was true only of the bytes on the wire is kept under another name."""
    has_changed = is_cut or any(name == "content-encoding" for name, _ in headers)
    for name, value in headers:
        if name == "content-length" and value == str(length):
            continue
        is_stale = name in _FRAMING or (has_changed and name in _CHECKSUMS)
        yield f"x-crawler-{name}" if is_stale else name, value
    yield "content-length", length


def _record(kind: str, record_id: str, fields: Fields, block: bytes) -> bytes:
    header = [
        ("WARC-Type", kind),
        ("WARC-Record-ID", record_id),
        *fields,
        ("WARC-Block-Digest", digest(block)),
        ("Content-Length", len(block)),
    ]
    return b"".join((_message("WARC/1.1", header), block, b"\r\n\r\n"))


def _message(first_line: str, fields: Fields) -> bytes:
    return first_line.encode() + b"\r\n" + _lines(fields) + b"\r\n"


def _lines(fields: Fields) -> bytes:
    return b"".join(header_bytes(f"{name}: {value}\r\n") for name, value in fields)


def digest(data: bytes) -> str:
    """SHA-1 in base 32 is what indexes and replay tools expect."""
    return "sha1:" + base64.b32encode(hashlib.sha1(data, usedforsecurity=False).digest()).decode()


def _date(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%S.%fZ}"


def _new_id() -> str:
    return f"<{uuid.uuid4().urn}>"
