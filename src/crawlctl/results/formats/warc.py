"""WARC 1.1: a response record and a request record for each answer.

The records are written here because warcio's writer percent-encodes a header that is not ASCII,
the slashes of a Location included. The tests read them with warcio.
"""

import base64
import gzip
import hashlib
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from crawlctl.results.datasets.left_out import Omission, not_a_page
from crawlctl.results.destinations import GZIP_LEVEL, binary_file, is_gzip
from crawlctl.results.export import Export
from crawlctl.rules.errors import UsageError
from crawlctl.rules.header_text import header_bytes
from crawlctl.rules.requests import Post, post_of
from crawlctl.rules.units import plural
from crawlctl.rules.urls import target_of
from crawlctl.rules.version import VERSION
from crawlctl.store.queries import bodies, pages
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.records import CrawlRow, StoredHeads

Fields = Iterable[tuple[str, object]]

_FRAMING = ("content-length", "content-encoding", "transfer-encoding")
_CHECKSUMS = ("content-md5", "digest", "content-digest", "repr-digest")


async def write(export: Export) -> str:
    output, count = export.request.output, 0
    with binary_file(output) as file:
        if file.isatty():
            raise UsageError("A WARC is not for a terminal; name a file with -o.")

        def add(record: bytes) -> None:
            # A gzip member for each record lets a reader start at any of them.
            file.write(gzip.compress(record, GZIP_LEVEL, mtime=0) if is_gzip(output) else record)

        info_id = _new_id()
        add(_info(export.crawl, info_id))
        async for group in export.groups():
            rows = list(filter(_is_archived, group))
            heads = await pages.heads_of(export.connection, [row.id for row in rows])
            hashes = [sha256 for row in rows if (sha256 := row.body_hash)]
            stored = await bodies.load(export.connection, hashes)
            for row in group:
                if head := heads.get(row.id):
                    body = stored[row.body_hash] if row.body_hash else b""
                    for record in _exchange(row, head, body, info_id):
                        add(record)
                    count += 1
                else:
                    omission = Omission("with no stored body") if row.is_page else not_a_page(row)
                    export.left_out.add(row.url, omission)
    return plural(count, "response")


def _is_archived(row: PageRow) -> bool:
    """A success whose body was not read would replay as a blank page."""
    return row.outcome != "pending" and (row.has_body or (row.status or 0) >= 300)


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


def _exchange(row: PageRow, head: StoredHeads, body: bytes, info_id: str) -> Iterator[bytes]:
    assert row.fetched_at  # it has heads, so it was answered
    url, response_id = row.answered_url, _new_id()
    shared = [
        ("WARC-Date", _date(row.fetched_at)),
        ("WARC-Target-URI", url),
        ("WARC-Warcinfo-ID", info_id),
    ]
    version = head["version"]
    if version == "HTTP/2":  # replay tools read only the text of HTTP/1
        version = "HTTP/1.1"
        shared.append(("WARC-Protocol", "h2" if url.startswith("https:") else "h2c"))
    is_cut = bool(row.bytes) and not row.has_body
    fields = [
        *shared,
        ("Content-Type", "application/http;msgtype=response"),
        ("WARC-Payload-Digest", _digest(body)),
        *([("WARC-Truncated", "unspecified")] if is_cut else []),
    ]
    status_line = f"{version} {row.status} {head['phrase']}"
    response = _message(status_line, _agreeing(head["response"], len(body), is_cut)) + body
    yield _record("response", response_id, fields, response)

    fields = [
        *shared,
        ("Content-Type", "application/http;msgtype=request"),
        ("WARC-Concurrent-To", response_id),
    ]
    yield _record("request", _new_id(), fields, _request(url, head, post_of(row.request)))


def _request(url: str, head: StoredHeads, post: Post | None) -> bytes:
    if post is None:
        return _message(f"GET {target_of(url)} HTTP/1.1", head["request"])
    return _message(f"POST {target_of(url)} HTTP/1.1", head["request"]) + post["body"].encode()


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
        ("WARC-Block-Digest", _digest(block)),
        ("Content-Length", len(block)),
    ]
    return b"".join((_message("WARC/1.1", header), block, b"\r\n\r\n"))


def _message(first_line: str, fields: Fields) -> bytes:
    return first_line.encode() + b"\r\n" + _lines(fields) + b"\r\n"


def _lines(fields: Fields) -> bytes:
    return b"".join(header_bytes(f"{name}: {value}\r\n") for name, value in fields)


def _digest(data: bytes) -> str:
    """SHA-1 in base 32 is what indexes and replay tools expect."""
    return "sha1:" + base64.b32encode(hashlib.sha1(data, usedforsecurity=False).digest()).decode()


def _date(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%S.%fZ}"


def _new_id() -> str:
    return f"<{uuid.uuid4().urn}>"
