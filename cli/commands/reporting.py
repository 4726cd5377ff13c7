"""The report command."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from crawlctl.cli.connecting import with_client
from crawlctl.cli.findings import (
    FOUND_SOMETHING,
    FailOn,
    HtmlOutput,
    described,
    described_warnings,
    failures,
    file_path,
)
from crawlctl.cli.output import say, show, show_json
from crawlctl.cli.parameters import Json, Name
from crawlctl.rules.errors import UsageError

if TYPE_CHECKING:
    from crawlctl.client.client import Client

LINKS_SHOWN = 20


@with_client
async def report(
    client: "Client",
    name: Name,
    output: HtmlOutput = None,
    fail_on: Annotated[
        list[FailOn] | None,
        typer.Option(
            metavar="|".join(FailOn),
            help="Exit with status 5 on a broken link, a warning, a broken fragment. Repeatable.",
        ),
    ] = None,
    json: Json = False,
) -> int:
    """Audit the site: broken links, redirects, duplicates and more, as one HTML page."""
    from crawlctl.results import destinations
    from crawlctl.results.report.findings import read_findings
    from crawlctl.results.report.page import render
    from crawlctl.results.report.summary import as_json
    from crawlctl.results.report.wording import caveat

    if output == "-" and json:
        raise UsageError("--json and -o - both need standard output; give -o a file's name.")
    path, kinds = file_path("-o", output, f"{name}.html"), set(fail_on or ())
    crawl = await client.crawl(name)
    findings = await read_findings(await crawl._servers.database(), await crawl._row())
    if FailOn.FRAGMENTS in kinds and findings.fragments is None:
        raise UsageError(
            f"{crawl.name} has no record of fragments, so none can fail; "
            "crawl again, with no --spider and without --keep status."
        )
    with suppress(BrokenPipeError):  # a reader that leaves early must not undo --fail-on
        if output:
            with destinations.text_file(path) as file:
                file.write(render(findings).encode())
        if json:
            show_json(as_json(findings))
        elif output != "-":
            show(described(findings, crawl.name, LINKS_SHOWN))
    if sentence := caveat(findings):
        say(sentence)
    if findings.warnings:
        say(described_warnings(findings))
    if path:
        say(f"Wrote {path}.")
    if kinds & failures(findings):
        return FOUND_SOMETHING
    if kinds and findings.is_incomplete:
        say("This passed on a crawl that may not be whole; --fail-on incomplete would fail it.")
    return 0
