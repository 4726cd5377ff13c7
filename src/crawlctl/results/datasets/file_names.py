"""Where a page's file is in a folder of Markdown."""

import hashlib
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from crawlctl.rules.fragments import route_in_path, without_empty_route

MAX_FOLDERS = 6
MAX_NAME_BYTES = 60

_PAGE_EXTENSION = re.compile(r"\.(x?html?|php|aspx?|jsp)$", re.IGNORECASE)
_DEVICE = re.compile(r"(con|prn|aux|nul|com\w|lpt\w)(\.|$)")  # no names on Windows


def file_name(url: str, post: str | None = None) -> Path:
    """It depends on the request alone, so a page keeps its name from one export to the next.

    The hash sets apart the URLs that read alike. No folder below the host's has a dot in its
    name, so none can take a file's.
    """
    url = without_empty_route(url)  # either spelling may be the one that a crawl meets first
    parts = urlsplit(route_in_path(url))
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
