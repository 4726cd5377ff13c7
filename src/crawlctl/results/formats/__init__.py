"""The formats of `export`.

A new format is a line in `FORMATS`, and a module of the same name in this folder with
`async def write(export: Export) -> str`, and a `write_items` like it if the format takes --items.
A module is imported only when its format is asked for.
"""

from dataclasses import dataclass

CHUNK_SIZE = 2000  # characters, by default


@dataclass(frozen=True, kw_only=True)
class Format:
    extensions: tuple[str, ...] = ()  # of the files that get it without --format
    flags: tuple[str, ...] = ()  # those that it takes, of the flags that not all formats do
    needs_bodies: bool = False  # even with none of them
    has_content: bool = False  # even without --content
    is_folder: bool = False


_TABLE = ("--dedupe", "--extract", "--items")

FORMATS = {
    "jsonl": Format(extensions=(".jsonl", ".ndjson"), flags=(*_TABLE, "--content", "--metadata")),
    "csv": Format(extensions=(".csv",), flags=_TABLE),
    "parquet": Format(extensions=(".parquet",), flags=(*_TABLE, "--content", "--metadata")),
    "links": Format(flags=("--dedupe",)),
    "sitemap": Format(extensions=(".xml",), flags=("--dedupe",)),
    "markdown": Format(
        flags=("--dedupe", "--extract", "--metadata", "--prune"),
        needs_bodies=True,
        has_content=True,
        is_folder=True,
    ),
    "chunks": Format(
        flags=("--dedupe", "--metadata", "--chunk-size"), needs_bodies=True, has_content=True
    ),
    "warc": Format(extensions=(".warc",), needs_bodies=True),
    "wacz": Format(extensions=(".wacz",), needs_bodies=True),
}
