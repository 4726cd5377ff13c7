"""Superscripts and subscripts in running text, where 10⁶ must not become 106."""

import re

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import text_of

_ORDINAL = re.compile(r"st|nd|rd|th|er|re|ère|ème|º|ª", re.IGNORECASE)
_ONE_TERM = re.compile(r"[-\u2212+]?(?:\d+(?:\.\d+)?|[^\W\d_]+)")
_PRICE = re.compile(r"[$€£¥₹] ?\d[\d,]*\||\d\|\s?[€£]")  # the bar stands for the cents
_SLASHES = ("/", "\u2044")


def spell_out_superscripts(region: Element) -> None:
    """As `10^6`, `x_(i+1)`, `$4.99` or `1/7`. Marks that read well as they are stay so."""
    for element in list(region.iter("sup", "sub")):
        if (below := _denominator(element)) is not None:
            element.tail = "/"
            _enclose(element, " " if _text_before(element)[-1:].isdigit() else "", "")
            _enclose(below, "", "")
        elif element.tag != "span":  # else it was a denominator
            _enclose(element, *_marks(element))
    etree.strip_tags(region, "span")


def _marks(element: Element) -> tuple[str, str]:
    text, before = text_of(element).strip(), _text_before(element)
    if not any(map(str.isalnum, text)) or text[0] == "[" or text in ("TM", "SM"):
        return "", ""
    if element.tag == "sup":
        if element.find(".//a") is not None or _is_all_of_link(element):  # a footnote's number
            return "[", "]"
        if before[-1:].isdigit() and _ORDINAL.fullmatch(text):
            return "", ""
        price = f"{before.removesuffix('.')}|{(element.tail or '')[:2]}"
        if len(text) == 2 and text.isdecimal() and _PRICE.search(price):
            return "" if before.endswith(".") else ".", ""
        if text[0] in ".," and before[-1:].isdigit():
            return "", ""
    sign, after = "^" if element.tag == "sup" else "_", (element.tail or " ")[0]
    runs_on = after.isalnum() and after.isdigit() == text[-1].isdigit()
    is_plain = (_ONE_TERM.fullmatch(text) and not runs_on) or (text[0], text[-1]) == ("(", ")")
    return (sign, "") if is_plain else (f"{sign}(", ")")


def _denominator(element: Element) -> Element | None:
    below = element.getnext()
    is_slashed = element.tag == "sup" and (element.tail or "").strip() in _SLASHES
    return below if is_slashed and below is not None and below.tag == "sub" else None


def _is_all_of_link(element: Element) -> bool:
    link = element.getparent()
    return link is not None and link.tag == "a" and not (link.text or element.tail or len(link) > 1)


def _text_before(element: Element) -> str:
    if (before := element.getprevious()) is not None:
        return f"{'' if len(before) else before.text or ''}{before.tail or ''}"[-20:]
    parent = element.getparent()
    return "" if parent is None else (parent.text or "")[-20:]


def _enclose(element: Element, opening: str, closing: str) -> None:
    element.tag = "span"
    element.text = opening + (element.text or "").lstrip()
    element.tail = closing + (element.tail or "")
