"""What an audit needs of one page. This runs for every page, so few of them get a tree."""

import dataclasses
import re
from itertools import islice
from typing import NamedTuple, TypedDict

from crawlctl.reading.audit.sketch import sample_of, sketch_of
from crawlctl.reading.audit.soft_404 import says_not_found
from crawlctl.reading.html import MAX_LINK_MARKUP, MAX_LINK_TEXT, HtmlPage, one_line
from crawlctl.reading.links import LinkNotes
from crawlctl.reading.login_pages import is_bare_login_form
from crawlctl.reading.markup import TagFinder, attributes, visible_text
from crawlctl.reading.placeholders import MAX_TEXT_BESIDE_SIGN
from crawlctl.reading.shells import looks_like_shell
from crawlctl.rules.fragments import HASH_ROUTE, route_in_path
from crawlctl.rules.outcomes import Sign
from crawlctl.rules.scope import site_of, www_twin
from crawlctl.rules.urls import resolve

MAX_ID_CHARACTERS = 1_000_000  # of all of a page's ids together
MAX_EXAMPLES = 5
MAX_ROUTES_TRIED = 20
OPENING = 3000  # characters of markup
# Only a page within these limits is parsed to see whether it is an empty shell.
MAX_SHELL_LINKS = 50
MAX_SHELL_TEXT = 600
MAX_SHELL_MARKUP = 30_000  # less its scripts and styles; a hostile tree of more is slow to build

_NO_SIGN = Sign(0)
_HEADING_END = re.compile(r"</?h[1-6][\s>]", re.IGNORECASE)
_INLINE_CODE = re.compile(r"(<(script|style)\b[^<>]*+>).*?(?=</\2|\Z)", re.IGNORECASE | re.DOTALL)
_HEADING_START = re.compile(r"<h1\b[^<>]*+>")
_IMAGES = TagFinder("img")


class Fault(TypedDict):
    count: int
    examples: list[str]  # URLs as they are written


class Faults(TypedDict, total=False):
    without_alt: Fault
    mixed_content: Fault
    hash_route: str  # the first that it links to


class PageAudit(NamedTuple):
    description: str  # empty if it has none
    heading: str  # its first <h1>; likewise
    ids: str | None  # one to a line; None if a browser may well find others
    sketch: bytes | None
    faults: Faults | None
    opening: str  # a small page whole; or else its title, and the start of its own content
    signs: Sign
    says_not_found: bool


def audit_page(page: HtmlPage, text: str, url: str, base: str, refresh: str | None) -> PageAudit:
    """`base` and `refresh` are the page's, resolved."""
    if text.endswith('<h1 class="app-name">', 0, page.starts.get("h1", 0)):
        page = _past_docsify_sidebar(page, text)
    start, end = _own_content(page, text)
    heading = _heading(text, page.starts["h1"]) if "h1" in page.starts else ""
    sample = sample_of(text, start, end)
    is_shell = page.has_script and not page.refresh and _is_shell(page, text, start, end, sample)
    route = _hash_route(page, url, base, sample) if page.fragments else None
    signs = Sign.SCRIPT_SHELL if is_shell else _NO_SIGN
    if route:
        signs |= Sign.HASH_ROUTES
    if page.asks_for_password and _is_login_page(text, route_in_path(url), sample):
        signs |= Sign.LOGIN_FORM
    if refresh and site_of(refresh) not in (site_of(url), www_twin(site_of(url))):
        signs |= Sign.REFRESH_ELSEWHERE
    return PageAudit(
        description=page.description or "",
        heading=heading,
        # A page that only sends the browser on may pass the fragment along.
        ids=None if is_shell or page.refresh else _ids(page),
        sketch=sketch_of(sample, end - start),
        faults=_faults(page, url, route),
        opening=_opening(page, text, start),
        signs=signs,
        says_not_found=says_not_found(page.title or "", heading, text, start, end),
    )


def link_notes(page: HtmlPage, url: str, base: str | None) -> LinkNotes:
    """Without the links to a place that the page itself has, which most fragments are."""
    fragments = page.fragments
    if fragments and page.ids and base == url:
        ids = set(page.ids)
        fragments = {h: text for h, text in fragments.items() if h[0] != "#" or h[1:] not in ids}
    return LinkNotes(fragments, page.images, [])


def _past_docsify_sidebar(page: HtmlPage, text: str) -> HtmlPage:
    """It has the site's name as the first <h1> of every page."""
    if (article := text.find("<article", page.starts["h1"])) < 0:
        return page
    heading = _HEADING_START.search(text, article)
    starts = {"main": article} | ({"h1": heading.end()} if heading else {})
    return dataclasses.replace(page, starts=starts)


def _own_content(page: HtmlPage, text: str) -> tuple[int, int]:
    """Roughly where it starts and ends. A menu may come first in <main>, or after an <h1>."""
    starts = page.starts
    start = max(starts.get("body", 0), starts.get("main", 0), starts.get("h1", 0))
    end = text.rfind("</main>", start) if "main" in starts else -1
    if end < 0 and starts.get("footer", 0) > start:
        end = text.rfind("<footer", start)
    return start, end if end >= 0 else len(text)


def _opening(page: HtmlPage, text: str, start: int) -> str:
    return text if len(text) < OPENING else f"{page.title or ''} {text[start : start + OPENING]}"


def _heading(text: str, start: int) -> str:
    end = _HEADING_END.search(text, start, start + MAX_LINK_MARKUP)
    markup = text[start : end.start() if end else start + MAX_LINK_MARKUP]
    if heading := one_line(visible_text(markup), MAX_LINK_TEXT):
        return heading.rstrip("¶ ") or heading  # the sign of a link to the heading
    alts = (attributes(source).get("alt", "") for _, source, _, _ in _IMAGES.find(markup))
    return one_line(" ".join(alts), MAX_LINK_TEXT)


def _ids(page: HtmlPage) -> str | None:
    ids = "\n".join(page.ids)
    return ids if len(ids) <= MAX_ID_CHARACTERS else None


def _is_shell(page: HtmlPage, text: str, start: int, end: int, sample: str) -> bool:
    # Without a heading, a long sample proves nothing: it may have fallen within a script.
    if "h1" in page.starts and not _is_short(sample):
        return False
    # A site's menus may have any number of links around an empty <main>.
    may_be_framed = "main" in page.starts and _is_short(sample, MAX_TEXT_BESIDE_SIGN)
    if len(page.links) > MAX_SHELL_LINKS and not may_be_framed:
        return False
    if not _is_short(visible_text(text[start:end])):
        return False
    markup = _INLINE_CODE.sub(r"\1", text)
    return len(markup) <= MAX_SHELL_MARKUP and looks_like_shell(
        markup.encode(errors="replace"), "utf-8"
    )


def _is_login_page(text: str, url: str, sample: str) -> bool:
    return _is_short(sample) and is_bare_login_form(url, text.encode(errors="replace"))


def _is_short(text: str, most: int = MAX_SHELL_TEXT) -> bool:
    return len(" ".join(text.split())) <= most


def _hash_route(page: HtmlPage, url: str, base: str, sample: str) -> str | None:
    """The first of its site's routes. One alone is just a deep link, unless this is an app."""
    if not HASH_ROUTE.search("\n".join(page.fragments)):
        return None
    hrefs = islice(filter(HASH_ROUTE.search, page.fragments), MAX_ROUTES_TRIED)
    resolved = filter(None, (resolve(href, base) for href in hrefs))
    routes = [route for route in resolved if site_of(route) == site_of(url)]
    styles = {route.partition("#")[2][:1] for route in routes}  # an app has only one
    is_app = page.has_script and _is_short(sample)
    return routes[0] if len(routes) > len(styles) or (routes and is_app) else None


def _faults(page: HtmlPage, url: str, route: str | None) -> Faults | None:
    faults: Faults = {"hash_route": route} if route else {}
    if page.without_alt:
        faults["without_alt"] = _fault(page.without_alt)
    if page.over_http and url.startswith("https:"):
        faults["mixed_content"] = _fault(list(dict.fromkeys(page.over_http)))
    return faults or None


def _fault(urls: list[str]) -> Fault:
    examples = [one_line(url, MAX_LINK_TEXT) for url in urls[:MAX_EXAMPLES]]
    return Fault(count=len(urls), examples=examples)
