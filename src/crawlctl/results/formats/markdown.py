"""A Markdown file for each page or document."""

from crawlctl.results.datasets.file_names import file_name
from crawlctl.results.datasets.loading import SHORT_METADATA
from crawlctl.results.datasets.pruning import prune
from crawlctl.results.destinations import folder
from crawlctl.results.export import Export
from crawlctl.results.export_records import Record, records
from crawlctl.results.formats.jsonl import json_line
from crawlctl.rules.units import plural


async def write(export: Export) -> str:
    assert export.request.output
    count = 0
    with folder(export.request.output) as draft:
        async for record in records(export, "markdown"):
            path = draft / file_name(record["url"], record.get("post"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(document(record).encode())
            count += 1
    if export.request.prune:
        await prune(export, export.request.output)
    return plural(count, "page")


def document(record: Record) -> str:
    """The content under its front matter, whose values are JSON and so YAML too."""
    metadata = record.get("metadata") or {}
    optional = {name: metadata.get(name) for name in SHORT_METADATA}
    optional |= {"fields": record["fields"] or None, "post": record.get("post")}
    values = {"url": record["url"], "title": record["title"]}
    values |= {name: value for name, value in optional.items() if value is not None}
    front = "".join(f"{name}: {json_line(value)}" for name, value in values.items())
    return f"---\n{front}---\n\n{record['content']}\n"
