"""The formats of `export`.

A new format is a line in `FORMATS`, and a module of the same name in this folder with
`async def write(export: Export) -> str`. A module is imported only when its format is asked for.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Format:
    extensions: tuple[str, ...] = ()  # of the files that get it without --format
    flags: tuple[str, ...] = ()  # which of --content and --extract it takes
    needs_bodies: bool = False  # even with neither flag
    is_folder: bool = False
    is_compressed: bool = False


FORMATS = {
    "jsonl": Format(extensions=(".jsonl", ".ndjson"), flags=("--content", "--extract")),
    "csv": Format(extensions=(".csv",), flags=("--extract",)),
    "parquet": Format(
        extensions=(".parquet",), flags=("--content", "--extract"), is_compressed=True
    ),
    "links": Format(),
    "sitemap": Format(extensions=(".xml",)),
    "markdown": Format(flags=("--extract",), needs_bodies=True, is_folder=True),
    "warc": Format(extensions=(".warc",), needs_bodies=True),
}
