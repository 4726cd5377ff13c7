"""The parse command."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from crawlctl.cli.connecting import with_client
from crawlctl.cli.output import say, show_json
from crawlctl.cli.parameters import Detach, Json, Name
from crawlctl.cli.progress_line import CountLine
from crawlctl.rules.errors import UsageError
from crawlctl.rules.requests import callback_of, post_of
from crawlctl.rules.states import State
from crawlctl.rules.units import plural

if TYPE_CHECKING:
    from crawlctl.client.client import Client
    from crawlctl.client.crawl import Crawl
    from crawlctl.reading.links import FollowedLink
    from crawlctl.reading.spiders.stored import Replayed


@with_client
async def parse(
    client: "Client",
    name: Name,
    spider: Annotated[str, typer.Option(metavar="FILE", help="The spider to run.")],
    url: Annotated[
        str | None,
        typer.Argument(metavar="[URL]", help="Or only its path.", show_default=False),
    ] = None,
    callback: Annotated[
        str | None,
        typer.Option(metavar="FUNCTION", help="With a URL, call this in place of its own."),
    ] = None,
    detach: Detach = False,
    as_json: Json = False,
) -> int:
    """Run a spider on stored pages.

    With a URL, print what it yields for that page, and store nothing. Without, the crawl takes this
    spider: its items are replaced, and only URLs that are new to it are requested.
    """
    from crawlctl.client.parsing import parse_one

    if callback and url is None:
        raise UsageError("--callback is for one page; give its URL too.")
    if url is None:
        crawl = await client._crawl_to_change(name)
        return await _parse_all(crawl, spider, detach=detach, as_json=as_json)
    result = await parse_one(await client.crawl(name), spider, url, callback)
    (_show_as_json if as_json else _show)(result)
    return int(result.scraped.failure is not None)


async def _parse_all(crawl: "Crawl", spider: str, *, detach: bool, as_json: bool) -> int:
    from crawlctl.cli.following import see_through
    from crawlctl.cli.summary import describe
    from crawlctl.client.parsing import parse_all

    progress = CountLine("URLs")
    try:
        parsed = await parse_all(crawl, spider, progress.update)
    finally:
        progress.clear()
    status = await crawl.status()
    failed = f", and failed on {parsed.failed:,}" if parsed.failed else ""
    pages = plural(parsed.pages, "stored page")
    say(f"The spider gave {plural(status.items, 'item')} from {pages}{failed}.")
    if status.state is State.RUNNING:
        return await see_through(crawl, detach=detach, as_json=as_json)
    say(describe(status))
    if as_json:
        show_json(status)
    return 0


def _show(result: "Replayed") -> None:
    scraped = result.scraped
    if scraped.printed:
        say(scraped.printed)
    if failure := scraped.failure:
        say(f"{failure.traceback}\n\nThe spider failed. {failure.detail}".lstrip())
        return
    for item in _items(result):
        show_json(item)
    for link in scraped.links:
        show_json({"_follow": _as_json(link, result)})
    say(
        f"{scraped.callback} gave {plural(scraped.items.number, 'item')} and "
        f"{plural(len(scraped.links), 'Follow')}. Nothing was stored."
    )


def _show_as_json(result: "Replayed") -> None:
    scraped, failure = result.scraped, result.scraped.failure
    show_json(
        {
            "callback": scraped.callback,
            "items": _items(result),
            "follows": [_as_json(link, result) for link in scraped.links],
            "printed": scraped.printed,
            "error": failure and failure.detail,
            "traceback": failure and failure.traceback,
        }
    )


def _items(result: "Replayed") -> Any:
    import orjson

    return orjson.loads(result.scraped.items.json or "[]")


def _as_json(link: "FollowedLink", result: "Replayed") -> dict[str, Any]:
    import orjson

    from crawlctl.rules.urls import resolve

    post = post_of(link.request)
    return {
        "url": resolve(link.href, result.base, result.encoding) or link.href,
        "callback": callback_of(link.request),
        "data": orjson.loads(link.request.get("data", "{}")),
        "priority": link.priority,
        "method": "POST" if post else "GET",
        "body": post and post["body"],
    }
