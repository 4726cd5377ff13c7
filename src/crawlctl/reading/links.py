"""A link, as spiders and the readers of HTML, CSS and sitemaps report it."""

from enum import StrEnum
from typing import NamedTuple

from crawlctl.rules.requests import SpiderRequest, size_of


class LinkKind(StrEnum):
    PAGE = "page"
    ASSET = "asset"
    SITEMAP = "sitemap"


# In a crawl that takes assets, these stand as the `rel` of links that engine/visit/assets.py must
# see before they are admitted. No page's own `rel` has a line break.
FRAME = "\nframe"
IN_SCRIPT = "\nscript "  # and a javascript.Lookup


class Link(NamedTuple):
    href: str  # As found, not resolved.
    text: str
    rel: str
    kind: LinkKind


class LinkNotes(NamedTuple):
    """What the report needs to know of some of a page's links, by href."""

    fragments: dict[str, str]  # the link's text
    images: dict[str, str]  # the alt text
    declared: list[tuple[str, str]]  # with "canonical", or "hreflang" and the language


class FollowedLink(NamedTuple):
    """What a spider's `Follow` comes to."""

    href: str
    priority: int
    request: SpiderRequest
    text: str = ""
    rel: str = ""
    kind: LinkKind = LinkKind.PAGE

    @property
    def request_size(self) -> int:
        return size_of(self.request)
