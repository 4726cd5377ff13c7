"""Tying the notes on a page's links to those links as they are stored, which is by number."""

from collections.abc import Mapping
from itertools import count

from crawlctl.reading.links import FollowedLink, Link, LinkNotes
from crawlctl.rules.link_cache import PageResolver
from crawlctl.rules.steps import Steps
from crawlctl.store.records import StoredNotes


def numbering_notes(
    notes: LinkNotes,
    base: str | None,
    links: Mapping[bytes, Link | FollowedLink],
    page: PageResolver,
) -> Steps[StoredNotes | None]:
    """`links` are by key, in their stored order. `page` has resolved each of them already.

    Most pages have fragments, so resolving those is left to the report.
    """
    stored: StoredNotes = {"fragments": notes.fragments} if notes.fragments else {}
    if notes.fragments and base:
        stored["base"] = base
    numbers = dict(zip(links, count())) if notes.images or notes.declared else {}
    for href, alt in notes.images.items():
        if (target := page.find(href, href.partition("#")[0])) and target.key in links:
            stored.setdefault("images", []).append((numbers[target.key], alt))
        yield
    for href, role in notes.declared:
        if (target := page.find(href, page.split(href)[0])) and target.key in links:
            is_alone = links[target.key].rel in ("canonical", "alternate")
            stored.setdefault("declared", []).append((numbers[target.key], role, is_alone))
        yield
    return stored or None
