"""What a page or a file has a browser load, besides what a page's own tags name."""

from collections.abc import Iterable, Iterator
from itertools import islice

from crawlctl.reading.assets.import_maps import ScriptContext, ScriptResolver, mapped_modules
from crawlctl.reading.assets.javascript import references
from crawlctl.reading.assets.tags import MAX_MANIFEST_BYTES, manifest_icons, plain_assets
from crawlctl.reading.css import css_urls, needs_request
from crawlctl.reading.encoding import decode_as
from crawlctl.reading.html import HtmlPage, read_html
from crawlctl.reading.links import IN_SCRIPT, Link, LinkKind
from crawlctl.reading.media import SCRIPT_TYPES, SVG
from crawlctl.reading.relations import MAX_DECLARED, header_links
from crawlctl.rules.urls import path_of, resolve

MAX_INLINE_FRAMES = 100
MAX_REFERENCES = 5000  # in a script, or in all those of a page; each may become a long URL


def loaded_by_page(page: HtmlPage, context: ScriptContext, max_links: int) -> Iterator[Link]:
    """By its inline scripts and frames, and its import maps."""
    yield from _assets(mapped_modules(context))
    frames = [
        read_html(html, token="", assets=True, max_links=max_links, whole=True)
        for html in page.inline_frames[:MAX_INLINE_FRAMES]
    ]
    for frame in frames:
        yield from _only_assets(frame)
    resolver = ScriptResolver(context["base"], context)
    scripts = (script for each in (page, *frames) for script in each.scripts)
    named = (reference for script in scripts for reference in references(script))
    yield from _assets(map(resolver.href_of, islice(named, MAX_REFERENCES)))


def loaded_by_header(values: Iterable[str], url: str) -> Iterator[Link]:
    """By a page's Link header, to which its <base> does not apply."""
    links = (link for value in values for link in header_links(value))
    hrefs = (href for link in links for href in plain_assets("link", link, ""))
    return _assets(resolve(href, url) for href in islice(filter(None, hrefs), MAX_DECLARED))


def loaded_by_file(
    url: str, media_type: str | None, body: bytes, encoding: str, max_links: int
) -> Iterable[Link]:
    """By a style sheet, a script, an SVG image or a web app manifest."""

    def text() -> str:
        return decode_as(body, encoding).replace("\0", "\ufffd")

    if media_type == "text/css":
        return _assets(css_urls(text(), whole_sets=True))
    if media_type in SCRIPT_TYPES:
        return (
            Link(name, "", IN_SCRIPT + lookup.value, LinkKind.ASSET)
            for name, lookup in islice(references(text()), MAX_REFERENCES)
        )
    if media_type == SVG:
        image = read_html(text(), token="", assets=True, max_links=max_links, xml=True, whole=True)
        return _only_assets(image)
    # Servers label a manifest in many ways, so its name counts too.
    is_manifest = "manifest" in f"{media_type} {path_of(url).rpartition('/')[2]}"
    return (
        _assets(manifest_icons(text())) if is_manifest and len(body) <= MAX_MANIFEST_BYTES else ()
    )


def _assets(hrefs: Iterable[str | None]) -> Iterator[Link]:
    return (Link(href, "", "", LinkKind.ASSET) for href in hrefs if href and needs_request(href))


def _only_assets(page: HtmlPage) -> Iterator[Link]:
    return (link for link in page.links if link.kind is LinkKind.ASSET)
