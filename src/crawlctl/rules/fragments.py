"""What the part of a link after `#` means to a browser."""

import re
from collections.abc import Container
from urllib.parse import unquote

from crawlctl.rules.urls import EMPTY_ROUTES, route_of

MAX_FRAGMENT = 1000  # characters; a longer one is data for a script

# A page of an app that its script draws. A bare `#/` or `#!` only stands for "do nothing".
HASH_ROUTE = re.compile(r"#(?:!/?|/)[^\s/]")


_QUERY = re.compile(r"\?[^#]*")


def route_target(url: str) -> str:
    """The path and query that its app's router sees: `/a?b` of `#/a?b` or `#!a?b`. Else empty."""
    route = route_of(url)
    return "/" + route[1:].removeprefix("!").removeprefix("/") if route else ""


def route_in_path(url: str) -> str:
    """`/app#/a?b` as `/app/a?b`, for the rules that judge a page by its path and query."""
    if not (route := route_of(url)):
        return url
    address = url.partition("#")[0]
    if route in EMPTY_ROUTES:
        return address
    path, _, query = address.partition("?")
    route_path, _, route_query = route_target(url).partition("?")
    if route_path != "/":
        path = path.removesuffix("/") + route_path
    query = "&".join(filter(None, (query, route_query)))
    return f"{path}?{query}" if query else path


def without_empty_route(url: str) -> str:
    return url.partition("#")[0] if route_of(url) in EMPTY_ROUTES else url


def without_queries(url: str) -> str:
    """Less its own query, and its route's."""
    return _QUERY.sub("", url) if "#" in url else url.partition("?")[0]


def split_anchor(href: str) -> tuple[str, str]:
    """A link with any route, and the place that it names in that page."""
    address, _, fragment = href.partition("#")
    route = route_of(href)
    return address + route, fragment.partition("#")[2] if route else fragment


def split_id(href: str) -> tuple[str, str]:
    """A link less the `id` in its route's query, and that id. To docsify it is an anchor."""
    route = route_of(href) if "id=" in href else ""
    path, _, query = route.partition("?")
    params = query.split("&")
    if not (ids := [param[3:] for param in params if param.startswith("id=")]):
        return href, ""
    others = "&".join(param for param in params if not param.startswith("id="))
    return href.partition("#")[0] + path + (f"?{others}" if others else ""), ids[0]


def within_route(href: str, base: str) -> str:
    """On the page `#/guide`, a link to `#install` means `#/guide#install`."""
    is_anchor = href.startswith("#") and len(href) > 1 and not route_of(href)
    return route_of(base) + href if is_anchor else href


def missing_id(ids: Container[str], fragment: str) -> str | None:
    """The id that a fragment names, unless it is among `ids`.

    The page's top, a passage of text, and what is meant for a script name none.
    """
    if fragment in ids or len(fragment) > MAX_FRAGMENT:
        return None
    name = fragment.rstrip().partition(":~:")[0]
    if not name or name.lower() == "top" or name[0] in "/!?" or "=" in name:
        return None
    decoded = unquote(name)
    # GitHub's scripts, and their like, try a prefix too.
    spellings = name, decoded, f"user-content-{decoded}"
    return None if any(spelling in ids for spelling in spellings) else name
