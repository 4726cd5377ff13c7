"""The recrawl command."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from crawlctl.cli.commands.crawling import Urls
from crawlctl.cli.config import with_config
from crawlctl.cli.connecting import with_client
from crawlctl.cli.output import say
from crawlctl.cli.parameters import Detach, Json, with_options
from crawlctl.cli.progress_line import counting_seeds
from crawlctl.rules.options import SPECS

if TYPE_CHECKING:
    from crawlctl.client.client import Client


@with_client
@with_options(SPECS)
async def recrawl(
    client: "Client",
    earlier: Annotated[str, typer.Argument(metavar="NAME", help="The crawl to build on.")],
    urls: Urls = None,
    name: Annotated[
        str | None,
        typer.Option(metavar="NEW", help="The new crawl's name. Default: the first seed's host."),
    ] = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="FILE", help="Other seeds: a list or a CSV; - for stdin.")
    ] = None,
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="A TOML file of options to change.")
    ] = None,
    detach: Detach = False,
    as_json: Json = False,
    **flags: Any,
) -> int:
    """Crawl again under a new name, downloading only what has changed.

    The new crawl has NAME's seeds and options. URLs or --seeds replace the seeds, and each flag
    replaces that option.
    """
    from crawlctl.cli.following import see_through

    urls, keywords = with_config(config, urls, name, seeds, flags)
    with counting_seeds(client):
        crawl = await client.recrawl(earlier, *urls, **keywords)
    say(f"Started the crawl {crawl.name}; `crawlctl diff {earlier} {crawl.name}` compares the two.")
    return await see_through(crawl, detach=detach, as_json=as_json)
