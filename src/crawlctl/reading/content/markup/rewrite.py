"""The steps of rewriting a page, in the order that they need."""

import re

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import DROP, Classes, class_names, refill, with_attribute
from crawlctl.reading.content.inert import drop_unread
from crawlctl.reading.content.markup.admonitions import quote_admonitions
from crawlctl.reading.content.markup.anchors import name_headings
from crawlctl.reading.content.markup.code import drop_line_numbers, flatten_code
from crawlctl.reading.content.markup.formulas import finish_formulas, mark_formulas
from crawlctl.reading.content.markup.hidden import place_streamed, show_fallbacks, unfold_sections
from crawlctl.reading.content.markup.tabs import unfold_tabs

_RAISED = class_names(r"(?:\S+[-_])?(?:cents|sup|superscript)")
_SHIFTED = re.compile(r"vertical-align\s*:\s*(sup|sub)")
_PARAMETER = class_names("sig-param")  # in italics, Markdown's stars would mix with the signature's


def rewrite(page: Element) -> None:
    """Afterwards it has no scripts, styles or comments either."""
    classes = Classes(page)
    by_id: dict[str, Element] = {}
    for element in with_attribute(page, "id"):
        by_id.setdefault(element.get("id", ""), element)
    place_streamed(page, by_id)
    show_fallbacks(page)
    mark_formulas(page, classes)
    drop_unread(page)

    name_headings(page)
    drop_line_numbers(page, classes)
    unfold_tabs(page, classes, by_id)
    unfold_sections(page, by_id)
    _retag_inline(page, classes)
    etree.strip_elements(page, DROP, with_tail=False)

    quote_admonitions(classes)
    flatten_code(page)
    finish_formulas(page)
    etree.strip_elements(page, DROP, with_tail=False)


def _retag_inline(page: Element, classes: Classes) -> None:
    for raised in classes.find(_RAISED):
        if raised.tag == "span" and not len(raised):
            raised.tag = "sup"
    for styled in page.xpath("//@style[contains(., 'vertical-align')]/parent::span"):
        if shift := _SHIFTED.search(styled.get("style")):
            styled.tag = shift[1]
    for parameter in classes.find(_PARAMETER):
        parameter.tag = "span"
    for task in page.xpath("//input[@disabled and @type='checkbox' and ancestor::li]"):
        refill(task, "span", "☐" if task.get("checked") is None else "☑")
