"""The commands that give out what a crawl stored: export and show."""

import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crawlctl.cli import output as printing
from crawlctl.cli.connecting import with_client
from crawlctl.cli.content_flags import Compare, ContentDrop, ContentSelect, Markup, NoLinks
from crawlctl.cli.parameters import Json, Name
from crawlctl.cli.progress_line import CountLine
from crawlctl.results.formats import CHUNK_SIZE, FORMATS
from crawlctl.rules.ai_use import Use
from crawlctl.rules.errors import CrawlctlError, UsageError
from crawlctl.rules.states import State

if TYPE_CHECKING:
    from crawlctl.client.client import Client

FORMS = "text|markdown|html"
POST_CHARACTERS_SHOWN = 200

Metadata = Annotated[
    bool,
    typer.Option("--metadata", help="Add the description, language, author, dates and more."),
]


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
        typer.Option(
            metavar="OLD", help="Only the pages, or chunks, that changed since this crawl."
        ),
    ] = None,
    compare: Compare = None,
    markup: Markup = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete the Markdown files of pages that are removed.")
    ] = False,
    chunk_size: Annotated[
        int | None,
        typer.Option(metavar="N", help=f"The most characters in a chunk. Default: {CHUNK_SIZE}."),
    ] = None,
    metadata: Metadata = False,
    content_select: ContentSelect = None,
    content_drop: ContentDrop = None,
    no_links: NoLinks = False,
    dedupe: Annotated[
        bool, typer.Option("--dedupe", help="Keep one of the pages that have the same content.")
    ] = False,
    usable_for: Annotated[
        list[str] | None,
        typer.Option(
            metavar="|".join(Use), help="Leave out the pages that refuse this use. Repeatable."
        ),
    ] = None,
) -> None:
    """Write a crawl's pages or items as a table, dataset, link list, sitemap or archive."""
    from crawlctl.results.export import export as run_export
    from crawlctl.results.export_request import (
        ExportRequest,
        compare_of,
        content_options_of,
        form_of,
        format_of,
    )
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
    if (markup or compare is not None) and changed_since is None:
        flag = "--markup" if markup else "--compare"
        raise UsageError(f"{flag} says what counts as a change; give --changed-since OLD too.")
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
        items=items,
        each=each,
        compare=compare_of(compare, markup=markup),
        content_options=content_options_of(content_select, content_drop, no_links=no_links),
        metadata=metadata,
        usable_for=usable_for or (),
        dedupe=dedupe,
        prune=prune,
        chunk_size=chunk_size,
    )
    crawl = await (await client.crawl(name))._row()
    old = None if changed_since is None else await (await client.crawl(changed_since))._row()

    # Leaving by an exception removes the draft.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    unit = "items" if items and each is None else "URLs"
    # The rows, or what the next program in a pipe makes of them, would share the terminal.
    progress = CountLine(unit, is_shown=_ends_on_disk(path))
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
    content_select: ContentSelect = None,
    content_drop: ContentDrop = None,
    no_links: NoLinks = False,
    metadata: Metadata = False,
    as_json: Json = False,
) -> None:
    """Print one stored page's main content. A redirect is followed."""
    from crawlctl.client.explaining import dropped_route, find
    from crawlctl.reading.documents.errors import UnreadableDocument
    from crawlctl.reading.pool.pool import Pool
    from crawlctl.results.datasets.loading import source_in
    from crawlctl.results.export_request import content_flag, content_options_of, form_of
    from crawlctl.results.pages import Page, posted_body
    from crawlctl.results.stored_page import content_of, metadata_of, selector_warnings, stored_body

    if raw and (as_json or content):
        raise UsageError("--raw prints the body alone; leave out --json and --content.")
    options = content_options_of(content_select, content_drop, no_links=no_links)
    if raw and (flag := content_flag(options)):
        raise UsageError(f"--raw prints the body as it is stored; leave out {flag}.")
    if metadata and not as_json:
        raise UsageError("--metadata adds to the page's row; give --json too.")
    form = form_of(content or "markdown")
    crawl = await (await client.crawl(name))._row()
    database = await client._servers.database()
    if note := dropped_route(crawl, url):
        printing.say(note)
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
    source = source_in(row, body)
    if (source is None or (raw and source.document)) and not as_json:
        raise UsageError(f"{url} is {row.content_type}, not text; save it with --raw > FILE.")
    if raw and source:
        _show_text(source.text)
        return
    fields: dict[str, Any] = Page.from_row(row).exported()
    fields |= {"post": post} if crawl.options.spider else {}
    fields |= {"content": None} | ({"metadata": None} if metadata else {})
    try:
        async with Pool() as pool:
            if metadata:
                fields["metadata"] = await metadata_of(database, pool, crawl, row, source)
            if source and (found := await content_of(pool, row, body, form, options)):
                fields |= {"content": found.content, "title": found.title or row.title}
                for warning in await selector_warnings(pool, crawl, row, source, options):
                    printing.say(warning)
    except UnreadableDocument as error:
        why = f"{url} gives no text, since {error}; save it with --raw > FILE."
        if not as_json:
            raise UsageError(why) from None
        printing.say(why)
    except CrawlctlError:
        if as_json:
            printing.show_json(fields)
        raise
    printing.show_json(fields) if as_json else _show_text(fields["content"])


def _show_text(text: str) -> None:
    printing.show(text.replace("\r\n", "\n").removesuffix("\n"))


def _ends_on_disk(output: Path | None) -> bool:
    if output is None:
        return os.path.isfile(sys.stdout.fileno())
    return os.path.isfile(output) or os.path.isdir(output) or not os.path.exists(output)
