"""Notes and warnings that are set off from the text, as quotes that begin with their kind."""

import re
from itertools import islice

from lxml.etree import Element

from crawlctl.reading.content.elements import (
    DROP,
    HEADINGS,
    Classes,
    class_names,
    has_text,
    label,
    line_of,
    prepend,
)
from crawlctl.reading.content.tables import dissolve

MAX_TITLE = 200  # characters

_ALARMS = ("danger", "warning", "caution", "attention", "important", "error")
_KINDS = "|".join((*_ALARMS, "note", "tip", "hint", "info"))
_KIND = re.compile(rf"(?<![a-z])({_KINDS})(?![a-z])", re.IGNORECASE)
_ALWAYS = class_names(r"(?:theme-)?admonition(?:block)?")
_BOX_NAME = class_names(
    r"(?:\S+-)?(?:alert|callout)", "notecard", r"notice(?:--\w+)?", "custom-block", r"\w+-aside",
    rf"(?:{_KINDS})-?box",
)  # fmt: skip
# By itself, the class `info` or `error` is as often a byline or a form's message.
_PLAIN_KIND = class_names("danger|warning|caution|attention|important|note|tip|hint")
_TITLE = re.compile(r"title|heading|header|label", re.IGNORECASE)
_BOXES = ("div", "aside", "section", "details", "blockquote", "p")


def quote_admonitions(classes: Classes) -> None:
    boxes = dict.fromkeys(classes.find(_ALWAYS))
    named = (*classes.find(_BOX_NAME), *classes.find(_PLAIN_KIND))
    boxes |= dict.fromkeys(box for box in named if _kinds_of(box))
    boxes |= dict.fromkeys(box for box in classes.find(_KIND) if box.tag == "details")
    for box in boxes:
        if box.tag in _BOXES and box.find(".//h1") is None and has_text(box):
            _quote(box)


def _kinds_of(box: Element) -> list[str]:
    return _KIND.findall(f"{box.get('class', '')} {box.get('data-callout', '')}".lower())


def _quote(box: Element) -> None:
    kinds = _kinds_of(box)
    kind = next((each for each in _ALARMS if each in kinds), kinds[0] if kinds else "")
    box.tag = "blockquote"
    box.attrib.pop("class", None)
    # DocBook and Asciidoctor set an icon or a title beside the text with a table.
    is_laid_out = len(box) == 1 and box[0].tag == "table" and not (box.text or "").strip()
    if is_laid_out:
        _dissolve_with_title(box[0])
    title = _title_of(box)
    if title is not None and title.tag in HEADINGS:
        return
    words = "" if title is None else line_of(title)
    if title is not None:
        title.tag = DROP
    if not words and line_of(box).lower().startswith(kind):
        return
    if not words or (kind in _ALARMS and kind not in words.lower()):
        words = ": ".join(filter(None, (kind.capitalize(), words)))
    prepend(box, label(words))


def _dissolve_with_title(table: Element) -> None:
    if (icon := table.find(".//td/img")) is not None and icon.get("alt", "").startswith("["):
        icon.tag = DROP
    if (header := table.find(".//th")) is not None:
        header.set("class", "title")
    dissolve(table)


def _title_of(box: Element) -> Element | None:
    """It comes before any other text."""
    for element in islice(box.iter(Element), 12):
        is_named = element.tag in ("summary", *HEADINGS) or _TITLE.search(element.get("class", ""))
        if element is not box and is_named:
            is_plain = (
                next(element.iter("a", "pre", "img"), None) is None or element.tag in HEADINGS
            )
            is_in_sentence = element.tag == "span" and (element.tail or "").strip()
            return (
                element
                if is_plain and not is_in_sentence and len(line_of(element)) <= MAX_TITLE
                else None
            )
        if (element.text or "").strip():
            return None
    return None
