"""The formats of `export`.

A new format is a line in `FORMATS`, and a module of the same name in this folder with
`async def write(export: Export) -> str`, and a `write_items` like it if the format takes --items.
A module is imported only when its format is asked for.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Format:
    extensions: tuple[str, ...] = ()  # of the files that get it without --format
    flags: tuple[str, ...] = ()  # which of --content, --extract and --items it takes
    needs_bodies: bool = False  # even with none of them
    is_folder: bool = False
    is_compressed: bool = False


FORMATS = {
    "jsonl": Format(extensions=(".jsonl", ".ndjson"), flags=("--content", "--extract", "--items")),
    "csv": Format(extensions=(".csv",), flags=("--extract", "--items")),
    "parquet": Format(
        extensions=(".parquet",), flags=("--content", "--extract", "--items"), is_compressed=True
    ),
    "links": Format(),
    "sitemap": Format(extensions=(".xml",)),
    "markdown": Format(flags=("--extract",), needs_bodies=True, is_folder=True),
    "warc": Format(extensions=(".warc",), needs_bodies=True),
}
