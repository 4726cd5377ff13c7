"""The diff command."""

import json
from collections import Counter
from collections.abc import AsyncIterable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from crawlctl.cli.connecting import with_client
from crawlctl.cli.content_flags import Compare, ContentDrop, ContentSelect, Markup, NoLinks
from crawlctl.cli.output import say, shortened, show, show_json
from crawlctl.cli.parameters import Json
from crawlctl.rules.errors import UsageError
from crawlctl.rules.requests import post_of
from crawlctl.rules.states import State

if TYPE_CHECKING:
    from crawlctl.client.client import Client
    from crawlctl.results.diff import Comparison, Difference
    from crawlctl.results.item_diff.comparison import ItemDifference
    from crawlctl.store.queries.pages import PageRow

CHARACTERS_SHOWN = 200  # of a value; --json has all

Found = TypeVar("Found", "Difference", "ItemDifference")


@with_client
async def diff(
    client: "Client",
    old: Annotated[str, typer.Argument(metavar="OLD", help="The earlier crawl.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The later crawl.")],
    url: Annotated[
        str | None,
        typer.Argument(metavar="[URL]", help="Show how this page's text changed."),
    ] = None,
    compare: Compare = None,
    markup: Markup = False,
    content_select: ContentSelect = None,
    content_drop: ContentDrop = None,
    no_links: NoLinks = False,
    items: Annotated[
        bool, typer.Option("--items", help="Compare the items of --spider or --each.")
    ] = False,
    key: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD", help="With --items, a field that identifies an item. Repeatable."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the pages or items that were added, changed or removed between two crawls.

    One that NEW may only have missed, through a budget, a cancel or an outage, is unknown and
    never removed.
    """
    from crawlctl.client.explaining import dropped_route, find
    from crawlctl.reading.pool.pool import Pool
    from crawlctl.results.datasets.selectors import ContentSelectors
    from crawlctl.results.diff import Comparison
    from crawlctl.results.export_request import compare_of, content_flag, content_options_of
    from crawlctl.results.item_diff.comparison import ItemComparison
    from crawlctl.results.items import require_items
    from crawlctl.results.unread import UnreadPages
    from crawlctl.store.queries.pages import snapshot

    how = compare_of(compare, markup=markup)
    for_pages = {"--markup": markup, "--compare": compare is not None, "A URL": url is not None}
    _check_flags(next(filter(for_pages.get, for_pages), None), items=items, has_key=bool(key))
    options = content_options_of(content_select, content_drop, no_links=no_links)
    if (flag := content_flag(options)) and how != "content":
        raise UsageError(f"{flag} shapes a page's main content; give --compare content too.")
    rows = [await (await client.crawl(name))._row() for name in (old, new)]
    for row in rows:
        if row.state is State.DELETING:
            raise UsageError(f"{row.name} is half deleted, so it cannot be compared.")
        if row.state is State.RUNNING:
            say(f"{row.name} is still running; this is what it has so far.")
        if items:
            require_items(row, "leave out --items and --key to compare pages")
        elif row.options.keep != "body" and how != "markup":
            say(f"{row.name} kept no bodies, so a change in markup counts as a change too.")
    database = await client._servers.database()
    if key:
        async with snapshot(database) as connection:
            differences = ItemComparison(connection, rows[0], rows[1], key, say).differences()
            await _list(differences, _item_line, as_json)
        return
    page = None
    if url is not None:
        found = [await find(database, row, url) for row in reversed(rows)]
        known = [row for _, row in found if row]
        # A URL means its GET, if either crawl made one.
        if (page := min(known, key=lambda row: bool(post_of(row.request)), default=None)) is None:
            raise UsageError(f"Neither crawl has {found[0][0]}; `crawlctl why` says why.")
        if note := dropped_route(rows[1], url):
            say(note)
    unread, selectors = UnreadPages(say), ContentSelectors(options)
    async with snapshot(database) as connection, Pool() as pool:
        comparison = Comparison(connection, rows[0], rows[1], pool, unread, how, selectors)
        if page is None:
            await _list(comparison.differences(), _line, as_json)
        else:
            await _show_page(comparison, page, as_json)
    for warning in selectors.warnings(rows[1].name):
        say(warning)
    unread.sum_up()


def _check_flags(for_pages: str | None, *, items: bool, has_key: bool) -> None:
    if items and not has_key:
        raise UsageError("--items needs --key FIELD, a field that tells one item from another.")
    if has_key and not items:
        raise UsageError("--key pairs items; give --items too.")
    if items and for_pages:
        raise UsageError(f"{for_pages} is for pages; leave it or --items out.")


async def _list(
    differences: AsyncIterable[Found], line: Callable[[Found], str], as_json: bool
) -> None:
    from crawlctl.results.diff import Change

    counts = Counter(dict.fromkeys(Change, 0))
    async for found in differences:
        counts[found.change] += 1
        show_json(found) if as_json else show(line(found))
    say(", ".join(f"{count:,} {change}" for change, count in counts.items()) + ".")


async def _show_page(comparison: "Comparison", row: "PageRow", as_json: bool) -> None:
    from crawlctl.results.diff import Change
    from crawlctl.results.pages import posted_body

    found = await comparison.difference(row)
    text, post = None, posted_body(row.request)
    is_known = found and found.change is not Change.UNKNOWN
    if is_known and (text := await comparison.text_diff(row)) is None:
        say("There is no text to compare: it is not text, was not kept or could not be read.")
    if as_json:
        change, detail = (found.change, found.detail) if found else (None, None)
        show_json({"url": row.url, "change": change, "detail": detail, "diff": text, "post": post})
    elif found:
        show(f"{_line(found)}\n{text}" if text else _line(found))
    else:
        say(f"{_request(row.url, post)} has not changed.")


def _line(found: "Difference") -> str:
    return f"{found.change:8} {_request(found.url, found.post)}  {found.detail or ''}".rstrip()


def _request(url: str, post: str | None) -> str:
    return url if post is None else f"{url} POST {_short(post)}"


def _item_line(found: "ItemDifference") -> str:
    old, new = found.old or {}, found.new or {}
    if found.key is None:
        which = _as_json({name: value for name, value in (old | new).items() if name != "_url"})
    else:
        which = " ".join(f"{_name(name)}={_as_json(value)}" for name, value in found.key.items())
    lines = [f"{found.change:8} {which}  {found.url}  {found.detail or ''}".rstrip()]
    for name in found.fields:
        was, now = (_as_json(item[name]) if name in item else "(absent)" for item in (old, new))
        lines.append(f"{'':8}   {_name(name)}: {was} -> {now}")
    return "\n".join(lines)


def _name(field: str) -> str:
    """Quoted if it could pass for more than a name, as with a line break."""
    return _short(field) if field.isidentifier() else _as_json(field)


def _as_json(value: object) -> str:
    return _short(json.dumps(value, ensure_ascii=False))


def _short(text: str) -> str:
    return shortened(text, CHARACTERS_SHOWN)
