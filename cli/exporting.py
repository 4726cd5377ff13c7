"""The export command."""

from typing import TYPE_CHECKING, Annotated

import typer

from crawlctl.cli.connecting import with_client
from crawlctl.cli.output import show_json
from crawlctl.cli.parameters import Name

if TYPE_CHECKING:
    from crawlctl.client.client import Client


@with_client
async def export(
    client: "Client",
    name: Name,
    outcome: Annotated[
        list[str] | None, typer.Option(metavar="OUTCOME", help="Only these. Repeatable.")
    ] = None,
) -> None:
    """Write a JSON line for each URL that entered the crawl."""
    from crawlctl.results.pages import Page, chosen_outcomes
    from crawlctl.store import pages

    crawl = await client.crawl(name)
    async with pages.snapshot(await crawl._servers.database()) as connection:
        async for rows in pages.every(connection, crawl._id, chosen_outcomes(outcome)):
            for row in rows:
                show_json(Page.from_row(row).exported())
