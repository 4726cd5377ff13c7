"""The screenshot command."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crawlctl.cli.connecting import with_client
from crawlctl.cli.output import say, show_json
from crawlctl.cli.parameters import Json, Name
from crawlctl.cli.progress_line import ProgressLine
from crawlctl.rules.errors import UsageError
from crawlctl.rules.pictures import FORMATS, Style
from crawlctl.rules.units import plural

if TYPE_CHECKING:
    from crawlctl.client.client import Client
    from crawlctl.client.screenshots import ScreenshotRequest


@with_client
async def screenshot(
    client: "Client",
    name: Name,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For the files and index.jsonl.")
    ],
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Only pages whose path and query match. Repeatable."),
    ] = None,
    full_page: Annotated[
        bool, typer.Option("--full-page", help="The whole page, not only the first screen.")
    ] = False,
    format: Annotated[str, typer.Option(metavar="|".join(FORMATS), help="Default: png.")] = "png",
    as_json: Json = False,
) -> int:
    """Take pictures of a crawl's pages in Chromium. Run again, it takes only what is missing."""
    import asyncio

    from crawlctl.client.screenshots import ScreenshotRequest
    from crawlctl.results.screenshots import INDEX, write_screenshots
    from crawlctl.workflows.messages import CrawlRef

    style = Style.checked(format, full_page)
    _check_folder(output)
    crawl, servers = await client.crawl(name), client._servers
    request = ScreenshotRequest(servers, CrawlRef(crawl._id, crawl.name), style, include or ())
    try:
        chosen, missing = await request.place()
        if not chosen:
            which = " that matches --include" if include else ""
            raise UsageError(
                f"{crawl.name} has no fetched HTML page{which}; `crawlctl export` lists all."
            )
        say(f"{plural(chosen, 'page')} chosen, {missing:,} to take.")
        await _follow(request, chosen)
    except asyncio.CancelledError:
        if task := asyncio.current_task():
            task.uncancel()
        await request.withdraw()
        say("Stopped. The same command keeps what was taken, and goes on.")
        return 130
    await crawl._row()  # raises if it was deleted meanwhile
    database = await servers.database()
    counts = await write_screenshots(database, crawl._id, style, request.is_chosen, output)
    pictures, partial, failed = (counts[key] for key in ("pictures", "partial", "failed"))
    say(
        f"{plural(pictures, 'picture')} in {output}, {partial:,} of them partial; "
        f"{failed:,} failed. {output / INDEX} lists them{', with why' * bool(partial or failed)}."
    )
    if as_json:
        show_json({"pictures": pictures, "partial": partial, "failed": failed})
    return int(not pictures)


def _check_folder(path: Path) -> None:
    """Now, and not after hours of work."""
    nearest = next(place for place in (path, *path.absolute().parents) if os.path.exists(place))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"{nearest} is no folder that can be written; choose another with -o.")


async def _follow(request: "ScreenshotRequest", chosen: int) -> None:
    line, said = ProgressLine(), None
    try:
        async for pending, obstacle in request.watch():
            if obstacle and obstacle != said:
                line.say(said := obstacle)
            line.draw(f"{max(0, chosen - pending):,} done, {pending:,} pending")
    finally:
        line.clear()
