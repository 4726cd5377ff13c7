"""The diff command."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from crawlctl.cli.connecting import with_client
from crawlctl.cli.output import say, show, show_json
from crawlctl.cli.parameters import Json
from crawlctl.rules.errors import UsageError
from crawlctl.rules.states import State

if TYPE_CHECKING:
    from crawlctl.client.client import Client
    from crawlctl.results.diff import Comparison, Difference


@with_client
async def diff(
    client: "Client",
    old: Annotated[str, typer.Argument(metavar="OLD", help="The earlier crawl.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The later crawl.")],
    url: Annotated[
        str | None,
        typer.Argument(metavar="[URL]", help="Show how this page's text changed."),
    ] = None,
    markup: Annotated[
        bool, typer.Option("--markup", help="Also count changes in markup and scripts.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List the pages that were added, changed or removed between two crawls.

    A page that NEW may only have missed, through a budget, a cancel or an outage, is unknown and
    never removed.
    """
    from crawlctl.client.explaining import find
    from crawlctl.reading.pool.pool import Pool
    from crawlctl.results.diff import Comparison
    from crawlctl.results.unread import UnreadPages
    from crawlctl.store.queries.pages import snapshot

    rows = [await (await client.crawl(name))._row() for name in (old, new)]
    for row in rows:
        if row.state is State.DELETING:
            raise UsageError(f"{row.name} is half deleted, so it cannot be compared.")
        if row.state is State.RUNNING:
            say(f"{row.name} is still running; this is what it has so far.")
        if row.options.keep != "body" and not markup:
            say(f"{row.name} kept no bodies, so a change in markup counts as a change too.")
    database = await client._servers.database()
    if url is not None:
        found = [await find(database, row, url) for row in reversed(rows)]
        if (url := next((normal for normal, page in found if page), None)) is None:
            raise UsageError(f"Neither crawl has {found[0][0]}; `crawlctl why` says why.")
    unread = UnreadPages(say)
    async with snapshot(database) as connection, Pool() as pool:
        comparison = Comparison(connection, rows[0], rows[1], pool, unread, markup=markup)
        if url is None:
            await _list(comparison, as_json)
        else:
            await _show_page(comparison, url, as_json)
    unread.sum_up()


async def _list(comparison: "Comparison", as_json: bool) -> None:
    from crawlctl.results.diff import Change

    counts = Counter(dict.fromkeys(Change, 0))
    async for found in comparison.differences():
        counts[found.change] += 1
        show_json(found) if as_json else show(_line(found))
    say(", ".join(f"{count:,} {change}" for change, count in counts.items()) + ".")


async def _show_page(comparison: "Comparison", url: str, as_json: bool) -> None:
    from crawlctl.results.diff import Change

    found = await comparison.difference(url)
    text = None
    is_known = found and found.change is not Change.UNKNOWN
    if is_known and (text := await comparison.text_diff(url)) is None:
        say("There is no text to compare: it is not text, was not kept or could not be read.")
    if as_json:
        change, detail = (found.change, found.detail) if found else (None, None)
        show_json({"url": url, "change": change, "detail": detail, "diff": text})
    elif found:
        show(f"{_line(found)}\n{text}" if text else _line(found))
    else:
        say(f"{url} has not changed.")


def _line(found: "Difference") -> str:
    return f"{found.change:8} {found.url}  {found.detail or ''}".rstrip()
