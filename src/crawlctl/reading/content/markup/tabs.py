"""Tabs, as each panel under its label."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from lxml.etree import Element

from crawlctl.reading.content.elements import (
    DROP,
    HEADINGS,
    UNPRINTABLE,
    Classes,
    class_names,
    label,
    line_of,
    outermost,
    prepend,
    with_attribute,
)
from crawlctl.reading.content.markup.hidden import reveal

MAX_TABS = 50  # in one bar
MAX_LABEL = 100  # characters
MAX_BARS = 500

_BAR = class_names(
    r"tab|(?:\S+[-_])?tabs", r"\S*tab(?:bed|s)?[-_]*(?:labels|list|bar|nav|buttons|headers?|titles)"
)
_WITHOUT_ROOM = ("pre", "code", "p", "table", "ul", "ol", "dl")  # for a paragraph
_POINTERS = ("aria-controls", "data-bs-target", "data-target", "data-tab", "href")


def unfold_tabs(page: Element, classes: Classes, by_id: Mapping[str, Element]) -> None:
    bars = dict.fromkeys([*with_attribute(page, "role", "tablist"), *classes.find(_BAR)])
    unlabelled = dict.fromkeys(with_attribute(page, "role", "tabpanel"))
    for bar in islice(bars, MAX_BARS):
        for tab, panel in _pairs(bar, by_id):
            _open(panel, line_of(tab))
            tab.tag = DROP
            unlabelled.pop(panel, None)
    for panel in unlabelled:
        _open(panel, UNPRINTABLE.sub("", panel.get("aria-label", ""))[:MAX_LABEL].strip())
    # With no bar, each panel follows its radio button and label.
    for radio in page.findall(".//input[@type='radio']"):
        after = list(islice(radio.itersiblings(Element), 2))
        if [each.tag for each in after] == ["label", "div"] and "tab" in after[1].get("class", ""):
            _open(after[1], line_of(after[0]))
            after[0].tag = DROP


def _open(panel: Element, words: str) -> None:
    reveal(panel)
    panel.set("role", "tabpanel")
    if words and panel.tag in _WITHOUT_ROOM:
        panel.addprevious(label(words))
    elif words:
        prepend(panel, label(words))


def _pairs(bar: Element, by_id: Mapping[str, Element]) -> Iterable[tuple[Element, Element]]:
    children = [each for each in bar.iterchildren(Element) if each.tag != "input"]
    # It may be the whole set, and not only its bar.
    if children and children[0].tag == "ul" and children[0].get("role") != "tablist":
        return _pairs(children[0], by_id)
    buttons = [each for each in children if each.tag in ("button", "label")]
    inside = list(filter(_may_be_panel, children))
    if len(buttons) == len(inside) > 1:
        return zip(buttons, inside, strict=True)
    declared = bar.findall(".//*[@role='tab']") if bar.get("role") == "tablist" else []
    tabs = declared or (children if len(children) > 1 else [])
    if not (0 < len(tabs) <= MAX_TABS and all(map(_may_be_tab, tabs))):
        return ()
    return zip(tabs, _panels_of(bar, tabs, by_id), strict=False)


def _may_be_tab(tab: Element) -> bool:
    holds_content = next(tab.iter("pre", "table", DROP), None) is not None
    return not holds_content and tab.get("role") != "tabpanel" and len(line_of(tab)) <= MAX_LABEL


def _panels_of(bar: Element, tabs: list[Element], by_id: Mapping[str, Element]) -> list[Element]:
    named = [panel for tab in tabs if (panel := _named_panel(tab, by_id)) is not None]
    if len(set(named)) == len(tabs) and set(named).isdisjoint(bar.iterancestors()):
        return [] if any(panel.tag in (*HEADINGS, "a") for panel in named) else named
    # Links that lead to other pages are a menu, however much they look like tabs.
    if any(link.get("href", "#")[:1] != "#" for link in bar.iter("a")):
        return []
    return next((panels for panels in _candidates(bar) if len(panels) == len(tabs)), [])


def _named_panel(tab: Element, by_id: Mapping[str, Element]) -> Element | None:
    for element in islice(tab.iter(Element), 2):
        for name in filter(None, map(element.get, _POINTERS)):
            if (panel := by_id.get(name.removeprefix("#"))) is not None and panel is not element:
                return panel
    return None


def _candidates(bar: Element) -> Iterator[list[Element]]:
    """Where panels are that only their order ties to their tabs."""
    for beside in (bar, *islice(bar.iterancestors(), 2)):
        after = [e for e in islice(beside.itersiblings(Element), MAX_TABS) if _may_be_panel(e)]
        marked = (each.xpath("descendant-or-self::*[@role='tabpanel']") for each in after)
        yield outermost(panel for panels in marked for panel in panels)
        if after:
            yield list(filter(_may_be_panel, after[0].iterchildren(Element)))
            yield after
            return


def _may_be_panel(element: Element) -> bool:
    return element.tag in ("div", "section", "article", "figure", "pre")
