"""The check command."""

import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crawlctl.cli.config import with_config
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
from crawlctl.cli.parameters import Json, MoreSeeds, with_options
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import SPECS

if TYPE_CHECKING:
    from crawlctl.client.client import Client
    from crawlctl.results.report.findings import Findings

LINKS_SHOWN = 200
_FAILED_FOR = {
    FailOn.BROKEN: "broken links",
    FailOn.FRAGMENTS: "broken fragments",
    FailOn.INCOMPLETE: "not the whole site",
}


@with_client
@with_options(SPECS)
async def check(
    client: "Client",
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="URL...|FOLDER", help="A site, or its build.", show_default=False),
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Check no off-site link.")] = False,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Pass over failures at this URL or path. Repeatable."),
    ] = None,
    junit: Annotated[str | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    output: HtmlOutput = None,
    seeds: MoreSeeds = None,
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="A TOML file of the crawl's options.")
    ] = None,
    as_json: Json = False,
    **flags: Any,
) -> int:
    """Crawl a site or a folder for CI; exit with 5 if something is broken or was missed."""
    from asyncio import CancelledError

    from crawlctl.cli.crawl_line import CrawlLine
    from crawlctl.cli.following import INTERRUPTED
    from crawlctl.client.check.run import Check

    if [output, junit, "-" if as_json else None].count("-") > 1:
        raise UsageError("Only one of --json, -o - and --junit - can have standard output.")
    for flag, typed, example in (("-o", output, "site.html"), ("--junit", junit, "check.xml")):
        if (path := file_path(flag, typed, example)) and not os.path.isdir(path.parent):
            raise UsageError(f"{typed} cannot be written; make the folder {path.parent} first.")
    urls, keywords = with_config(config, targets, None, seeds, flags)
    folder = _folder_among(urls, keywords)
    line = CrawlLine()
    keywords |= {"check_links": False} if offline else {}
    job = Check(keywords, ignore or (), line.update, say)
    _cancel_on_termination()
    try:
        async with _with_servers(client) as own:
            findings = await (job.of_folder(own, folder) if folder else job.of_urls(own, urls))
    except CancelledError:
        return INTERRUPTED
    finally:
        line.clear()
    return _conclude(findings, folder, output, junit, as_json=as_json)


def _folder_among(targets: list[str], keywords: dict[str, Any]) -> Path | None:
    """A name without a scheme is a folder if there is one, since that is what a build leaves."""
    if not targets and "seeds" not in keywords:
        raise UsageError("There is nothing to check; give a URL or a folder.")
    for target in targets:
        if os.path.isdir(path := os.path.expanduser(target)):
            if len(targets) > 1 or "seeds" in keywords:
                raise UsageError(f"{target} is a folder, and is checked alone; run check for each.")
            return Path(path)
        first = target.partition("/")[0]
        if not os.path.exists(path) and not ({".", ":"} & set(first) or first == "localhost"):
            raise UsageError(
                f"There is no folder {target}; build the site first. "
                "If you mean a host of that name, begin it with https://."
            )
    return None


def _cancel_on_termination() -> None:
    """As on Ctrl-C, so that a CI job which is stopped clears up after itself."""
    import asyncio

    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task

    def cancel_once() -> None:
        if not task.cancelling():
            task.cancel()

    for number in (signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, cancel_once)


@asynccontextmanager
async def _with_servers(client: "Client") -> AsyncIterator["Client"]:
    """The user's own servers, the local stack if it is up, or else a stack for this check alone."""
    from crawlctl.client.client import connect
    from crawlctl.local.temporary import temporary_home

    stack = client._servers.stack
    info = stack and stack.info()
    if stack is None or (info and info.postgres_pid and info.temporal_pid):
        yield client
        return
    with temporary_home(stack.home) as home:
        async with connect(home=home, on_message=say) as temporary:
            yield temporary


def _conclude(
    findings: "Findings",
    folder: Path | None,
    output: str | None,
    junit: str | None,
    *,
    as_json: bool,
) -> int:
    from crawlctl.results import destinations
    from crawlctl.results.report import junit as junit_format
    from crawlctl.results.report import page, summary

    failed, name = failures(findings), folder.as_posix() if folder else None
    with suppress(BrokenPipeError):  # a reader that leaves early must not undo the exit status
        if junit:
            with destinations.text_file(None if junit == "-" else Path(junit)) as file:
                file.write(junit_format.render(findings))
        if output:
            with destinations.text_file(None if output == "-" else Path(output)) as file:
                file.write(page.render(findings, name).encode())
        text = described(findings, name or findings.first_seed, LINKS_SHOWN)
        if as_json:
            show_json({"passed": not failed} | summary.as_json(findings))
        (say if as_json or "-" in (junit, output) else show)(text)
    if findings.warnings:
        say(described_warnings(findings))
    causes = ", ".join(cause for kind, cause in _FAILED_FOR.items() if kind in failed)
    say(f"\nFailed: {causes}." if failed else "\nPassed.")
    return FOUND_SOMETHING if failed else 0
