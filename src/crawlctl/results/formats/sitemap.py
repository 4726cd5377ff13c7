"""A sitemap of the pages that a search engine may index, split where the protocol asks it."""

import shutil
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from html import escape
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from urllib.parse import quote

from crawlctl.reading.media import HTML, XHTML
from crawlctl.results.datasets.left_out import Omission, not_a_page
from crawlctl.results.destinations import is_stream, text_file
from crawlctl.results.export import Export
from crawlctl.rules.admission import UrlKind, identity_of
from crawlctl.rules.errors import UsageError
from crawlctl.rules.fragments import without_empty_route
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.requests import post_of
from crawlctl.rules.scope import twin_url
from crawlctl.rules.units import plural
from crawlctl.rules.urls import Identity, origin_of
from crawlctl.store.queries import pages
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.records import StoredHeads

MAX_URLS = 50_000
MAX_BYTES = 50_000_000 - 1000  # less the wrapping
MAX_URL_LENGTH = 2047

_START = '<?xml version="1.0" encoding="UTF-8"?>\n<{} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'


async def write(export: Export) -> str:
    output = export.request.output
    if export.crawl.options.keep == "status":
        export.on_message("With --keep status, noindex and canonical URLs are not known.")
    origins: set[str] = set()
    parts: list[str] = []
    count = in_part = routes = 0
    # Whether a part is the only one shows when it is full, so it waits in a spool till then.
    with text_file(output) as file, ExitStack() as drafts, TemporaryFile() as spool:

        def finish_part() -> None:
            path = _part_path(output, len(parts) + 1)
            _write_urls(spool, drafts.enter_context(text_file(path)))
            parts.append(f"{home}/{quote(path.name)}")

        async for url, entry in _entries(export):
            if not count:
                home = origin_of(url)
            if len(origins) < 2:
                origins.add(origin_of(url))
            if in_part == MAX_URLS or spool.tell() + len(entry) > MAX_BYTES:
                finish_part()
                in_part = 0
            spool.write(entry)
            count, in_part, routes = count + 1, in_part + 1, routes + ("#" in url)
        if parts:
            finish_part()
            _write_index(parts, file)
        else:
            _write_urls(spool, file)
    if len(origins) > 1:
        export.on_message("It lists several origins; search engines expect a sitemap for each.")
    if routes:
        export.on_message(
            f"It lists {plural(routes, 'route')}; search engines pass over what follows a #."
        )
    return plural(count, "URL") + (f" in {len(parts)} sitemaps with an index" if parts else "")


async def _entries(export: Export) -> AsyncIterator[tuple[str, bytes]]:
    identity = identity_of(export.crawl.options)
    async for rows in export.groups():
        heads = await pages.heads_of(export.connection, [row.id for row in rows if row.is_page])
        for row in rows:
            if omission := _omission(row):
                export.left_out.add(row.url, omission)
            elif (listed := await _url_to_list(export, row, identity)) is None:
                reason = "naming another URL as canonical"
                export.left_out.add(row.url, Omission(reason, row.canonical))
            elif len(location := _as_uri(without_empty_route(listed))) > MAX_URL_LENGTH:
                export.left_out.add(row.url, Omission("too long for a sitemap"))
            else:
                entry = f"<url><loc>{escape(location)}</loc>{_lastmod(heads.get(row.id))}</url>\n"
                yield location, entry.encode()


def _omission(row: PageRow) -> Omission | None:
    """None if it is indexable."""
    if not row.is_page:
        return not_a_page(row)
    if row.kind != UrlKind.PAGE or row.content_type not in (HTML, XHTML):
        return Omission("not an HTML page", row.content_type)
    if row.status != 200 or post_of(row.request):
        return Omission("not a GET that answered 200")
    if row.reason == Reason.SOFT_404:
        return Omission(Reason.SOFT_404)
    return Omission("noindex") if row.noindex else None


async def _url_to_list(export: Export, row: PageRow, identity: Identity) -> str | None:
    """None if it names another page as canonical."""
    canonical = identity.normalize(row.canonical) if row.canonical else row.url
    if identity.key(canonical) == identity.key(row.url):
        return row.final_url or row.url
    if canonical == twin_url(row.url):
        twin = await pages.by_key(export.connection, export.crawl.id, identity.key(canonical))
        if twin and twin.reason in (Reason.WWW_TWIN, Reason.LINK_CHECKED):  # this stood for it
            return canonical
    return None


def _as_uri(url: str) -> str:
    """Browsers leave some characters as they are that RFC 3986 does not allow."""
    origin = origin_of(url)
    return origin + quote(url[len(origin) :], safe="%/?#:@!$&'()*+,;=")


def _lastmod(head: StoredHeads | None) -> str:
    value = dict(head["response"]).get("last-modified") if head else None
    with suppress(ValueError, OverflowError):
        if value:
            time = parsedate_to_datetime(value)
            return f"<lastmod>{time.replace(tzinfo=time.tzinfo or UTC).isoformat()}</lastmod>"
    return ""


def _part_path(output: Path | None, number: int) -> Path:
    if output is None or is_stream(output):
        raise UsageError(
            f"A sitemap holds {MAX_URLS:,} URLs and 50 MB at most; "
            "name a file with -o to get several, with an index."
        )
    stem, dot, extensions = output.name.partition(".")
    return output.with_name(f"{stem}-{number}{dot}{extensions}")


def _write_urls(spool: IO[bytes], file: IO[bytes]) -> None:
    """Empties the spool."""
    file.write(_START.format("urlset").encode())
    spool.seek(0)
    shutil.copyfileobj(spool, file)
    spool.seek(0)
    spool.truncate()
    file.write(b"</urlset>\n")


def _write_index(parts: list[str], file: IO[bytes]) -> None:
    entries = "".join(f"<sitemap><loc>{escape(url)}</loc></sitemap>\n" for url in parts)
    file.write(f"{_START.format('sitemapindex')}{entries}</sitemapindex>\n".encode())
