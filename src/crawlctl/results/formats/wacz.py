"""WACZ 1.1.1: a ZIP file of a WARC, its index and a list of its pages, written in one pass."""

import hashlib
import io
import json
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZipFile, ZipInfo

from crawlctl.reading.content.source import may_be_document
from crawlctl.results.archives.captures import Captures, is_archived
from crawlctl.results.archives.index import Index
from crawlctl.results.archives.records import WarcWriter
from crawlctl.results.destinations import binary_file, is_stream
from crawlctl.results.export import Export
from crawlctl.results.tabular.scratch import scratch_database
from crawlctl.rules.admission import UrlKind
from crawlctl.rules.errors import UsageError
from crawlctl.rules.requests import post_of
from crawlctl.rules.units import plural
from crawlctl.rules.version import VERSION
from crawlctl.store.queries.pages import PageRow

_WARC, _INDEX = "data.warc.gz", "index.cdx.gz"
_PAGES_HEADER = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}


async def write(export: Export) -> str:
    output, listed = export.request.output, 0
    with (
        binary_file(output) as file,
        scratch_database() as scratch,
        TemporaryFile() as pages,
        TemporaryFile() as summary,
    ):
        if file.isatty():
            raise UsageError("A WACZ is not for a terminal; name a file with -o.")
        captures, index = Captures(export, scratch), Index(scratch, _WARC)
        pages.write(_json(_PAGES_HEADER))
        with ZipFile(
            _Forward(file) if output is None or is_stream(output) else file, "w"
        ) as zipped:
            package = _Package(zipped)
            with package.adding(f"archive/{_WARC}") as write_bytes:
                warc = WarcWriter(write_bytes, export.crawl, compress=True)
                async for group in export.groups():
                    async for capture in captures.of(group):
                        index.add(capture, *warc.add(capture))
                    entries = [_json(_entry(row)) for row in group if _is_listed(row)]
                    pages.writelines(entries)
                    listed += len(entries)
            with package.adding(f"indexes/{_INDEX}") as write_bytes:
                index.write(write_bytes, _INDEX, summary)
            package.copy("indexes/index.idx", summary)
            package.copy("pages/pages.jsonl", pages)
            package.finish(export.crawl.name)
    return f"{plural(warc.responses, 'response')} and a list of {plural(listed, 'page')}"


def _is_listed(row: PageRow) -> bool:
    """Whether a reader could open it by its URL."""
    is_page = row.is_page and row.kind == UrlKind.PAGE and not post_of(row.request)
    return is_page and is_archived(row) and may_be_document(row.content_type)


def _entry(row: PageRow) -> dict[str, str]:
    assert row.fetched_at
    url = row.answered_url
    return {"id": row.key.hex(), "url": url, "ts": _time(row.fetched_at), "title": row.title or url}


class _Package:
    """Its files are not compressed again, so that a reader can fetch any range of them."""

    def __init__(self, zipped: ZipFile) -> None:
        self._zipped = zipped
        self._created = datetime.now(UTC)
        self._resources: list[dict[str, object]] = []

    @contextmanager
    def adding(self, path: str) -> Iterator[Callable[[bytes], None]]:
        checksum, info = hashlib.sha256(), self._info(path)
        with self._zipped.open(info, "w", force_zip64=True) as member:

            def write_bytes(data: bytes) -> None:
                checksum.update(data)
                member.write(data)

            yield write_bytes
        name, digest = path.rpartition("/")[2], f"sha256:{checksum.hexdigest()}"
        self._resources.append(
            {"name": name, "path": path, "hash": digest, "bytes": info.file_size}
        )

    def copy(self, path: str, source: IO[bytes]) -> None:
        source.seek(0)
        with self.adding(path) as write_bytes:
            for piece in iter(partial(source.read, io.DEFAULT_BUFFER_SIZE), b""):
                write_bytes(piece)

    def finish(self, title: str) -> None:
        manifest = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "title": title,
            "created": _time(self._created),
            "software": f"crawlctl {VERSION}",
            "resources": self._resources,
        }
        path, content = "datapackage.json", _json(manifest)
        self._zipped.writestr(self._info(path), content)
        digest = {"path": path, "hash": f"sha256:{hashlib.sha256(content).hexdigest()}"}
        self._zipped.writestr(self._info("datapackage-digest.json"), _json(digest))

    def _info(self, path: str) -> ZipInfo:
        info = ZipInfo(path, self._created.timetuple()[:6])
        info.external_attr = 0o644 << 16
        # The time again, in UTC. Without some extra field, ReplayWeb.page does not look at the
        # file's own header, and takes the ZIP64 field there for the start of its content.
        info.extra = struct.pack("<2sHBL", b"UT", 5, 1, int(self._created.timestamp()))
        return info


class _Forward(io.RawIOBase):
    """Keeps ZipFile from going back to mend a header: a file open for appending lets it try."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, data: Any, /) -> int:
        return self._file.write(data)


def _json(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _time(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"
