"""Apps with several routes to one page, as docsify has: `#/guide?id=install` names a heading.

In most apps `#/item?id=3` is a page of its own, so only a page can tell which kind it belongs to.
"""

import re
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from crawlctl.reading.document import Document
from crawlctl.reading.links import LinkKind
from crawlctl.reading.markup import TagFinder, attributes
from crawlctl.rules.fragments import route_in_path, split_anchor, split_id
from crawlctl.rules.urls import resolve, route_of

MAX_TAGS = 10_000  # scripts, links and headings that are looked at
MAX_LINKS_TRIED = 20

_TAGS = TagFinder("a", "script", "h1", "h2", "h3", "h4", "h5", "h6")
_SCRIPT = re.compile(r"/docsify(?:@[^/?]*+|(?:\.min)?\.js)?(?:\?|\Z)")
_SETTINGS = re.compile(r"\$docsify\s*+=")
_OTHER_INDEX = re.compile(r"homepage|onlyCover|alias")  # settings by which `#/` is not the README


class Docsify(NamedTuple):
    """The app that a page is part of. Get it from `docsify_of`."""

    base: str  # of the page's links
    readme_is_index: bool = False

    def page_of(self, href: str) -> str:
        """The link by the plainest route to its page. One to another app stays as it is."""
        address = href.partition("#")[0]
        is_own = not address or resolve(address, self.base) == self.base.partition("#")[0]
        if not (is_own and route_of(href).startswith("#/")):
            return href
        path, question_mark, query = route_of(split_id(href)[0]).partition("?")
        names = _without_dots(path.split("/")[1:])
        if self.readme_is_index and names[-1] == "README":
            names[-1] = ""
        return f"{address}#/{'/'.join(names)}{question_mark}{query}"

    def rewrite_links(self, document: Document) -> None:
        document.links = [
            link._replace(href=self.page_of(link.href)) if link.kind is LinkKind.PAGE else link
            for link in document.links
        ]
        if notes := document.notes:  # for the report, which checks that the headings are there
            fragments = {self._with_anchor(href): text for href, text in notes.fragments.items()}
            document.notes = notes._replace(fragments=fragments)

    def _with_anchor(self, href: str) -> str:
        page = self.page_of(href)
        return href if page == href else f"{page}#{split_id(href)[1] or split_anchor(href)[1]}"


def docsify_of(html: str, url: str, base: str) -> Docsify | None:
    """None unless the page runs docsify or, like it, links to a heading of its own by `?id=`."""
    has_script = False
    headings: set[str] = set()
    links: dict[str, str] = {}  # by the id that each names
    for name, source, start, end in islice(_TAGS.find(html), MAX_TAGS):
        found = attributes(source)
        if name == "script":
            if _SETTINGS.search(html, start, end):
                return Docsify(base, readme_is_index=not _OTHER_INDEX.search(html, start, end))
            has_script |= _SCRIPT.search("/" + found.get("src", "")) is not None
        elif name == "a":
            href, anchor = split_id(found.get("href", ""))
            if anchor and not anchor.isdigit():  # a number is a record's
                links.setdefault(unquote(anchor), href)
        elif "id" in found:
            headings.add(found["id"])
    to_headings = (href for anchor, href in links.items() if anchor in headings)
    targets = filter(None, (resolve(href, base) for href in islice(to_headings, MAX_LINKS_TRIED)))
    return Docsify(base) if has_script or _page(url) in map(_page, targets) else None


def _page(url: str) -> str:
    return unquote(route_in_path(split_id(url)[0]))


def _without_dots(names: list[str]) -> list[str]:
    """Docsify leaves a link's `./` and `../` in the route. One above the app's folder must stay."""
    *folders, last = names
    kept: list[str] = []
    for name in folders:
        if name == ".." and kept and kept[-1] != "..":
            kept.pop()
        elif name != ".":
            kept.append(name)
    return [*kept, last]
