"""All that a user can get out of a crawl that has ended, in forms that can be compared."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow.parquet
from warcio.archiveiterator import ArchiveIterator

VIEWS = ("v_crawls", "v_pages", "v_links", "v_attempts")
FIELDS = ("--extract", "top=h1", "--extract", "targets[]=a@href")


def read_outputs(stack, name, folder, *, explain, show):
    """`explain` are the URLs to give to `why`, and `show` those to give to `show`."""
    folder.mkdir(parents=True)

    def exported(file_name, read, *flags):
        stack.run("export", name, "-o", folder / file_name, *flags)
        return read(folder / file_name)

    def printed(*arguments):
        return stack.run(*arguments).stdout

    def as_json(*arguments):
        return _json_values(printed(*arguments, "--json"))

    readers = {
        "jsonl": partial(exported, "pages.jsonl", _jsonl, "--content", "html", *FIELDS),
        "csv": partial(exported, "pages.csv", _bytes),
        "parquet": partial(exported, "pages.parquet", _parquet, "--content", "text"),
        "links": partial(exported, "links.csv", _bytes, "--format", "links"),
        "sitemap": partial(exported, "sitemap.xml", _bytes),
        "markdown": partial(exported, "markdown", _files, "--format", "markdown"),
        "warc": partial(exported, "pages.warc.gz", _warc),
    }
    readers |= {verb: partial(as_json, verb, name) for verb in ("status", "report", "failed")}
    readers |= {view: partial(_rows, stack, view, name) for view in VIEWS}
    readers |= {f"why {url}": partial(as_json, "why", name, url) for url in explain}
    readers |= {f"show {url}": partial(printed, "show", name, url) for url in show}
    readers["show --raw"] = partial(printed, "show", name, show[0], "--raw")
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(readers, pool.map(lambda read: read(), readers.values()), strict=True))


def _json_values(text):
    """The values of a command's output, which is one value or one on each line."""
    return [json.loads(value) for value in re.split(r"\n(?=\{)", text) if value.strip()]


def _bytes(path):
    return path.read_bytes()


def _jsonl(path):
    return _json_values(path.read_text())


def _files(folder):
    return sorted((str(path.relative_to(folder)), _bytes(path)) for path in folder.rglob("*.md"))


def _parquet(path):
    table = pyarrow.parquet.read_table(path)
    types = {field.name: str(field.type) for field in table.schema}
    return {"types": types, "rows": table.to_pylist()}


def _warc(path):
    """Without what differs in each export: the records' ids, and warcinfo's date and version."""
    records = []
    with path.open("rb") as file:
        for record in ArchiveIterator(file, no_record_parse=True):
            fields = {k: v for k, v in record.rec_headers.headers if "urn:uuid:" not in v}
            block = record.raw_stream.read()
            if record.rec_type == "warcinfo":
                fields, block = {}, re.sub(rb"software: crawlctl/\S+", b"", block)
            records.append({"fields": fields, "block": block})
    return records


def _rows(stack, view, name):
    """By position and name, since a view may gain columns only at the end."""
    query = f"SELECT * FROM {view} WHERE crawl = %s ORDER BY 1, 2, 3"
    return [dict(enumerate(row._asdict().items())) for row in stack.sql(query, [name])]
