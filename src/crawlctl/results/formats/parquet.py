"""Typed columns, for DuckDB, pandas and their like."""

from crawlctl.results.destinations import binary_file
from crawlctl.results.export import Export
from crawlctl.results.export_records import Record, fields_of, records
from crawlctl.results.pages import EXPORTED
from crawlctl.rules.errors import UsageError
from crawlctl.rules.units import plural

try:
    import pyarrow as arrow
    from pyarrow.parquet import ParquetWriter
except ImportError:
    raise UsageError(
        "Parquet needs pyarrow; in crawlctl's folder, run `uv sync --extra parquet` "
        "or `pip install '.[parquet]'`."
    ) from None

GROUP_ROWS = 10_000
GROUP_CHARACTERS = 8_000_000


async def write(export: Export) -> str:
    schema = _schema(export)
    group: list[Record] = []
    count = characters = 0
    with binary_file(export.request.output) as file:
        if file.isatty():
            raise UsageError("Parquet is not for a terminal; name a file with -o.")
        with ParquetWriter(file, schema, compression="zstd") as writer:
            async for record in records(export, export.request.content):
                record["fields"] = record["fields"] or None
                group.append(record)
                count += 1
                characters += len(record.get("content") or "") + len(str(record["fields"]))
                if len(group) == GROUP_ROWS or characters >= GROUP_CHARACTERS:
                    writer.write_table(arrow.Table.from_pylist(group, schema))
                    group, characters = [], 0
            if group:
                writer.write_table(arrow.Table.from_pylist(group, schema))
    return plural(count, "row")


def _schema(export: Export) -> arrow.Schema:
    text = arrow.string()
    fields = [
        (name, arrow.list_(text) if many else text) for name, many in fields_of(export).items()
    ]
    types = {
        **dict.fromkeys(("status", "depth", "bytes", "attempts", "elapsed_ms"), arrow.int64()),
        **dict.fromkeys(("dead_letter", "noindex"), arrow.bool_()),
        "fetched_at": arrow.timestamp("us", "UTC"),
        "fields": arrow.struct(fields) if fields else arrow.null(),  # a struct cannot be empty
    }
    names = [*EXPORTED, "content"] if export.request.content else EXPORTED
    return arrow.schema([(name, types.get(name, text)) for name in names])
