"""Exports without the cost of starting a command, and reading them back."""

import asyncio
import csv
import json

import pyarrow.parquet

from crawlctl.results.export import export
from crawlctl.results.export_request import ExportRequest, format_of
from crawlctl.results.pages import chosen_outcomes
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls


def write(stack, name, path, format=None, changed_since=None, **options):
    """Returns what the export said, in one text."""
    request = ExportRequest(format or format_of(path), path, chosen_outcomes(None), **options)
    said = []

    async def run():
        database = Database(stack.info.database_url)
        try:
            await export(
                database,
                await crawls.by_name(database, name),
                request,
                changed_since=changed_since and await crawls.by_name(database, changed_since),
                on_progress=lambda *_: None,
                on_message=said.append,
            )
        finally:
            await database.close()

    asyncio.run(run())
    return "\n".join(said)


def rows_of(path):
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))
