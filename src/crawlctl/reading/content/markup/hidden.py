"""What the markup hides and a reader gets to see: streamed parts, fallbacks, folded sections."""

import re
from collections.abc import Mapping
from itertools import islice

from lxml.etree import Element

from crawlctl.reading.content.elements import (
    class_names,
    has_text,
    outermost,
    text_of,
    weight,
    with_attribute,
)

MAX_PLACEHOLDER = 60  # bytes of text, as in "Loading..."
MAX_PLACEHOLDER_NODES = 200
MAX_NOTICE = 400  # bytes of text, as in "This site needs JavaScript"

_DISPLAY_NONE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_HIDING_CLASS = class_names("hidden", "hide", "d-none")
# React sends a late part at the page's end as S:n, and its script moves it to B:n or P:n.
_SEGMENT = re.compile(r"(.*)S:([0-9a-f]+)")
_LOADING = re.compile(r"loading|please wait|(?:\.\.\.|…)\s*\Z", re.IGNORECASE)
_ASKS = re.compile(r"enabl|disabl|a[ck]tiv|turn|requir|need|support|without|browser|[^ -~\s]")
_NOT_OWN_TEXT = (
    "script", "style", "template", "title", "noscript", "svg", "nav", "header", "footer", "aside",
    "a", "button",
)  # fmt: skip


def is_hidden(element: Element) -> bool:
    if element.get("hidden", "until-found") != "until-found":
        return True
    return (style := element.get("style")) is not None and bool(_DISPLAY_NONE.search(style))


def reveal(element: Element) -> None:
    for name in ("hidden", "style", "aria-hidden"):
        element.attrib.pop(name, None)
    if _HIDING_CLASS.search(names := element.get("class", "")) and names.isprintable():
        element.set("class", _HIDING_CLASS.sub("", names))


def place_streamed(page: Element, by_id: Mapping[str, Element]) -> None:
    """While the page still has its comments, which say where a placeholder ends."""
    unplaced = []
    for name, segment in by_id.items():
        if "S:" not in name or not (match := _SEGMENT.fullmatch(name)):
            continue
        slots = (by_id.get(f"{match[1]}{kind}:{match[2]}") for kind in "BP")
        slot = next((each for each in slots if each is not None), None)
        if slot is not None:
            _put_at(slot, segment)
        elif is_hidden(segment):
            unplaced.append(segment)
        reveal(segment)
    main = _waiting_main(page) if unplaced else None
    if main is not None and {main, *main.iterancestors()}.isdisjoint(unplaced):
        main.extend(unplaced)


def show_fallbacks(page: Element) -> None:
    """Shadow roots, and `<noscript>` where it has more to say than the rest of the page."""
    for template in page.iterfind(".//template[@shadowrootmode]"):
        template.tag = "div"
    fallbacks = list(filter(_is_more_than_notice, outermost(page.iter("noscript"))))
    if not fallbacks:
        return
    others = outermost([*page.iter(*_NOT_OWN_TEXT), *with_attribute(page, "hidden")])
    if sum(map(weight, fallbacks)) <= weight(page) - sum(map(weight, others)):
        return
    main = _waiting_main(page)
    if main is not None and next(main.iterancestors("noscript"), None) is None:
        main.tag = "div"
        main.attrib.pop("role", None)
    for fallback in fallbacks:
        fallback.tag = "div"


def unfold_sections(page: Element, by_id: Mapping[str, Element]) -> None:
    """Those of an accordion. A button that opens one is its title."""
    for button in with_attribute(page, "aria-expanded"):
        if button.get("aria-haspopup", "false") != "false":
            continue
        named = button.get("aria-controls")
        section = by_id.get(named) if named else button.getnext()
        if section is not None and isinstance(section.tag, str) and has_text(button):
            reveal(section)
            if button.tag == "button" and has_text(section):
                button.tag = "span"


def _put_at(slot: Element, segment: Element) -> None:
    parent = slot.getparent()
    if parent is None or segment in slot.iterancestors():
        return
    if "B:" in slot.get("id", ""):
        if (placeholder := _placeholder_after(slot)) is None:
            _drop_loading(slot, *islice(slot.itersiblings(), 1))
        else:
            slot.tail = None
            for node in placeholder:
                parent.remove(node)
    segment.tail = None
    slot.addprevious(segment)


def _placeholder_after(slot: Element) -> list[Element] | None:
    """It runs to the comment `/$`, and may hold further such pairs. None if there is no end."""
    depth, nodes = 0, list[Element]()
    for node in islice(slot.itersiblings(), MAX_PLACEHOLDER_NODES):
        mark = "" if isinstance(node.tag, str) else node.text or ""
        if (depth := depth + mark.startswith("$") - (mark == "/$")) < 0:
            return nodes
        nodes.append(node)
    return None


def _waiting_main(page: Element) -> Element | None:
    """The main region, if it holds next to nothing. Its "Loading..." is dropped."""
    main = next(iter([*page.iter("main"), *with_attribute(page, "role", "main")]), None)
    if main is None or weight(main) > MAX_PLACEHOLDER:
        return None
    _drop_loading(*main.iter())
    return main


def _drop_loading(*nodes: Element) -> None:
    def is_loading(text: str | None) -> bool:
        return len((text or "").strip()) <= MAX_PLACEHOLDER and bool(_LOADING.search(text or ""))

    for node in nodes:
        if is_loading(node.text):
            node.text = ""
        if is_loading(node.tail):
            node.tail = None


def _is_more_than_notice(fallback: Element) -> bool:
    size = weight(fallback) - sum(map(weight, fallback.iter("style", "iframe")))
    if size > MAX_NOTICE or fallback.find(".//h1") is not None:
        return True
    text = text_of(fallback).lower()
    return size > 0 and not ("javascript" in text and _ASKS.search(text))
