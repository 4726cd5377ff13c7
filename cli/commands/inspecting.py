"""The commands that explain a crawl: status, why and failed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from crawlctl.cli.connecting import with_client
from crawlctl.cli.output import say, shortened, show, show_json, table
from crawlctl.cli.parameters import Json, Name
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.states import State
from crawlctl.rules.units import plural

if TYPE_CHECKING:
    from crawlctl.client.client import Client
    from crawlctl.client.explaining import Attempt, Explanation, Scraping

WATCH_EVERY = 1.0
CHARACTERS_SHOWN = 200  # of a POST's body, or a Follow's data


@with_client
async def status(
    client: "Client",
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", show_default=False)] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Refresh until the crawl ends.")] = False,
    as_json: Json = False,
) -> None:
    """Show what a crawl is doing and why, or list all crawls."""
    import asyncio

    from crawlctl.cli.summary import describe, overview

    if watch and not as_json:
        from crawlctl.cli.watch.loops import watch_all, watch_crawl

        if name is None:
            await watch_all(client, WATCH_EVERY)
        else:
            await watch_crawl(await client.crawl(name), WATCH_EVERY)
        return
    while True:
        crawls = await client.crawls() if name is None else [await client.crawl(name)]
        statuses = await asyncio.gather(*(crawl.status() for crawl in crawls))
        if as_json:
            show_json(statuses if name is None else statuses[0])
        else:
            show(overview(statuses) if name is None else describe(statuses[0]))
        if not watch or (name is not None and statuses[0].state is not State.RUNNING):
            return
        await asyncio.sleep(WATCH_EVERY)


@with_client
async def why(
    client: "Client",
    name: Name,
    url: Annotated[str, typer.Argument(metavar="URL", help="In any spelling, or only its path.")],
    as_json: Json = False,
) -> None:
    """Explain what became of a URL, also one that was left out or never found."""
    found = await (await client.crawl(name))._explain(url)
    if not as_json:
        show("\n".join(_explained(found)))
        return
    known = found.page.exported() if found.page else {"outcome": None, "reason": None}
    extras = {"explanation": found.explanation, "path": found.path, "history": found.attempts}
    show_json({"url": found.url} | known | extras | asdict(found.scraping))


@with_client
async def failed(client: "Client", name: Name, as_json: Json = False) -> None:
    """List a crawl's dead letters, with each attempt."""
    crawl, count = await client.crawl(name), 0
    async for page, attempts, scraping in crawl._dead_letters():
        count += 1
        if as_json:
            show_json(page.exported() | {"history": attempts} | asdict(scraping))
        else:
            show(page.url if scraping.post is None else f"{page.url} {_post(scraping)}")
            if page.reason == Reason.SPIDER_ERROR:
                show(indent(scraping.traceback or page.detail or "", "  "))
            else:
                show(_attempts(attempts) if attempts else f"  {page.detail}")
    retry = f"; `crawlctl retry {crawl.name}` tries again" if count else ""
    say(f"{plural(count, 'dead letter')}{retry}.")


def _explained(found: "Explanation") -> Iterator[str]:
    yield found.url
    yield found.explanation
    if not (page := found.page):
        return
    scraping = found.scraping
    data = json.dumps(scraping.data, ensure_ascii=False)
    facts = {
        "Outcome": page.outcome + (f" ({page.reason})" if page.reason else ""),
        "Found as": page.original_url != page.url and page.original_url,
        "Title": page.title,
        "Depth": str(page.depth),
        "Request": scraping.post is not None and _post(scraping),
        "Callback": scraping.callback,
        "Data": scraping.data and shortened(data, CHARACTERS_SHOWN),
        "Items": (scraping.items or scraping.callback) and f"{scraping.items:,}",
    }
    yield "\n" + table([fact for fact in facts.items() if fact[1]])
    if scraping.printed:
        yield "\nThe spider printed:\n" + indent(scraping.printed, "  ")
    if scraping.traceback:
        yield f"\n{scraping.traceback}"
    if len(found.path) > 1:
        yield "\nPath from a seed:"
        yield from (f"  {url}" for url in found.path)
    if found.attempts:
        yield "\nAttempts:\n" + _attempts(found.attempts)


def _post(scraping: "Scraping") -> str:
    return f"POST {shortened(scraping.post or '', CHARACTERS_SHOWN)}".rstrip()


def _attempts(attempts: Sequence["Attempt"]) -> str:
    rows = [
        (
            attempt.number,
            f"{attempt.started_at.astimezone():%Y-%m-%d %H:%M:%S}",
            f"{attempt.elapsed_ms:,} ms",
            attempt.outcome,
            attempt.detail or f"Status {attempt.status}.",
        )
        for attempt in attempts
    ]
    return table(rows, "  ")
