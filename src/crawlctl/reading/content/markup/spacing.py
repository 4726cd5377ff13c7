"""Spaces between labels that only a style sheet sets apart, as a field's name and its type."""

import re

from lxml.etree import Element

from crawlctl.reading.content.elements import text_of

_LABELS = ("span", "a", "label", "time", "small")
_NAME = re.compile(r"[a-z]{3,}")
_LAST_SPACED_LETTER = "\u0dff"  # later scripts, from Thai on, mostly do without spaces


def space_labels(region: Element) -> None:
    """Not in running text, where an editor's spans may begin in the middle of a word."""
    for before in region.iter(*_LABELS):
        if before.tail or (after := before.getnext()) is None or after.tag not in _LABELS:
            continue
        is_in_prose = next(before.iterancestors("p"), None) is not None
        if not is_in_prose and _are_unlike(before, after) and _run_together(before, after):
            before.tail = " "


def _are_unlike(before: Element, after: Element) -> bool:
    """Editors give the pieces of a word one class, or classes such as `c1` and `c2`."""
    left, right = (set(_NAME.findall(each.get("class", ""))) for each in (before, after))
    return left != right or (bool(left) and before.tag == after.tag == "a")


def _run_together(before: Element, after: Element) -> bool:
    left, right = text_of(before), text_of(after)
    if len(left) < 2 or len(right) < 2:  # an initial, or a word that is animated letter by letter
        return False
    return all(each.isalnum() and each <= _LAST_SPACED_LETTER for each in (left[-1], right[0]))
