"""Tying the notes on a page's links to those links as they are stored, which is by number."""

from collections.abc import Mapping
from itertools import count

from crawlctl.engine.visit.link_cache import PageResolver
from crawlctl.reading.links import FollowedLink, Link, LinkNotes
from crawlctl.rules.fragments import named_place
from crawlctl.rules.steps import Steps
from crawlctl.store.records import OWN_PAGE, StoredNotes

MAX_FRAGMENT = 1000  # characters; a longer one is data for a script
NOTES_IN_STEP = 1000


def numbering_notes(
    notes: LinkNotes, own_key: bytes, links: Mapping[bytes, Link | FollowedLink], page: PageResolver
) -> Steps[StoredNotes | None]:
    """`links` are by key, in their stored order. `page` has resolved each of them already."""
    numbers = dict(zip(links, count()))
    numbers[own_key] = OWN_PAGE
    stored: StoredNotes = {}
    for passed, (href, text) in enumerate(notes.fragments.items(), 1):
        bare, _, fragment = href.partition("#")
        name = named_place(fragment)
        is_checked = name and len(name) <= MAX_FRAGMENT and name.isprintable()
        if name and is_checked and (target := page.find(href, bare)) and target.key in numbers:
            stored.setdefault("fragments", []).append((numbers[target.key], name, text))
        if not passed % NOTES_IN_STEP:
            yield
    for href, alt in notes.images.items():
        if (target := page.find(href, href.partition("#")[0])) and target.key in links:
            stored.setdefault("images", []).append((numbers[target.key], alt))
        yield
    for href, role in notes.declared:
        if (target := page.find(href, href.partition("#")[0])) and target.key in links:
            is_alone = links[target.key].rel in ("canonical", "alternate")
            stored.setdefault("declared", []).append((numbers[target.key], role, is_alone))
        yield
    return stored or None
