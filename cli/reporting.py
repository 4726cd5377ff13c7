"""The report command."""

import os
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crawlctl.cli.connecting import with_client
from crawlctl.cli.output import say, show, show_json, table
from crawlctl.cli.parameters import Json, Name
from crawlctl.rules.errors import UsageError
from crawlctl.rules.units import plural

if TYPE_CHECKING:
    from crawlctl.client.client import Client
    from crawlctl.results.report.findings import Findings

FOUND_SOMETHING = 5
BROKEN_LINKS_SHOWN = 20


class FailOn(StrEnum):
    BROKEN = "broken"


@with_client
async def report(
    client: "Client",
    name: Name,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE.html",
            help="Write the report here; - is standard output. Without it, only the summary.",
        ),
    ] = None,
    fail_on: Annotated[
        FailOn | None,
        typer.Option(metavar="broken", help="Exit with status 5 if there is a broken link."),
    ] = None,
    json: Json = False,
) -> int:
    """Audit the site: broken links, redirects, duplicates and slow pages, as one HTML page."""
    from crawlctl.results import destinations
    from crawlctl.results.report.findings import read_findings
    from crawlctl.results.report.page import render
    from crawlctl.results.report.wording import caveat

    path = None if output in (None, "-") else Path(str(output))
    if output == "-" and json:
        raise UsageError("--json and -o - both need standard output; give -o a file's name.")
    if path and (os.path.isdir(path) or str(output).endswith("/")):
        raise UsageError(f"{output or path} is a folder; give -o a file's name, like {name}.html.")
    crawl = await client.crawl(name)
    findings = await read_findings(await crawl._servers.database(), await crawl._row())
    with suppress(BrokenPipeError):  # a reader that leaves early must not undo --fail-on
        if output:
            with destinations.text_file(path) as file:
                file.write(render(findings).encode())
        if json:
            show_json(findings.summary())
        elif output != "-":
            show("\n".join(_summary(findings)))
    if warning := caveat(findings):
        say(warning)
    if path:
        say(f"Wrote {path}.")
    return FOUND_SOMETHING if fail_on is FailOn.BROKEN and findings.broken.total else 0


def _summary(findings: "Findings") -> Iterator[str]:
    from crawlctl.results.report.wording import problem

    listings = {
        "broken links": findings.broken,
        "could not be checked": findings.unchecked,
        "redirects": findings.redirects,
        "duplicate pages": findings.same_body,
        "missing titles": findings.untitled,
        "duplicate titles": findings.same_title,
    }
    yield f"{findings.name}: {plural(findings.pages, 'page')}."
    yield table([(title, found.total) for title, found in listings.items() if found], "  ")
    if broken := findings.broken.rows[:BROKEN_LINKS_SHOWN]:
        yield "\nBroken links:"
    for link in broken:
        yield f"  {link.chain[0].url}: {problem(link.chain[-1])}"
        if link.sources:
            others = f" and {plural(link.pages - 1, 'other page')}" if link.pages > 1 else ""
            yield f"    on {link.sources[0].url}{others}"
    if more := findings.broken.total - len(broken):
        yield f"  and {more:,} more"
