"""The commands that set a crawl going: start, demo, resume, add, retry and wait."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from crawlctl.cli.config import changes_for_resume, with_config
from crawlctl.cli.connecting import with_client
from crawlctl.cli.output import say
from crawlctl.cli.parameters import ADJUSTABLE, Detach, Json, MoreSeeds, Name, with_options
from crawlctl.cli.progress_line import counting_seeds
from crawlctl.rules.options import SPECS
from crawlctl.rules.states import ENDED_STATES, State
from crawlctl.rules.units import plural

if TYPE_CHECKING:
    from crawlctl.client.client import Client

Urls = Annotated[
    list[str] | None,
    typer.Argument(metavar="[URL]...", help="A URL without a scheme is https.", show_default=False),
]


@with_client
@with_options(SPECS, defaults=True)
async def start(
    client: "Client",
    urls: Urls = None,
    name: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the first seed's host.")
    ] = None,
    seeds: MoreSeeds = None,
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="A TOML file of these options.")
    ] = None,
    detach: Detach = False,
    as_json: Json = False,
    **flags: Any,
) -> int:
    """Crawl from these URLs, and show progress until the crawl ends."""
    from crawlctl.cli.following import see_through

    urls, keywords = with_config(config, urls, name, seeds, flags)
    with counting_seeds(client):
        crawl = await client.start(*urls, **keywords)
    say(f"Started the crawl {crawl.name}.")
    return await see_through(crawl, detach=detach, as_json=as_json)


@with_client
async def demo(client: "Client", as_json: Json = False) -> int:
    """Serve a small sample site on this machine, and crawl it."""
    from crawlctl.cli.demo_site import address_for_workers, sample_site
    from crawlctl.cli.following import follow
    from crawlctl.rules.arguments import first_free

    database = await client._servers.database()
    async with database.connection() as connection:
        address = address_for_workers(connection.fileno())
    with sample_site(address) as url:
        name = first_free("demo", {crawl.name for crawl in await client.crawls()})
        say(f"Serving a sample site, and running: crawlctl start {url} --name {name} --delay 0.2")
        crawl = await client.start(url, name=name, delay=0.2)
        try:
            return await follow(crawl, as_json=as_json)
        except BaseException:
            await crawl.cancel()  # its site is about to go
            raise


@with_client
@with_options(ADJUSTABLE)
async def resume(
    client: "Client",
    name: Name,
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="A TOML file to take these options from.")
    ] = None,
    detach: Detach = False,
    as_json: Json = False,
    **flags: Any,
) -> int:
    """Go on with a crawl, or change a running one. `none` lifts a budget."""
    from crawlctl.cli.following import see_through

    crawl = await client._crawl_to_change(name)
    await crawl.resume(**changes_for_resume(config, flags))
    say(f"Resumed the crawl {name}.")
    return await see_through(crawl, detach=detach, as_json=as_json)


@with_client
async def add(
    client: "Client",
    name: Name,
    urls: Urls = None,
    seeds: MoreSeeds = None,
    detach: Detach = False,
    as_json: Json = False,
) -> int:
    """Give a crawl more seeds. One that has ended runs again, and is followed to its end."""
    from crawlctl.cli.following import see_through
    from crawlctl.cli.output import show_json
    from crawlctl.client.starting import named_seeds

    named_seeds(urls or ())  # before the look-up of the crawl starts a database
    crawl = await client._crawl_to_change(name)
    had_ended = (await crawl._row()).state in ENDED_STATES
    with counting_seeds(client):
        count = await crawl.add(*urls or (), seeds=seeds)
    say(f"Added {plural(count, 'URL')} to {name}." if count else f"None of these is new to {name}.")
    if had_ended and count:
        return await see_through(crawl, detach=detach, as_json=as_json)
    status = await crawl.status()
    if status.state is State.PAUSED:
        say(status.diagnosis)
    if as_json:
        show_json(status)
    return 0


@with_client
async def retry(
    client: "Client", name: Name, urls: Urls = None, detach: Detach = False, as_json: Json = False
) -> int:
    """Try a crawl's dead letters again, or these failed URLs."""
    from crawlctl.cli.following import see_through
    from crawlctl.cli.output import show_json

    crawl = await client._crawl_to_change(name)
    if not (count := await crawl.retry(*urls or ())):
        say(f"{name} has no dead letters.")
        if as_json:
            show_json(await crawl.status())
        return 0
    say(f"Trying {plural(count, 'URL')} again.")
    return await see_through(crawl, detach=detach, as_json=as_json)


@with_client
async def wait(client: "Client", name: Name, as_json: Json = False) -> int:
    """Show a crawl's progress until it ends. Ctrl-C leaves it running."""
    from crawlctl.cli.following import follow

    return await follow(await client.crawl(name), as_json=as_json)
