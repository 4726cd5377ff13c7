"""The main region by the page's own landmarks, less what is evidently navigation.

What is not evidently navigation stays, since a lost paragraph costs more than a stray menu.
"""

from functools import lru_cache

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import DROP, HEADINGS, class_names, weight
from crawlctl.reading.content.markup.hidden import is_hidden

MAX_WRAPPERS = 10  # each is weighed whole
MIN_MAIN_SHARE = 0.1  # of the text outside links, or else <main> is only a banner or a placeholder

_CONTAINERS = frozenset(
    ("div", "section", "ul", "ol", "table", "td", "p", "form", "aside", "header", "footer")
)
_TELLING_TAGS = frozenset(("nav", "header", "footer", "aside", "button"))
_DIALOGS = ("dialog", "alertdialog")
_NAVIGATION_ROLES = (*_DIALOGS, "navigation", "search", "menu", "menubar", "banner", "contentinfo")
_NAVIGATION_NAME = class_names(
    r"nav(?:bar|header|footer)?|breadcrumbs?|pagination|pager|noprint|skip-links?",
    r"sr-only|visually-?hidden|screen-reader-text|off-?screen",
    r"(?:social-)?shar(?:e|ing)-(?:buttons|links|bar|tools)",
    r"related-(?:posts|articles|stories|links)|newsletter(?:-signup)?|ads?|advert(?:isement)?",
    r"(?:\S+-)?last-?(?:updated?|modified)|\S+-source-file|(?:\S+-)?edit-(?:this-)?(?:page|link)",
    r"\S+-toc-(?:mobile|desktop)|view-this-page",
)
_OVERLAY_NAME = class_names("modal", "popup", r"\S*cookie[-_]*(?:banner|notice|consent|bar)")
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
    """For a region that the user chose."""
    for element in region.iterdescendants():
        if _is_control(element):
            element.tag = DROP
    etree.strip_elements(region, DROP, with_tail=False)


def _main(page: Element) -> Element | None:
    mains: list[Element] = page.xpath("(//main | //@role[.='main']/..)[not(@hidden)]")
    if not mains or not all(mains[0] in other.iterancestors() for other in mains[1:]):
        return None
    own, whole = weight(mains[0]), weight(page)
    if own >= MIN_MAIN_SHARE * whole:
        return mains[0] if own else None
    frame = set(page.xpath("descendant::*[self::a or self::nav or self::footer or self::aside]"))
    outer = (each for each in frame if frame.isdisjoint(each.iterancestors()))
    return mains[0] if own and own >= MIN_MAIN_SHARE * (whole - sum(map(weight, outer))) else None


def _only_article(page: Element) -> Element | None:
    articles = page.findall(".//article")
    # Of a teaser beside the content, or of a list of articles, none holds most of the text.
    if articles and weight(articles[0]) * 2 > weight(page):
        is_alone = all(articles[0] in other.iterancestors() for other in articles[1:])
        return articles[0] if is_alone else None
    return None


def drop_navigation(region: Element, *, is_whole_page: bool) -> None:
    half, wrappers = weight(region) / 2, 0
    has_title = region.find(".//h1") is not None
    walk = etree.iterwalk(region, events=("start",))
    next(walk)
    for _, element in walk:
        is_bare = not element.attrib and element.tag not in _TELLING_TAGS  # as most are
        if is_bare or not (_is_control(element) or _is_navigation(element, is_whole_page)):
            continue
        if not _is_page(element, half, has_title):
            element.tag = DROP
            walk.skip_subtree()
        elif (wrappers := wrappers + 1) > MAX_WRAPPERS:
            walk.skip_subtree()
        elif element.tag == "nav":
            _drop_menu(element)
    etree.strip_elements(region, DROP, with_tail=False)


def _is_page(element: Element, half: float, has_title: bool) -> bool:
    """A wrapper that merely has such a name, or that a script reveals, is the page itself."""
    if element.tag == "nav":  # it was left open, unless its text is mostly links
        own = weight(element)
        return own > half and own > 2 * sum(map(weight, element.iter("a")))
    if _is_overlay(element):  # it may hold long terms of use
        return not has_title and weight(element) > half
    return element.find(".//h1") is not None or weight(element) > half


def _is_overlay(element: Element) -> bool:
    return element.get("role") in _DIALOGS or bool(_OVERLAY_NAME.search(element.get("class", "")))


def _drop_menu(nav: Element) -> None:
    """The links with which a `<nav>` that was left open begins."""
    for child in nav:
        if child.tag in HEADINGS or weight(child) > 2 * sum(map(weight, child.iter("a"))):
            return
        child.tag = DROP


def _is_control(element: Element) -> bool:
    if element.tag == "button":
        parent = element.getparent()
        return parent is not None and parent.tag not in HEADINGS  # else it folds a section
    return is_hidden(element)


def _is_navigation(element: Element, is_whole_page: bool) -> bool:
    tag, names = element.tag, element.get("class", "")
    if tag == "nav" or element.get("role") in _NAVIGATION_ROLES:
        return True
    if names and _is_named_navigation(names):
        return True
    if tag == "footer":
        return next(element.iterancestors("blockquote", "figure"), None) is None
    if not is_whole_page or tag not in _CONTAINERS:
        return False
    if tag in ("header", "aside"):
        return next(element.iterancestors("article", "section"), None) is None
    return bool(_FRAME_NAME.search(f"{names} {element.get('id', '')}"))


@lru_cache(maxsize=4096)
def _is_named_navigation(names: str) -> bool:
    return bool(_NAVIGATION_NAME.search(names) or _OVERLAY_NAME.search(names))
