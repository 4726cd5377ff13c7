"""Spaces between labels that only a style sheet sets apart, as a field's name and its type."""

from lxml.etree import Element

from crawlctl.reading.content.elements import text_of

_LABELS = ("span", "a", "label", "time", "small")
_LAST_SPACED_LETTER = "\u0dff"  # later scripts, from Thai on, mostly do without spaces


def space_labels(region: Element) -> None:
    """Not in running text, where an editor's spans may begin in the middle of a word."""
    for label in region.iter(*_LABELS):
        if label.tail or (after := label.getnext()) is None or after.tag not in _LABELS:
            continue
        is_styled = label.get("class") or after.get("class") or label.tag == after.tag == "a"
        if (
            is_styled
            and next(label.iterancestors("p"), None) is None
            and _run_together(label, after)
        ):
            label.tail = " "


def _run_together(before: Element, after: Element) -> bool:
    left, right = text_of(before), text_of(after)
    if len(left) < 2 or len(right) < 2:  # an initial, or a word that is animated letter by letter
        return False
    return all(each.isalnum() and each <= _LAST_SPACED_LETTER for each in (left[-1], right[0]))
