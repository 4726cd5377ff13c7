"""Typed columns, for DuckDB, pandas and their like."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from typing import IO

from crawlctl.results.datasets.loading import LONG_METADATA, SHORT_METADATA
from crawlctl.results.destinations import binary_file
from crawlctl.results.export import Export
from crawlctl.results.export_items import item_columns, item_pieces
from crawlctl.results.export_records import columns_of, fields_of, records, typed_fields_of
from crawlctl.results.formats.jsonl import json_line
from crawlctl.results.tabular.shapes import Kind, Room, Shape
from crawlctl.results.tabular.spool import Row, new_spool
from crawlctl.rules.errors import UsageError
from crawlctl.rules.units import plural

try:
    import pyarrow as arrow
    from pyarrow.parquet import ParquetWriter
except ImportError:
    raise UsageError(
        "Parquet needs pyarrow; in crawlctl's folder, run `uv sync --all-extras` "
        "or `pip install '.[parquet]'`."
    ) from None

# Rows become Arrow's a batch at a time, and are then far smaller. Batches make up a row group.
BATCH_ROWS = 1000
BATCH_CHARACTERS = 1_000_000
BATCH_CHUNKS = 100  # each may repeat its page's metadata
GROUP_BYTES = 8_000_000
# The writer keeps a record of each column of each group till the end, so wide tables get fewer.
GROUP_BYTES_PER_COLUMN = 64_000
ARRAY_BYTES = 500  # what a batch's column takes even if it is short
PATHS_SHOWN = 10

_LONG_COLUMNS = ("content", "fields", "post", "metadata")
_SCALARS = {
    Kind.BOOLEAN: arrow.bool_(),
    Kind.INTEGER: arrow.int64(),
    Kind.UNSIGNED: arrow.uint64(),
    Kind.FLOAT: arrow.float64(),
}
# The long ones have no fixed shape, and so are JSON text.
_METADATA = arrow.struct(dict.fromkeys((*SHORT_METADATA, *LONG_METADATA), arrow.string()))


async def write(export: Export) -> str:
    room = Room()
    shapes = {name: Shape(room) for name in typed_fields_of(export)}
    with _output(export) as file:
        if not shapes:
            return plural(await _write(file, _page_schema(export, {}), _pages(export)), "row")
        with new_spool() as spool:
            async for rows in _pages(export):
                spool.add(rows)
                for row in rows:
                    for name, shape in shapes.items():
                        shape.add((row["fields"] or {}).get(name))

            def fitted(row: Row) -> Row:
                return row | {"fields": row["fields"] and _fitted(row["fields"], shapes)}

            pieces = (list(map(fitted, rows)) async for rows in spool.pieces())
            count = await _write(file, _page_schema(export, shapes), pieces)
    _name_json(export, {f"fields.{name}": shape for name, shape in shapes.items()})
    return plural(count, "row")


async def write_items(export: Export) -> str:
    columns, room = item_columns(export), Room()
    shapes: dict[str, Shape] = defaultdict(lambda: Shape(room))
    with _output(export) as file, new_spool() as spool:
        async for items in item_pieces(export):
            spool.add(items)
            for item in items:
                columns.add(item)
                for name, value in item.items():
                    if name in columns.own:
                        shapes[name].add(value)
        _name_json(export, shapes)
        if columns.other:
            shapes[columns.other].kind = Kind.JSON
        schema = arrow.schema([(name, arrow_type(shapes[name])) for name in columns.names])
        with_json = {name: shape for name, shape in shapes.items() if any(shape.json_paths("."))}
        pieces = (
            [_fitted(columns.row(item), with_json) for item in items]
            async for items in spool.pieces()
        )
        count = await _write(file, schema, pieces)
    if warning := columns.warning():
        export.on_message(warning)
    return plural(count, "item")


async def write_chunks(export: Export, names: list[str], pieces: AsyncIterator[list[Row]]) -> None:
    types = {"headings": arrow.list_(arrow.string()), "page": arrow.int64(), "metadata": _METADATA}
    schema = arrow.schema([(name, types.get(name, arrow.string())) for name in names])
    batches = (
        list(map(_flat_metadata, rows[start : start + BATCH_CHUNKS]))
        async for rows in pieces
        for start in range(0, len(rows), BATCH_CHUNKS)
    )
    with _output(export) as file:
        await _write(file, schema, batches)


@contextmanager
def _output(export: Export) -> Iterator[IO[bytes]]:
    with binary_file(export.request.output) as file:
        if file.isatty():
            raise UsageError("Parquet is not for a terminal; name a file with -o.")
        yield file


async def _write(file: IO[bytes], schema: arrow.Schema, pieces: AsyncIterator[list[Row]]) -> int:
    group: list[arrow.RecordBatch] = []
    count = size = 0
    group_bytes = max(GROUP_BYTES, GROUP_BYTES_PER_COLUMN * len(schema))
    with ParquetWriter(file, schema, compression="zstd") as writer:
        async for rows in pieces:
            count += len(rows)
            for start in range(0, len(rows), BATCH_ROWS):
                batch = arrow.RecordBatch.from_pylist(rows[start : start + BATCH_ROWS], schema)
                group.append(batch)
                size += batch.nbytes + ARRAY_BYTES * batch.num_columns
                if size >= group_bytes:
                    writer.write_table(arrow.Table.from_batches(group))
                    group, size = [], 0
        if group:
            writer.write_table(arrow.Table.from_batches(group))
    return count


async def _pages(export: Export) -> AsyncIterator[list[Row]]:
    batch: list[Row] = []
    characters = 0
    async for record in records(export, export.request.content):
        record["fields"] = record["fields"] or None
        batch.append(_flat_metadata(record))
        characters += sum(len(str(record.get(name))) for name in _LONG_COLUMNS)
        if len(batch) == BATCH_ROWS or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    yield batch


def _flat_metadata(row: Row) -> Row:
    if not (metadata := row.get("metadata")):
        return row
    texts = {name: json_line(metadata[name]).removesuffix("\n") for name in LONG_METADATA}
    return row | {"metadata": metadata | texts}


def _page_schema(export: Export, shapes: Mapping[str, Shape]) -> arrow.Schema:
    text = arrow.string()
    fields = {name: arrow.list_(text) if many else text for name, many in fields_of(export).items()}
    fields |= {
        name: arrow_type(shape) for name, shape in shapes.items() if shape.kind is not Kind.NULL
    }
    types = {
        **dict.fromkeys(("status", "depth", "bytes", "attempts", "elapsed_ms"), arrow.int64()),
        **dict.fromkeys(("dead_letter", "noindex"), arrow.bool_()),
        "fetched_at": arrow.timestamp("us", "UTC"),
        "fields": arrow.struct(fields) if fields else arrow.null(),  # a struct cannot be empty
        "metadata": _METADATA,
    }
    added = {"content": export.request.content, "metadata": export.request.metadata}
    names = [*columns_of(export), *filter(added.get, added)]
    return arrow.schema([(name, types.get(name, text)) for name in names])


def arrow_type(shape: Shape) -> arrow.DataType:
    match shape.kind:
        case Kind.LIST:
            return arrow.list_(arrow_type(shape.element))
        case Kind.STRUCT:
            return arrow.struct(
                {name: arrow_type(member) for name, member in shape.members.items()}
            )
    return _SCALARS.get(shape.kind, arrow.string())


def _fitted(values: Row, shapes: Mapping[str, Shape]) -> Row:
    return values | {name: shapes[name].fitted(values[name]) for name in values.keys() & shapes}


def _name_json(export: Export, shapes: Mapping[str, Shape]) -> None:
    """A reader cannot tell such a column from one of plain text."""
    if paths := [path for name, shape in shapes.items() for path in shape.json_paths(name)]:
        more = f" and {len(paths) - PATHS_SHOWN:,} more" if len(paths) > PATHS_SHOWN else ""
        export.on_message(
            "Written as JSON text, since no one Parquet type holds all their values: "
            f"{', '.join(map(repr, paths[:PATHS_SHOWN]))}{more}."
        )
