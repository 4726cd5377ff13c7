"""A link, as the readers of HTML, CSS and sitemaps report it."""

from enum import StrEnum
from typing import NamedTuple


class LinkKind(StrEnum):
    PAGE = "page"
    ASSET = "asset"
    SITEMAP = "sitemap"


class Link(NamedTuple):
    href: str  # As found, not resolved.
    text: str
    rel: str
    kind: LinkKind
