"""What the markup hides and a reader gets to see: streamed parts, fallbacks, folded sections."""

import re
from collections.abc import Mapping

from lxml.etree import Element

from crawlctl.reading.content.elements import text_of, weight, with_attribute

MAX_PLACEHOLDER = 60  # bytes of text, as in "Loading..."
MAX_NOTICE = 400  # and in "This site needs JavaScript"

_DISPLAY_NONE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
# React sends a late part at the page's end as S:n, and its script moves it to B:n or P:n.
_SEGMENT = re.compile(r"(.*)S:([0-9a-f]+)")


def is_hidden(element: Element) -> bool:
    if element.get("hidden", "until-found") != "until-found":
        return True
    return (style := element.get("style")) is not None and bool(_DISPLAY_NONE.search(style))


def reveal(element: Element) -> None:
    for name in ("hidden", "style", "aria-hidden"):
        element.attrib.pop(name, None)


def place_streamed(page: Element, by_id: Mapping[str, Element]) -> None:
    """While the page still has its comments, which say where a placeholder ends."""
    unplaced = []
    for name, segment in by_id.items():
        if "S:" not in name or not (match := _SEGMENT.fullmatch(name)):
            continue
        slots = (by_id.get(f"{match[1]}{kind}:{match[2]}") for kind in "BP")
        slot = next((each for each in slots if each is not None), None)
        if slot is None and is_hidden(segment):
            unplaced.append(segment)
        reveal(segment)
        if slot is None:
            continue
        if segment not in slot.iterancestors():
            if "B:" in slot.get("id", ""):
                _drop_placeholder(slot)
            segment.tail = None
            slot.addprevious(segment)
    main = page.find(".//main") if unplaced else None
    if (
        main is not None
        and _is_placeholder(main)
        and not set(unplaced) & {main, *main.iterancestors()}
    ):
        main.clear(keep_tail=True)
        main.extend(unplaced)


def show_fallbacks(page: Element) -> None:
    """Shadow roots, and `<noscript>` where it has more to say than the rest of the page."""
    for template in page.iterfind(".//template[@shadowrootmode]"):
        template.tag = "div"
    fallbacks = [each for each in page.iter("noscript") if _is_more_than_notice(each)]
    if not fallbacks:
        return
    unseen = page.iter("script", "style", "template", "title", "noscript", "svg")
    if sum(map(weight, fallbacks)) > weight(page) - sum(map(weight, unseen)):
        for fallback in fallbacks:
            fallback.tag = "div"


def unfold_sections(page: Element, by_id: Mapping[str, Element]) -> None:
    """Those of an accordion. A button that opens one is its title."""
    for button in with_attribute(page, "aria-expanded"):
        if button.get("aria-haspopup", "false") != "false":
            continue
        named = button.get("aria-controls")
        section = by_id.get(named) if named else button.getnext()
        if section is not None and isinstance(section.tag, str) and weight(button):
            reveal(section)
            if button.tag == "button" and weight(section):
                button.tag = "span"


def _drop_placeholder(slot: Element) -> None:
    """It runs from the slot to the comment `/$`, and may hold further such pairs."""
    depth, placeholder = 0, []
    for sibling in slot.itersiblings():
        if not isinstance(sibling.tag, str) and (mark := sibling.text or "").startswith(
            ("$", "/$")
        ):
            depth += -1 if mark == "/$" else 1
        if depth < 0:
            break
        placeholder.append(sibling)
    is_closed = depth < 0
    if (parent := slot.getparent()) is not None and (is_closed or _is_placeholder(parent)):
        slot.tail = None
        for each in placeholder:
            parent.remove(each)


def _is_placeholder(element: Element) -> bool:
    return weight(element) <= MAX_PLACEHOLDER and element.find(".//h1") is None


def _is_more_than_notice(fallback: Element) -> bool:
    size = weight(fallback) - sum(map(weight, fallback.iter("style", "iframe")))
    if size > MAX_NOTICE or fallback.find(".//h1") is not None:
        return True
    return size > 0 and "javascript" not in text_of(fallback).lower()
