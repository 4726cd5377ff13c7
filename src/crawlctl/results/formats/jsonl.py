"""A JSON object on each line."""

import re

import orjson

from crawlctl.results.destinations import text_file
from crawlctl.results.export import Export
from crawlctl.results.export_items import item_pieces
from crawlctl.results.export_records import records
from crawlctl.rules.units import plural

# JSON allows these raw, but a terminal obeys them, or a reader takes them for a line's end.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


async def write(export: Export) -> str:
    count = 0
    with text_file(export.request.output) as file:
        async for record in records(export, export.request.content):
            file.write(json_line(record).encode())
            count += 1
    return plural(count, "row")


async def write_items(export: Export) -> str:
    count = 0
    with text_file(export.request.output) as file:
        async for items in item_pieces(export):
            file.write("".join(map(json_line, items)).encode())
            count += len(items)
    return plural(count, "item")


def json_line(value: object) -> str:
    text = orjson.dumps(value, option=orjson.OPT_UTC_Z | orjson.OPT_APPEND_NEWLINE).decode()
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
