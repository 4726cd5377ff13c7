"""Telling whether a page's main region only stands in for what a script will put there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lxml import etree

# In characters, without headings and notices.
MAX_TEXT_BESIDE_SLOT = 40
MAX_TEXT_BESIDE_SIGN = 120
# An empty region may be a mere target for "skip to content", with the content after it.
MAX_TEXT_BESIDE_MAIN = 600
MAX_TEXT_BESIDE_NAMED = 200
MAX_LINKS_BESIDE_SIGN = 3
MAX_REGIONS = 5
MAX_NODES = 10_000  # no placeholder has more
MAX_LOADING_NOTICE, MAX_SCRIPT_NOTICE = 80, 300

_MAINS = etree.XPath("//*[self::main or @role='main']")
_NAMED = etree.XPath("//*[@id][self::div or self::section or self::article or self::td]")
_REGION_ID = re.compile(r"(?i)((main|page|site|app)[-_]?)?content|main|primary")
_CONTAINERS = frozenset(("div", "main", "section", "article", "ul", "tbody"))
_VIEWS = frozenset(("ng-view", "data-ng-view", "ui-view", "hx-get", "data-hx-get"))
_HEADINGS = frozenset(("h1", "h2", "h3", "h4", "h5", "h6"))
_MEDIA = frozenset(("img", "video", "audio", "iframe", "embed", "object", "textarea"))
_UNSEEN = frozenset(("head", "script", "style", "noscript", "template", "title"))
_CONTROLS = frozenset(("button", "select", "label"))

_FRAME_TAGS = frozenset(("nav", "aside", "footer", "dialog"))
_FRAME_ROLES = frozenset(("banner", "navigation", "complementary", "contentinfo", "dialog"))
_FRAME_NAME = re.compile(
    r"(?i)(?<!\S)(?:((site|page|main|global|top)[-_]?)?"
    r"(header|footer|nav|navbar|navigation|menu|sidebar|topbar|masthead)"
    r"|breadcrumbs?|modal|comments|disqus_thread|ads?|(cookie|consent)[\w-]*)(?!\S)"
)
_SIGN_NAME = re.compile(
    r"(?i)spinner|skeleton|shimmer|throbber|(circular|linear)-?progress|progress-?circular"
    r"|animate-(pulse|spin)|fa-spin|placeholder-(glow|wave)"
    r"|(?<![a-z])(?<!lazy-)(pre)?load(er|ing)"
)
_NOT_DISPLAYED = re.compile(r"(?i)display\s*:\s*none")
_LOADING = re.compile(
    r"(?i)\b(loading|fetching|initiali[sz]ing|chargement|cargando|carregando|a carregar|caricamento"
    r"|lädt|laden|wird geladen|laddar|laster|indlæser|ladataan|ładowanie|wczytywanie|načítání"
    r"|načítava|betöltés|se încarcă|učitavanje|yükleniyor|memuat|đang tải|φόρτωση|загрузка"
    r"|завантаження|зареждане|טוען|التحميل|بارگذاری|लोड हो)\b"
    r"|加载|載入|加載|读取中|読み込み|読込|ロード中|로딩|불러오는|กำลังโหลด"
)
_PLEASE_WAIT = re.compile(
    r"(?i)please wait|(one|just a) moment|bitte warten|patiente[rz]|\bespere\b|\baguarde\b"
    r"|\battendere\b|even geduld|подождите|请稍[候等后]|請稍[候等後]|お待ちください|기다려"
)
_TURN_ON = re.compile(
    r"(?i)(en|dis)abl|requir|\bneed|without|turn|a[ck]tiv|abilit|benötig|n[eé]ces|schakel|włącz"
    r"|включ|有効|启用|啟用|开启|활성"
)
_BINDING = re.compile(r"\{\{[^{}]*\}\}")  # of a template that Vue or AngularJS has yet to fill


@dataclass
class _Inventory:
    """What a region holds, apart from the site's frame."""

    text: int = 0
    link_text: int = 0  # the part of `text` that is in links
    links: int = 0
    has_heading: bool = False
    has_media: bool = False
    has_frame: bool = False
    has_sign: bool = False  # of loading, such as a spinner
    asks_for_script: bool = False
    is_search: bool = False  # most manuals have such a page, which stays empty without a query
    has_slot: bool = False  # an empty element that a script can find
    has_empty_block: bool = False
    trails_off: bool = False  # its last text ends in an ellipsis

    @property
    def is_loading(self) -> bool:
        if self.has_media or self.links > MAX_LINKS_BESIDE_SIGN:
            return False
        # "Loading…" in words that are not listed
        trails_off = self.trails_off and not self.links and self.text < MAX_TEXT_BESIDE_SLOT
        has_hint = (trails_off or self.asks_for_script) and not self.is_search
        return (self.has_sign or has_hint) and self.text < MAX_TEXT_BESIDE_SIGN

    @property
    def is_vacant(self) -> bool:
        if self.has_media or self.links or self.is_search:
            return False
        if self.text or self.has_heading:
            return self.has_slot and self.text < MAX_TEXT_BESIDE_SLOT
        return self.has_slot or self.has_empty_block or not self.has_frame


def has_placeholder_for_content(root: etree.Element) -> bool:
    regions, room = _MAINS(root), MAX_TEXT_BESIDE_MAIN
    if not regions:
        regions = [element for element in _NAMED(root) if _REGION_ID.fullmatch(element.get("id"))]
        room = MAX_TEXT_BESIDE_NAMED
    if not regions:
        if root.find(".//header//footer") is not None:
            return False  # an unclosed tag has put the content into the frame
        page = _inventory(root)
        return page.is_loading or (page.is_vacant and (page.has_slot or page.has_empty_block))
    held = [_inventory(region) for region in regions[:MAX_REGIONS]]
    if not all(region.is_loading or region.is_vacant for region in held):
        return False
    if any(region.is_loading for region in held):
        return True
    page = _inventory(root)
    return page.text - page.link_text < room


def is_slot(element: etree.Element) -> bool:
    """It is empty, and of a kind that scripts fill."""
    tag = str(element.tag)
    is_named = "id" in element.attrib or not _VIEWS.isdisjoint(element.attrib)
    return (tag == "main" or "-" in tag or (tag in _CONTAINERS and is_named)) and _is_empty(element)


def _inventory(region: etree.Element) -> _Inventory:
    found = _Inventory()
    for number, (part, within) in enumerate(_walk(region)):
        if number == MAX_NODES:
            return _Inventory(text=MAX_TEXT_BESIDE_MAIN)
        if isinstance(part, str):
            _count_text(found, part, within)
        elif part is not region:
            _count_element(found, part, within)
        else:
            found.has_sign = part.tag != "html" and _is_sign(part)
        if found.text - found.link_text >= MAX_TEXT_BESIDE_MAIN:
            break  # no more can change the verdict
    return found


def _walk(region: etree.Element) -> Iterator[tuple[etree.Element | str, frozenset[str]]]:
    """Elements and texts in order, each with what it is in: `a`, `heading`, `hidden`, `frame`."""
    is_page = region.tag == "html"
    stack: list[frozenset[str]] = [frozenset()]
    walker = etree.iterwalk(region, events=("start", "end"))
    for event, element in walker:
        if event == "end":
            stack.pop()
            if element.tail and element is not region:
                yield element.tail, stack[-1]
            continue
        within = stack[-1] if element is region else stack[-1].union(_roles(element, is_page))
        stack.append(within)
        yield element, within
        if "frame" in within or element.tag in _UNSEEN or element.tag in _CONTROLS:
            walker.skip_subtree()
        elif element.text:
            yield element.text, within


def _roles(element: etree.Element, is_page: bool) -> Iterator[str]:
    tag = element.tag
    if tag == "a" and not element.get("href", "#").startswith("#"):
        yield "a"
    if tag in _HEADINGS:
        yield "heading"
    if "hidden" in element.attrib or _NOT_DISPLAYED.search(element.get("style", "")):
        yield "hidden"
    if (
        tag in _FRAME_TAGS
        or (tag == "header" and is_page)  # within the main region, it is the content's own
        or element.get("role") in _FRAME_ROLES
        or (tag != "body" and _FRAME_NAME.search(_names(element)))
    ):
        yield "frame"


def _count_element(found: _Inventory, element: etree.Element, within: frozenset[str]) -> None:
    if "frame" in within:
        found.has_frame = True
        return
    tag = element.tag
    is_sign = tag != "body" and _is_sign(element)
    found.links += tag == "a" and "a" in within
    found.has_media |= (tag in _MEDIA and not is_sign) or element.get("type") == "password"
    found.is_search |= element.get("id", "").endswith("search-results")
    if tag == "noscript":
        found.asks_for_script |= "javascript" in "".join(element.itertext()).lower()
    if "hidden" not in within:
        found.has_sign |= is_sign
        found.has_slot |= is_slot(element)
        found.has_empty_block |= tag in _CONTAINERS and _is_empty(element)


def _count_text(found: _Inventory, text: str, within: frozenset[str]) -> None:
    if not (text := " ".join(text.split())):
        return
    if "a" not in within and _says_loading(text):
        found.has_sign |= "hidden" not in within
    elif len(text) <= MAX_SCRIPT_NOTICE and "javascript" in text.lower() and _TURN_ON.search(text):
        found.asks_for_script = True
    elif "heading" in within and not found.has_heading:
        found.has_heading = True
    else:
        found.text += len(text)
        found.link_text += len(text) if "a" in within else 0
        found.trails_off = text.endswith(("…", "..."))


def _is_sign(element: etree.Element) -> bool:
    tag, get = str(element.tag), element.get
    if tag == "template":  # React's marks for a part that it left to the browser, or sends later
        return "data-dgst" in element.attrib or get("id", "").startswith("B:")
    if tag in _MEDIA:  # a lazy image has such a class too, and such a file until it is loaded
        is_lazy = any(str(name).startswith("data-") for name in element.attrib)
        name = get("src", "").rpartition("/")[2][:MAX_LOADING_NOTICE]
        return not is_lazy and bool(_SIGN_NAME.match(name) or _says_loading(get("alt", "")))
    return (
        get("aria-busy") == "true"
        or (get("role") == "progressbar" and "aria-valuenow" not in element.attrib)
        or (tag == "progress" and "value" not in element.attrib)
        or bool(_SIGN_NAME.search(f"{tag} {_names(element)}"))
        or _says_loading(get("aria-label", ""))
    )


def _says_loading(text: str) -> bool:
    if not text or len(text) > MAX_LOADING_NOTICE:
        return False
    if _PLEASE_WAIT.search(text) or _BINDING.search(text):
        return True
    is_no_sentence = len(text.split()) <= 3 or text.endswith(("…", "..."))
    return is_no_sentence and bool(_LOADING.search(text))


def _names(element: etree.Element) -> str:
    return f"{element.get('id', '')} {element.get('class', '')}"


def _is_empty(element: etree.Element) -> bool:
    return not len(element) and not (element.text or "").strip()
