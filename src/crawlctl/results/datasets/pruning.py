"""Removing the Markdown files of pages that are gone. Any doubt keeps a file."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path

import orjson

from crawlctl.results.datasets.file_names import file_name
from crawlctl.results.diff import Change, Difference, gone_from
from crawlctl.results.export import Export
from crawlctl.rules.admission import identity_of
from crawlctl.rules.errors import CrawlctlError
from crawlctl.rules.states import State
from crawlctl.rules.units import plural
from crawlctl.store.queries import crawls, pages

MAX_FRONT_MATTER = 1_000_000  # bytes


async def prune(export: Export, folder: Path) -> None:
    root, count = Path(os.path.realpath(folder)), 0
    async for page in _removed(export):
        name = file_name(page.url, page.post)
        if _request_in(root, name) == (page.url, page.post):
            _remove(root, name)
            count += 1
    if count:
        export.on_message(f"Pruned {plural(count, 'file')} of pages that are removed.")
    await _name_the_kept(export, root)


async def _removed(export: Export) -> AsyncIterator[Difference]:
    """As the crawl shows by itself, and beside that of --changed-since or the one it builds on."""
    async for page in gone_from(export.connection, export.crawl):
        yield page
    comparison, previous_id = export.comparison, export.crawl.previous_id
    if not comparison and previous_id:
        previous = await crawls.by_id(export.connection, previous_id)
        if previous and previous.state is not State.DELETING:
            comparison = export.compared_with(previous)
    if comparison:
        async for page in comparison.losses():
            if page.change is Change.REMOVED:
                yield page


async def _name_the_kept(export: Export, root: Path) -> None:
    identity, crawl = identity_of(export.crawl.options), export.crawl
    count, unwanted, example, request = 0, 0, None, export.request
    for url in _exported_urls(root):
        row = await pages.by_key(export.connection, crawl.id, identity.key(url))
        if not (row and row.is_page):
            count, example = count + 1, example or url
        elif (request.usable_for or request.dedupe) and await export.selection.omissions([row]):
            unwanted += 1
    if unwanted:
        export.on_message(
            f"Kept {plural(unwanted, 'file')} of pages that are now left out, since they are not "
            "removed; export to a new folder to be rid of them."
        )
    if count:
        export.on_message(
            f"Kept {plural(count, 'file')} of pages that {crawl.name} lacks, such as {example}, "
            f"since they are not known to be removed; `crawlctl why {crawl.name} URL` says why. "
            "--prune goes by what `crawlctl diff` calls removed since the crawl of --changed-since."
        )


def _exported_urls(root: Path) -> Iterator[str]:
    for parent, _, names in os.walk(root):
        for name in (Path(parent, name).relative_to(root) for name in names):
            url, post = (name.suffix == ".md" and _request_in(root, name)) or (None, None)
            with suppress(ValueError):  # no URL after all
                if url and post is None and file_name(url) == name:
                    yield url


def _request_in(root: Path, name: Path) -> tuple[str, str | None] | None:
    """The URL and any POST's body, if the file has the front matter that an export writes."""
    path = root / name
    if Path(os.path.realpath(path)) != path or not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            start = file.read(MAX_FRONT_MATTER).removeprefix(b"\xef\xbb\xbf")
        opening, *lines = start.replace(b"\r\n", b"\n").partition(b"\n---\n")[0].split(b"\n")
        front = {key: value for key, _, value in (line.partition(b": ") for line in lines)}
        url, post = (orjson.loads(front.get(key, b"null")) for key in (b"url", b"post"))
    except (OSError, ValueError):
        return None
    is_ours = opening == b"---" and b"title" in front and isinstance(url, str)
    return (url, post) if is_ours else None


def _remove(root: Path, name: Path) -> None:
    try:
        (root / name).unlink()
    except OSError as error:
        raise CrawlctlError(
            f"{root / name} cannot be removed ({error.strerror}); check its folder's permissions."
        ) from None
    with suppress(OSError):  # at the first that is not empty
        for folder in name.parents[:-1]:
            (root / folder).rmdir()
