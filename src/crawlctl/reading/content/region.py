"""Finding a page's main region, and reducing it to inert HTML with absolute links.

The page's own landmarks decide where it has them. What is not evidently navigation stays, since
a lost paragraph costs more than a stray menu.
"""

import re
from itertools import islice

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.document import MAX_DECLARED_URL
from crawlctl.rules.urls import resolve

MAX_CHARACTERS = 10_000_000
MAX_DEPTH = 200
MAX_TABLE_CELLS = 200_000
MAX_WRAPPERS = 10  # each is weighed whole

_DROP, _UNWRAP = "dropped", "unwrapped"
# Not the head itself: with no <body> tag, libxml2 leaves elements such as <main> in there.
_UNREAD = (
    "title", "script", "style", "template", "noscript", "svg", "canvas", "iframe",
    "object", "audio", "video", "select", "textarea", "dialog", "annotation", _DROP,
)  # fmt: skip
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_KEPT = frozenset((
    *_HEADINGS, "a", "b", "blockquote", "br", "caption", "code", "dd", "del", "div", "dl", "dt",
    "em", "hr", "i", "img", "li", "ol", "p", "pre", "strong", "sub", "sup", "table", "tbody", "td",
    "tfoot", "th", "thead", "tr", "ul",
))  # fmt: skip
_BLOCKS = (
    "address", "article", "aside", "center", "details", "fieldset", "figcaption", "figure",
    "footer", "form", "header", "main", "section", "summary",
)  # fmt: skip
_INLINE_CODE = ("code", "tt", "kbd", "samp")
_RENAMED = dict.fromkeys(_BLOCKS, "div") | dict.fromkeys(_INLINE_CODE, "code")
_ONE_LINE = (*_HEADINGS, "a", "b", "strong", "i", "em", "del", "dt", "caption")
_TABLE_PARTS = ("caption", "thead", "tbody", "tfoot", "tr", "th", "td")
_NUMBERS = {"ol": ("start",), "td": ("colspan", "rowspan"), "th": ("colspan", "rowspan")}

_CONTAINERS = (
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
)
_NAVIGATION_ROLES = ("navigation", "search", "menu", "menubar", "dialog", "banner", "contentinfo")
# Each of these two matches one whole name among those of a class or id attribute.
_NAVIGATION_NAME = re.compile(
    r"(?:^|\s)(?:nav(?:bar|header|footer)?|breadcrumbs?|pagination|pager|noprint|skip-links?"
    r"|cookie-(?:banner|notice|consent)|(?:social-)?share-(?:buttons|links)|sr-only)(?:\s|$)"
)
# Inside a main region these words may well name a part of the content.
_FRAME_NAME = re.compile(
    r"(?:^|\s)(?:(?:site|page|main|top|left|right|global)[-_]?)?"
    r"(?:nav(?:igation)?|menu|side-?bar|header|masthead|footer)(?:\s|$)",
    re.IGNORECASE,
)
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
# The class by which highlighters name a code block's language, as in `language-python`.
_LANGUAGE = re.compile(r"(?:^|\s)(?:language|lang|highlight)-(?!default|none)([\w+#-]{1,30})")
_PERMALINKS = ("¶", "#", "§", "🔗", "\u200b", "")
# libxml2 leaves out whatever follows these, where browsers go on.
_EARLY_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
# Control characters, those that reorder text, and noncharacters.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufdd0-\ufdef\ufffe\uffff]"
)


def main_region(html: str, url: str) -> Element:
    """A div that holds only text, its structure, and http(s) links and images."""
    parser = etree.HTMLParser(
        encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True
    )
    source = _EARLY_END.sub("", html[:MAX_CHARACTERS]).encode(errors="replace")
    page: Element | None = etree.fromstring(source, parser)
    if page is None:
        return etree.Element("div")
    base = _base(page, url)
    etree.strip_elements(page, *_UNREAD, with_tail=False)
    _make_printable(page)
    landmark = _landmark(page)
    region = page if landmark is None else landmark
    _drop_navigation(region, is_whole_page=landmark is None)
    for table in region.findall(".//table"):
        if _is_layout(table):
            _dissolve(table)
    for code in list(region.iterdescendants("pre", *_INLINE_CODE)):
        _flatten_code(code)
    _simplify(region, base)
    return region


def _base(page: Element, url: str) -> str:
    element = page.find(".//base[@href]")
    href = "" if element is None else element.get("href", "")
    return (len(href) <= MAX_DECLARED_URL and resolve(href, url)) or url


def _text(element: Element) -> str:
    return etree.tostring(element, method="text", encoding="unicode", with_tail=False)


def _weight(element: Element) -> int:
    return sum(map(len, _text(element).split()))


def _make_printable(page: Element) -> None:
    if _UNPRINTABLE.search(_text(page)):
        for element in page.iter():
            element.text = element.text and _UNPRINTABLE.sub("", element.text)
            element.tail = element.tail and _UNPRINTABLE.sub("", element.tail)


def _landmark(page: Element) -> Element | None:
    mains = page.xpath("(//main | //*[@role='main'])[not(@hidden)]")
    if mains and _weight(mains[0]):
        main: Element = mains[0]
        if all(main in other.iterancestors() for other in mains[1:]):
            return main
    articles = page.findall(".//article")
    # Of a teaser beside the content, or of a list of articles, none holds most of the text.
    if articles and _weight(articles[0]) * 2 > _weight(page):
        is_alone = all(articles[0] in other.iterancestors() for other in articles[1:])
        return articles[0] if is_alone else None
    return None


def _drop_navigation(region: Element, *, is_whole_page: bool) -> None:
    half, wrappers = _weight(region) / 2, 0
    walk = etree.iterwalk(region, events=("start",))
    next(walk)
    for _, element in walk:
        if element.tag == "pre":
            walk.skip_subtree()
        elif _is_control(element) or _is_navigation(element, is_whole_page):
            # A wrapper that merely has such a name, or that a script reveals, is the page itself.
            is_page = element.find(".//h1") is not None or _weight(element) > half
            if element.tag == "nav" or not is_page:
                element.tag = _DROP
                walk.skip_subtree()
            elif (wrappers := wrappers + 1) > MAX_WRAPPERS:
                walk.skip_subtree()
    etree.strip_elements(region, _DROP, with_tail=False)


def _is_control(element: Element) -> bool:
    if element.tag == "button":
        parent = element.getparent()
        return parent is not None and parent.tag not in _HEADINGS  # else it folds a section
    if element.tag == "a" and element.get("href", "").startswith("#"):
        label = "".join(islice(element.itertext(), 10)).strip()
        return label in _PERMALINKS and element.find(".//img") is None
    return element.get("hidden") == "" or bool(_HIDDEN.search(element.get("style", "")))


def _is_navigation(element: Element, is_whole_page: bool) -> bool:
    if element.tag == "nav" or element.get("role") in _NAVIGATION_ROLES:
        return True
    if _NAVIGATION_NAME.search(element.get("class", "")):
        return True
    if not is_whole_page or element.tag not in _CONTAINERS:
        return False
    if element.tag in ("header", "footer", "aside"):
        return next(element.iterancestors("article", "section"), None) is None
    return bool(_FRAME_NAME.search(f"{element.get('class', '')} {element.get('id', '')}"))


def _is_layout(table: Element) -> bool:
    """Whether it arranges the page rather than data, or is too large to be set as a grid."""
    if table.get("role") == "presentation" or table.find(".//table") is not None:
        return True
    if table.find(".//th") is None and next(table.iter("pre", *_HEADINGS), None) is not None:
        return True
    widths = [
        sum(_span(cell, "colspan") * _span(cell, "rowspan") for cell in row.iter("td", "th"))
        for row in table.iter("tr")
    ]
    return len(widths) * max(widths, default=0) > MAX_TABLE_CELLS


def _number(element: Element, name: str) -> str | None:
    value = element.get(name, "").strip()
    return value if value.isascii() and value.isdigit() and len(value) < 10 else None


def _span(cell: Element, name: str) -> int:
    return max(1, int(_number(cell, name) or 1))


def _dissolve(table: Element) -> None:
    table.tag = "div"
    walk = etree.iterwalk(table, events=("start",))
    for _, element in walk:
        if element.tag == "table":
            walk.skip_subtree()
        elif element.tag in _TABLE_PARTS:
            element.tag = "div"


def _flatten_code(block: Element) -> None:
    """Highlighting and links go; the language stays, wherever the page names it."""
    if block.tag != "pre":
        if not len(block):
            return
        # Inline code keeps a link, or a block that it wraps, by giving up being code.
        if next(block.iterdescendants("pre", "a"), None) is not None:
            block.tag = _UNWRAP
            return
    near = [block, *block[:1], *islice(block.iterancestors(), 2)]
    language = _LANGUAGE.search(" ".join(element.get("class", "") for element in near))
    for line_break in block.iter("br"):
        line_break.text = "\n"
    code = _text(block)
    block.clear(keep_tail=True)
    block.text = code
    if next(block.iterancestors(*_ONE_LINE), None) is not None:
        block.tag = "code"
    elif language:
        block.set("class", f"language-{language[1]}")


def _simplify(region: Element, base: str) -> None:
    depth = 0
    for event, element in etree.iterwalk(region, events=("start", "end")):
        if event == "end":
            depth -= element.tag != _UNWRAP
            continue
        tag = "div" if element is region else _RENAMED.get(str(element.tag), str(element.tag))
        attributes = _attributes(element, tag, base)
        element.attrib.clear()
        if tag not in _KEPT or depth >= MAX_DEPTH or (tag in ("a", "img") and not attributes):
            element.tag = _UNWRAP
        else:
            depth += 1
            element.tag = tag
            element.attrib.update(attributes)
    etree.strip_tags(region, _UNWRAP)
    region.tail = None


def _attributes(element: Element, tag: str, base: str) -> dict[str, str]:
    if tag == "a" and (href := element.get("href")) is not None:
        return {"href": url} if (url := resolve(href, base)) else {}
    if tag == "img" and (source := element.get("data-src") or element.get("src")):
        alt = _UNPRINTABLE.sub("", " ".join(element.get("alt", "").split()))
        return {"src": url, "alt": alt} if (url := resolve(source, base)) else {}
    if tag == "pre" and (language := element.get("class")):
        return {"class": language}
    return {name: value for name in _NUMBERS.get(tag, ()) if (value := _number(element, name))}
