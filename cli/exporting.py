"""The commands that give out what a crawl stored: export and show."""

import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crawlctl.cli import output as printing
from crawlctl.cli.connecting import with_client
from crawlctl.cli.parameters import Json, Name
from crawlctl.cli.progress_line import ProgressLine
from crawlctl.results.formats import FORMATS
from crawlctl.rules.errors import CrawlctlError, UsageError
from crawlctl.rules.states import State

if TYPE_CHECKING:
    from crawlctl.client.client import Client

FORMS = "text|markdown|html"
POST_CHARACTERS_SHOWN = 200


@with_client
async def export(
    client: "Client",
    name: Name,
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            show_default=False,
            help="The file, or the folder for markdown; .gz compresses. Default: standard output.",
        ),
    ] = "-",
    format_: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help=f"One of {', '.join(FORMATS)}. Default: by the output's extension, or jsonl.",
        ),
    ] = None,
    outcome: Annotated[
        list[str] | None,
        typer.Option(
            "--outcome",
            metavar="OUTCOME",
            help="Only URLs with this outcome. Default: all but skipped. Repeatable.",
        ),
    ] = None,
    content: Annotated[
        str | None,
        typer.Option(metavar=FORMS, help="Add each page's main content to jsonl or parquet."),
    ] = None,
    extract: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SELECTOR",
            help="Fill a field from the stored pages: NAME=CSS, NAME=CSS@attr, "
            "NAME[]=CSS for a list; or xpath:..., json:... Repeatable.",
        ),
    ] = None,
    items: Annotated[
        bool, typer.Option("--items", help="A row for each item of --spider or --each.")
    ] = False,
    each: Annotated[
        str | None,
        typer.Option(
            metavar="SELECTOR",
            help="A row for each match in the stored pages, with --extract's fields.",
        ),
    ] = None,
    changed_since: Annotated[
        str | None,
        typer.Option(metavar="OLD", help="Only pages added or changed since this crawl."),
    ] = None,
    markup: Annotated[
        bool,
        typer.Option("--markup", help="With --changed-since, count a change of markup alone too."),
    ] = False,
) -> None:
    """Write a crawl's pages or items as a table, dataset, link list, sitemap or archive."""
    from crawlctl.results.export import export as run_export
    from crawlctl.results.export_request import ExportRequest, form_of, format_of
    from crawlctl.results.items import has_items
    from crawlctl.results.pages import chosen_outcomes

    items = items or each is not None
    if items and outcome:
        raise UsageError("--outcome chooses among URLs, not items; leave it out.")
    if items and changed_since is not None:
        raise UsageError(
            "--changed-since compares pages, not items; "
            f"use `crawlctl diff {changed_since} {name} --items --key FIELD`."
        )
    if markup and changed_since is None:
        raise UsageError("--markup says what counts as a change; give --changed-since OLD too.")
    if not output:
        raise UsageError("The name after -o is empty; give a path, or - for standard output.")
    if output.endswith("/") and format_ != "markdown":
        raise UsageError(f"{output} is a folder; give -o a file's name, or use --format markdown.")
    path = None if output == "-" else Path(output)
    request = ExportRequest(
        format=format_of(path) if format_ is None else format_,
        output=path,
        outcomes=chosen_outcomes(outcome),
        content=None if content is None else form_of(content),
        extract=extract or (),
        markup=markup,
        items=items,
        each=each,
    )
    crawl = await (await client.crawl(name))._row()
    old = None if changed_since is None else await (await client.crawl(changed_since))._row()

    # Leaving by an exception removes the draft.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    unit = "items" if items and each is None else "URLs"
    # The rows, or what the next program in a pipe makes of them, would share the terminal.
    progress = ProgressLine(unit, is_shown=_ends_on_disk(path))
    try:
        written = await run_export(
            await client._servers.database(),
            crawl,
            request,
            changed_since=old,
            on_progress=progress.update,
            on_message=progress.say,
        )
    finally:
        progress.clear()
    if progress.is_shown:
        so_far = f" {name} is still running." if crawl.state is State.RUNNING else ""
        printing.say(f"Wrote {written}{f' to {path}' if path else ''}.{so_far}")
    elif items and crawl.state is State.RUNNING:
        printing.say(f"{name} is still running; these are its items so far.")
    is_plain = not (items or extract or content or outcome or old)
    if is_plain and has_items(crawl) and "--items" in FORMATS[request.format].flags:
        printing.say(f"These are its pages; `crawlctl export {name} --items` gives its items.")


@with_client
async def show(
    client: "Client",
    name: Name,
    url: Annotated[str, typer.Argument(metavar="URL", help="In any spelling, or only its path.")],
    content: Annotated[
        str | None,
        typer.Option(metavar=FORMS, help="The form of the main content. Default: markdown."),
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Print the whole body, as stored.")] = False,
    as_json: Json = False,
) -> None:
    """Print one stored page's main content. A redirect is followed."""
    from crawlctl.client.explaining import find
    from crawlctl.reading.content.source import decode
    from crawlctl.reading.pool.pool import Pool
    from crawlctl.results.export_request import form_of
    from crawlctl.results.pages import Page, posted_body
    from crawlctl.results.stored_page import content_of, stored_body

    if raw and (as_json or content):
        raise UsageError("--raw prints the body alone; leave out --json and --content.")
    form = form_of(content or "markdown")
    crawl = await (await client.crawl(name))._row()
    database = await client._servers.database()
    url, row = await find(database, crawl, url)
    if row and row.outcome == "redirected" and row.final_url:
        printing.say(f"{url} redirects to {row.final_url}")
        url, row = await find(database, crawl, row.final_url)
    body = await stored_body(database, crawl, url, row)
    assert row  # it has a body
    if (post := posted_body(row.request)) is not None:
        printing.say(f"This is the answer to a POST of {post[:POST_CHARACTERS_SHOWN]!r}.")

    if raw and not sys.stdout.isatty():
        printing.show_bytes(body)
        return
    if (source := decode(row, body)) is None and not as_json:
        raise UsageError(f"{url} is {row.content_type}, not text; save it with --raw > FILE.")
    fields = Page.from_row(row).exported() | ({"post": post} if crawl.options.spider else {})
    try:
        async with Pool() as pool:
            text = source.text if raw and source else await content_of(pool, row, body, form)
    except CrawlctlError:
        if as_json:
            printing.show_json(fields | {"content": None})
        raise
    if as_json:
        printing.show_json(fields | {"content": text})
    else:
        printing.show((text or "").replace("\r\n", "\n").removesuffix("\n"))


def _ends_on_disk(output: Path | None) -> bool:
    if output is None:
        return os.path.isfile(sys.stdout.fileno())
    return os.path.isfile(output) or os.path.isdir(output) or not os.path.exists(output)
