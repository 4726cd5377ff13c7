"""The commands that stop a crawl: pause, cancel and delete. And `sweep`, which tidies up."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from crawlctl.cli.connecting import with_client
from crawlctl.cli.output import say, show_json
from crawlctl.cli.parameters import Json, Name
from crawlctl.rules.errors import BodyStoreUnavailable, UsageError
from crawlctl.rules.units import format_size, plural

if TYPE_CHECKING:
    from crawlctl.client.client import Client
    from crawlctl.client.crawl import Crawl


@with_client
async def pause(client: "Client", name: Name, as_json: Json = False) -> None:
    """Start no more requests until `resume`."""
    crawl = await client._crawl_to_change(name)
    await _report(crawl, await crawl.pause(), as_json)


@with_client
async def cancel(client: "Client", name: Name, as_json: Json = False) -> None:
    """End a crawl, and keep what it has fetched."""
    crawl = await client._crawl_to_change(name)
    await _report(crawl, await crawl.cancel(), as_json)


@with_client
async def delete(
    client: "Client",
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> int:
    """Remove a crawl and all that it stored."""
    crawl = await client._crawl_to_change(name)
    if not yes:
        status = await crawl.status()
        urls = plural(sum(status.counts.values()), "URL")
        print(
            f"Delete the {status.state} crawl {name}, with {urls}? [y/N] ", end="", file=sys.stderr
        )
        if not (answer := _answer()):
            say("")
            raise UsageError("There is nobody to ask; add --yes to delete it.")
        if answer.strip().lower() not in ("y", "yes"):
            say("Nothing was deleted.")
            return 1
    await crawl.delete()
    say(f"Deleted the crawl {name}.")
    return 0


@with_client
async def sweep(client: "Client") -> None:
    """Free the bodies that no crawl needs, as after a crash. Crawls may run meanwhile."""
    from crawlctl.store.queries import sweeping

    freed = await sweeping.sweep(await client._servers.database())
    bodies = "1 body" if freed.bodies == 1 else f"{freed.bodies:,} bodies"
    packs = f"{plural(freed.packs, 'pack')} ({format_size(freed.pack_bytes)})"
    say(f"Freed {bodies} in PostgreSQL, and {packs} in body stores.")
    if freed.failures:
        raise BodyStoreUnavailable(" ".join(freed.failures))


def _answer() -> str:
    from crawlctl.interrupts import interruptible

    sys.stderr.flush()
    with interruptible():
        return sys.stdin.readline()


async def _report(crawl: "Crawl", changed: bool, as_json: bool) -> None:
    status = await crawl.status()
    say(status.diagnosis if changed else f"{crawl.name} is {status.state} already.")
    if as_json:
        show_json(status)
