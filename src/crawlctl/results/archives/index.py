"""A CDXJ index of a WARC, sorted on disk and compressed in blocks that can be read singly."""

import gzip
import hashlib
import json
import sqlite3
from collections.abc import Callable
from typing import IO

from crawlctl.reading.media import media_type_of
from crawlctl.results.archives.captures import Capture
from crawlctl.results.archives.keys import as_query, index_key
from crawlctl.results.archives.records import digest
from crawlctl.results.destinations import GZIP_LEVEL

LINES_IN_BLOCK = 300


class Index:
    def __init__(self, scratch: sqlite3.Connection, warc_name: str) -> None:
        self._scratch = scratch
        self._warc_name = warc_name
        scratch.execute("CREATE TABLE cdxj (line TEXT)")

    def add(self, capture: Capture, offset: int, length: int) -> None:
        """`offset` and `length` are those of its response record in the file."""
        fields = {
            "url": capture.url,
            "mime": media_type_of(capture.head["response"], capture.body) or "unk",
            "status": str(capture.status),
            "digest": digest(capture.body),
            "length": str(length),
            "offset": str(offset),
            "filename": self._warc_name,
        }
        query = None
        if capture.post is not None:
            sent = {name.lower(): value for name, value in capture.head["request"]}
            query = as_query(sent.get("content-type", ""), capture.post)
            fields |= {"method": "POST", "requestBody": query}
        key = index_key(capture.url, query)
        line = f"{key} {capture.fetched_at:%Y%m%d%H%M%S} {json.dumps(fields)}\n"
        self._scratch.execute("INSERT INTO cdxj VALUES (?)", [line])

    def write(self, write: Callable[[bytes], object], name: str, summary: IO[bytes]) -> None:
        """`summary` gets a line for each block, by which a reader finds the one that it needs."""
        about = {"format": "cdxj-gzip-1.0", "filename": name}
        summary.write(f"!meta 0 {json.dumps(about)}\n".encode())
        rows, offset = self._scratch.execute("SELECT line FROM cdxj ORDER BY line"), 0
        while lines := [line for (line,) in rows.fetchmany(LINES_IN_BLOCK)]:
            write(block := gzip.compress("".join(lines).encode(), GZIP_LEVEL, mtime=0))
            key, time, _ = lines[0].split(" ", 2)
            checksum = f"sha256:{hashlib.sha256(block).hexdigest()}"
            place = {"offset": offset, "length": len(block), "digest": checksum}
            summary.write(f"{key} {time} {json.dumps(place)}\n".encode())
            offset += len(block)
