"""Writing a crawl's screenshots to a folder, with an index from URL to file."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from crawlctl.results.datasets.file_names import file_name
from crawlctl.results.destinations import binary_file
from crawlctl.results.formats.jsonl import json_line
from crawlctl.rules.pictures import Style
from crawlctl.store.database import Database
from crawlctl.store.queries import screenshots

INDEX = "index.jsonl"


async def write_screenshots(
    database: Database,
    crawl_id: int,
    style: Style,
    is_chosen: Callable[[str], bool],
    folder: Path,
) -> Counter[str]:
    """Counts the chosen pages' `pictures`, and those that are `partial` or `failed`.

    The index keeps the pictures of an earlier choice that are still in the folder.
    """
    counts: Counter[str] = Counter()
    with binary_file(folder / INDEX) as index:
        async for rows in screenshots.pages(database, crawl_id, style):
            for row in rows:
                name = file_name(row.url).with_suffix(f".{style.format}")
                path = folder / name
                is_there = path.is_file() and path.stat().st_size == row.size
                if not is_chosen(row.url):
                    if not is_there:
                        continue
                elif row.size:
                    counts.update(pictures=1, partial=bool(row.detail))
                    if not is_there:
                        picture = await screenshots.picture(database, crawl_id, style, row.id)
                        with binary_file(path) as file:
                            file.write(picture or b"")
                elif row.detail:
                    counts.update(failed=1)
                else:  # a running crawl has fetched it since
                    continue
                entry = {"url": row.url, "file": row.size and name.as_posix(), "detail": row.detail}
                index.write(json_line(entry).encode())
    return counts
