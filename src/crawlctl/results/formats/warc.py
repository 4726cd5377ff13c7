"""WARC 1.1: a response record and a request record for each answer."""

from crawlctl.results.archives.captures import Captures
from crawlctl.results.archives.records import WarcWriter
from crawlctl.results.destinations import binary_file, is_gzip
from crawlctl.results.export import Export
from crawlctl.results.tabular.scratch import scratch_database
from crawlctl.rules.errors import UsageError
from crawlctl.rules.units import plural


async def write(export: Export) -> str:
    output = export.request.output
    with binary_file(output) as file, scratch_database() as scratch:
        if file.isatty():
            raise UsageError("A WARC is not for a terminal; name a file with -o.")
        warc = WarcWriter(file.write, export.crawl, compress=is_gzip(output))
        captures = Captures(export, scratch)
        async for group in export.groups():
            async for capture in captures.of(group):
                warc.add(capture)
    return plural(warc.responses, "response")
