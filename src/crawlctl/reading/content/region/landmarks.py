"""The main region by the page's own landmarks, less what is evidently navigation.

What is not evidently navigation stays, since a lost paragraph costs more than a stray menu.
"""

import re
from functools import lru_cache
from itertools import islice

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import (
    DROP,
    HEADINGS,
    class_names,
    line_of,
    link_weight,
    outermost,
    weight,
)
from crawlctl.reading.content.markup.hidden import is_hidden

MAX_WRAPPERS = 10  # each is weighed whole
MIN_MAIN_SHARE = 0.1  # of the text outside links, or else <main> is only a banner or a placeholder

_CONTAINERS = frozenset(
    (
        "div",
        "section",
        "ul",
        "ol",
        "table",
        "td",
        "p",
        "form",
        "aside",
        "header",
        "footer",
        "address",
    )
)
_TELLING_TAGS = frozenset(("nav", "header", "footer", "aside", "button"))
_DIALOGS = ("dialog", "alertdialog")
_NAVIGATION_ROLES = (*_DIALOGS, "navigation", "search", "menu", "menubar", "banner", "contentinfo")
_NAVIGATION_NAME = class_names(
    r"nav(?:bar|header|footer)?|breadcrumbs?|pagination|pager|noprint|skip-links?",
    r"(?:social-)?shar(?:e|ing)-(?:buttons|links|bar|tools)",
    r"(?:\S+-)?last-?(?:updated?|modified)|\S+-source-file|(?:\S+-)?edit-(?:this-)?(?:page|link)",
    r"\S+-toc-(?:mobile|desktop)|view-this-page",
)
_UNSEEN_NAME = class_names(r"sr-only|visually-?hidden|screen-reader-text|off-?screen")
# These two count only on a container: a link with such a name is a part of its sentence.
_OVERLAY_NAME = class_names("modal", "popup", r"\S*cookie[-_]*(?:banner|notice|consent|bar)")
_INSERT_NAME = class_names(
    r"related-(?:posts|articles|stories|links)|newsletter(?:-signup)?|ads?|advert(?:isement)?",
    r"(?:(?:site|page|doc)-)?footer",
)
# Inside a main region these words may well name a part of the content.
_FRAME_NAME = class_names(
    r"(?:(?:site|page|main|top|left|right|global)[-_]?)?"
    r"(?:nav(?:igation)?|menu|side-?bar|header|masthead|footer)"
)


def by_landmarks(page: Element) -> Element:
    landmark = _main(page)
    if landmark is None:
        landmark = _only_article(page)
    region = page if landmark is None else landmark
    drop_navigation(region, is_whole_page=landmark is None)
    return region


def drop_controls(region: Element) -> None:
    """And what is hidden, in a region that the user chose."""
    for element in region.iterdescendants():
        if _is_button(element) or is_hidden(element):
            element.tag = DROP
    etree.strip_elements(region, DROP, with_tail=False)


def _main(page: Element) -> Element | None:
    mains: list[Element] = page.xpath("(//main | //@role[.='main']/..)[not(@hidden)]")
    if not mains or not all(mains[0] in other.iterancestors() for other in mains[1:]):
        return None
    own, whole = weight(mains[0]), weight(page)
    if own >= MIN_MAIN_SHARE * whole:
        return mains[0] if own else None
    frame = outermost(page.iter("a", "nav", "footer", "aside"))
    return mains[0] if own and own >= MIN_MAIN_SHARE * (whole - sum(map(weight, frame))) else None


def _only_article(page: Element) -> Element | None:
    articles = page.findall(".//article")
    # Of a teaser beside the content, or of a list of articles, none holds most of the text.
    if articles and weight(articles[0]) * 2 > weight(page):
        is_alone = all(articles[0] in other.iterancestors() for other in articles[1:])
        return articles[0] if is_alone else None
    return None


def drop_navigation(region: Element, *, is_whole_page: bool) -> None:
    whole, titles, wrappers = weight(region), len(region.findall(".//h1")), 0
    walk = etree.iterwalk(region, events=("start",))
    next(walk)
    for _, element in walk:
        if not element.attrib and element.tag not in _TELLING_TAGS:  # as most are
            continue
        if not (
            _is_button(element) or is_hidden(element) or _is_navigation(element, is_whole_page)
        ):
            continue
        if not _is_page(element, whole, titles):
            element.tag = DROP
            walk.skip_subtree()
        elif (wrappers := wrappers + 1) > MAX_WRAPPERS:
            walk.skip_subtree()
        elif element.tag == "nav":
            _drop_menu(element)
    etree.strip_elements(region, DROP, with_tail=False)


def _is_page(element: Element, whole: int, titles: int) -> bool:
    """A wrapper that merely has such a name, was left open or is revealed by a script."""
    if element.tag == "body" or element.find(".//main") is not None:
        return True
    own, own_titles = weight(element), len(element.findall(".//h1"))
    if element.tag == "nav":
        is_prose = own > 2 * link_weight(element)
        return 2 * own > whole and (is_prose or (own_titles > 0 and own == whole))
    if element.tag == "footer" or "footer" in element.get("class", "").split():
        return False
    if element.get("role") in _DIALOGS or _OVERLAY_NAME.search(element.get("class", "")):
        return own_titles == titles and 2 * own > whole  # else it may hold long terms of use
    return own_titles > 0 or 2 * own > whole


def _drop_menu(nav: Element) -> None:
    """The links with which a `<nav>` that was left open begins."""
    walk = etree.iterwalk(nav, events=("start",))
    for _, element in islice(walk, 1, None):
        if element.tag in (*HEADINGS, "p"):
            return
        if next(element.iter(*HEADINGS, "p"), None) is None:
            if weight(element) > 2 * link_weight(element):
                return
            element.tag = DROP
            walk.skip_subtree()


def _is_button(element: Element) -> bool:
    """Not one in a heading, which folds a section."""
    parent = element.getparent() if element.tag == "button" else None
    return parent is not None and parent.tag not in HEADINGS


def _is_navigation(element: Element, is_whole_page: bool) -> bool:
    tag, names = element.tag, element.get("class", "")
    if tag == "nav" or element.get("role") in _NAVIGATION_ROLES:
        return True
    if names and (pattern := _matching(names, tag in _CONTAINERS)):
        # Only screen readers are told of the slash in a fraction.
        return pattern is not _UNSEEN_NAME or line_of(element) not in ("/", "+")
    if tag == "footer":
        return not _is_own_footer(element)
    if not is_whole_page or tag not in _CONTAINERS:
        return False
    if tag in ("header", "aside"):
        return next(element.iterancestors("article", "section"), None) is None
    return bool(_FRAME_NAME.search(f"{names} {element.get('id', '')}"))


def _is_own_footer(footer: Element) -> bool:
    """Footnotes, or who said what is quoted."""
    if "note" in footer.get("class", "") or line_of(footer).startswith(("—", "\u2013")):
        return True
    return next(footer.iterancestors("blockquote", "figure"), None) is not None


@lru_cache(maxsize=4096)
def _matching(names: str, is_container: bool) -> re.Pattern[str] | None:
    patterns = _NAVIGATION_NAME, _UNSEEN_NAME, *(_OVERLAY_NAME, _INSERT_NAME) * is_container
    return next((pattern for pattern in patterns if pattern.search(names)), None)
