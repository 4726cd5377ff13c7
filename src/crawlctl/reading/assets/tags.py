"""The files that a browser loads for one tag of a page, or for a web app manifest."""

import re
from collections.abc import Iterator, Mapping

from crawlctl.reading.assets.import_maps import json_object
from crawlctl.reading.css import css_urls

MAX_MANIFEST_BYTES = 1_000_000

Attributes = Mapping[str, str]

SOURCES = {
    **dict.fromkeys(("img", "source", "script", "audio", "track", "embed", "input"), ("src",)),
    "video": ("src", "poster"),
    "object": ("data",),
}
SVG_SOURCES = frozenset(("use", "image", "feimage"))
_RELS = frozenset(
    ("stylesheet", "icon", "apple-touch-icon", "mask-icon", "preload", "modulepreload", "manifest")
)
_RARER_RELS = frozenset(("apple-touch-icon-precomposed", "apple-touch-startup-image"))

# Where the scripts for lazy loading keep a URL until its element comes into view.
_LAZY_SOURCES = (
    *("data-src", "data-lazy-src", "data-lazy", "data-lazyload", "data-original", "data-echo"),
    "data-poster",
)
_LAZY_SRCSETS = ("data-srcset", "data-lazy-srcset", "data-original-set", "data-bgset")
_BACKGROUNDS = (
    *("background", "data-bg", "data-bg-hidpi", "data-bg-src", "data-bg-image"),
    *("data-background", "data-background-image"),
)
ON_ANY_TAG = (*_LAZY_SOURCES, *_LAZY_SRCSETS, *_BACKGROUNDS)
_ON_ANY_TAG = frozenset(ON_ANY_TAG)

_IMAGE_FILE = re.compile(r"\.(?:a?png|jpe?g|gif|webp|avif|svg|bmp|ico)(?:[?#]|\Z)", re.IGNORECASE)
_CODE_FILE = re.compile(r"\.(?:m?js|css|woff2?)(?:[?#]|\Z)", re.IGNORECASE)
# A pattern that a script fills in, or an order for Holder.js to draw a placeholder.
_NO_URL = re.compile(r"[{}<>]|%7B|holder\.js/", re.IGNORECASE)
# One candidate of `a.png 1x, b.png 2x`, with its URL as group 1. A URL may hold commas, so it runs
# to the next space. If it ends in a comma, so does the candidate; if not, the descriptor is passed
# over up to the next comma.
_SRCSET_CANDIDATE = re.compile(r"([^\s,]\S*+)(?:(?<=,)|[^,]*+)", re.ASCII)


def plain_assets(name: str, found: Attributes, style: str) -> Iterator[str]:
    """Those of every edition. Some may be empty."""
    for attribute in SOURCES.get(name, ()):
        yield found.get(attribute, "")
    if name == "link" and not _RELS.isdisjoint(_rels(found)):
        yield found.get("href", "")
    if name in ("img", "source", "link"):
        yield from _candidates(found.get("srcset", found.get("imagesrcset", "")))
    if style:
        yield from css_urls(style)


def all_assets(name: str, found: Attributes, style: str) -> Iterator[str]:
    """With those that `Edition.ARCHIVES` added."""
    yield from plain_assets(name, found, "")
    if style:
        yield from css_urls(style, whole_sets=True)
    if name in SVG_SOURCES or name == "script":
        yield found.get("href", found.get("xlink:href", "")).partition("#")[0]
    elif name == "link" and _is_loaded_later(found):
        yield found.get("href", "")
    if not _ON_ANY_TAG.isdisjoint(found):
        yield from _lazy_assets(name, found)


def frame_source(found: Attributes) -> str | None:
    """That of a lazy frame too."""
    lazy = (url for attribute in _LAZY_SOURCES if _may_be_url(url := found.get(attribute, "")))
    return next(lazy, found.get("src"))


def manifest_icons(text: str) -> Iterator[str]:
    icons = json_object(text).get("icons")
    for icon in icons if isinstance(icons, list) else ():
        if isinstance(icon, dict) and isinstance(url := icon.get("src"), str) and url.isprintable():
            yield url


def _is_loaded_later(link: Attributes) -> bool:
    """A prefetch may also be of the next page, which is no asset."""
    if "prefetch" in (rels := _rels(link)):
        is_file = link.get("as", "").lower() in ("script", "style", "font", "image")
        return is_file or _CODE_FILE.search(link.get("href", "")) is not None
    return not _RARER_RELS.isdisjoint(rels)


def _lazy_assets(name: str, found: Attributes) -> Iterator[str]:
    """Sites use these names for other things too, so a `<div>` must name an image's file."""
    for attribute, value in found.items():
        if attribute not in _ON_ANY_TAG:
            continue
        if "url(" in value:
            yield from css_urls(value, whole_sets=True)
            continue
        is_source = name in SOURCES and attribute not in _BACKGROUNDS
        for url in _candidates(value) if attribute in _LAZY_SRCSETS else [value.strip()]:
            if _may_be_url(url) and (is_source or _IMAGE_FILE.search(url)):
                yield url


def _may_be_url(value: str) -> bool:
    return ("/" in value or "." in value) and not _NO_URL.search(value)


def _candidates(srcset: str) -> Iterator[str]:
    return (candidate[1].rstrip(",") for candidate in _SRCSET_CANDIDATE.finditer(srcset))


def _rels(link: Attributes) -> list[str]:
    return link.get("rel", "").lower().split()
