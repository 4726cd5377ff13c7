"""Reading a spider's file, and trying it before anything starts."""

import sys
from pathlib import Path

from crawlctl.client.files.text import describe, read_lines
from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.reading.pool.pool import Pool
from crawlctl.reading.spiders import failures, jobs
from crawlctl.rules.errors import UsageError
from crawlctl.rules.requests import Spider

MAX_SOURCE_CHARACTERS = 1_000_000


async def load_spider(path: str, pool: Pool) -> Spider:
    """Raises UsageError unless it can be imported, and has a `parse`."""
    spider = _read(path)
    # Python puts the program's own folder first on its path, and no worker has that folder.
    hidden = [] if sys.flags.safe_path else sys.path[:1]
    try:
        failure = await pool.run(jobs.check_job(spider, hidden))
    except PageUnreadable as error:
        failure = failures.lost(error, spider.name)
    if failure is None:
        return spider
    is_missing = ": ModuleNotFoundError:" in failure.detail
    fix = " Install it where crawlctl runs; only this one file goes to the workers."
    raise UsageError(f"The spider cannot run. {failure.detail}{fix if is_missing else ''}")


def _read(path: str) -> Spider:
    lines, length = [], 0
    for line in read_lines(Path(path).expanduser(), "spider"):
        lines.append(f"{line}\n")
        if (length := length + len(line) + 1) > MAX_SOURCE_CHARACTERS:
            raise UsageError(
                f"{describe(path, 'spider')} is over {MAX_SOURCE_CHARACTERS:,} characters; "
                "move its data or helpers into a package."
            )
    return Spider(Path(path).name, "".join(lines))
