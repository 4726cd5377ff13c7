"""A Markdown file for each HTML page."""

import hashlib
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from crawlctl.results.destinations import folder
from crawlctl.results.export import Export
from crawlctl.results.export_records import Record, records
from crawlctl.results.formats.jsonl import json_line
from crawlctl.rules.units import plural

MAX_FOLDERS = 6
MAX_NAME_BYTES = 60

_PAGE_EXTENSION = re.compile(r"\.(x?html?|php|aspx?|jsp)$", re.IGNORECASE)
_DEVICE = re.compile(r"(con|prn|aux|nul|com\w|lpt\w)(\.|$)")  # no names on Windows


async def write(export: Export) -> str:
    assert export.request.output
    count = 0
    with folder(export.request.output) as draft:
        async for record in records(export, "markdown"):
            if record["content"] is not None:
                path = draft / file_name(record["url"], record.get("post"))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(document(record).encode())
                count += 1
    return plural(count, "page")


def document(record: Record) -> str:
    """The content under its front matter, whose values are JSON and so YAML too."""
    names = ["url", "title", "fields"] if record["fields"] else ["url", "title"]
    if record.get("post") is not None:
        names.append("post")
    front = "".join(f"{name}: {json_line(record[name])}" for name in names)
    return f"---\n{front}---\n\n{record['content']}\n"


def file_name(url: str, post: str | None = None) -> Path:
    """It depends on the request alone, so a page keeps its name from one export to the next.

    The hash sets apart the URLs that read alike. No folder below the host's has a dot in its
    name, so none can take a file's.
    """
    parts = urlsplit(url)
    *folders, name = parts.path.split("/")
    host = _safe(parts.netloc, keep=".")
    stem = _safe(f"{_PAGE_EXTENSION.sub('', name) or 'index'}-{parts.query}")
    request = url if post is None else f"{url}\n{post}"
    digest = hashlib.sha256(request.encode()).hexdigest()[:16]
    return Path(host, *map(_safe, folders[1 : MAX_FOLDERS + 1]), f"{stem}-{digest}.md")


def _safe(text: str, keep: str = "") -> str:
    name = re.sub(rf"[^\w{keep}]+", "-", unquote(text).lower())
    name = name.encode()[:MAX_NAME_BYTES].decode(errors="ignore").strip("-.")
    return f"_{name}" if not name or _DEVICE.match(name) else name
