"""The recrawl command."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from crawlctl.cli.connecting import with_client
from crawlctl.cli.crawling import Urls, from_config
from crawlctl.cli.output import say
from crawlctl.cli.parameters import Detach, Json, given, with_options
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

    settings = from_config(config) if config else {}
    config_urls, config_name, config_seeds = (
        settings.pop(key, None) for key in ("urls", "name", "seeds")
    )
    crawl = await client.recrawl(
        earlier,
        *(urls or config_urls or ()),
        name=config_name if name is None else name,
        seeds=seeds or config_seeds,
        **settings | given(flags),
    )
    say(f"Started the crawl {crawl.name}; `crawlctl diff {earlier} {crawl.name}` compares the two.")
    return await see_through(crawl, detach=detach, as_json=as_json)
