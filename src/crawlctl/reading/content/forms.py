"""A content tree as plain text, Markdown or HTML."""

import re
from collections.abc import Callable

import html_to_markdown as converter
from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import HEADINGS, TEX, prepend
from crawlctl.reading.content.inert import MAX_DEPTH
from crawlctl.reading.content.options import Form
from crawlctl.reading.content.superscripts import spell_out_superscripts

# The converter escapes all punctuation or none. Only what would be read as markup is escaped
# here, and passes through it as noncharacters, which a main region never holds.
_MARKUP = re.compile(
    r"""` | \* | \[ | \] | \\           # each choice begins with its character, which is quickest
    | <(?![\s=]|\d[^\s@]{0,99}+(?!@))  # what could open a tag, unlike `a < b` or `<3`
    | &(?=\#?\w+;)                  # a character reference
    | _(?<![^\W_]_) | _(?![^\W_])   # an underscore, except within a word as in snake_case
    | ~(?=~|\Z)                     # strikethrough, or a fence
    | !\Z                           # before a link, it would make an image of it
    """,
    re.VERBOSE,
)
_STAND_INS = {mark: chr(0xFDD0 + number) for number, mark in enumerate("`*[]\\<&_~!")}
_COMMENT_START, _COMMENT_END = "\ufdee", "\ufdef"
_SPACE = "\ufdde"  # becomes one between backticks, and elsewhere nothing
_SPACE_NEEDED = re.compile(rf"(?<=`){_SPACE}++(?=`)")
_GAP = "\ufddf"
_GAP_LINE = re.compile(rf"^[ >]*+{_GAP}\n|{_GAP}", re.MULTILINE)
_LIKE_MARKUP = re.compile(r"<(?![\s=\d])|\](?=[(:])")


def written(region: Element, form: Form) -> str:
    """Of a content tree, or of a div with some of its blocks. The tree is spoilt by this."""
    etree.strip_attributes(region, "id")
    if form == "html":
        return _serialized(region)
    spell_out_superscripts(region)
    _mark_pages(region, form)
    _rewrite_prose(region, _escaped if form == "markdown" else _unwrapped)
    for formula in region.findall(f".//code[@class='{TEX}']"):
        formula.tag, formula.text = "span", _harmless(formula.text or "")
    if form == "markdown":
        _set_quotes_apart(region)
        _set_code_apart(region)
    options = converter.ConversionOptions(
        output_format="markdown" if form == "markdown" else "plain",
        preprocessing=converter.PreprocessingOptions(enabled=False),
        extract_metadata=False,
        compact_tables=True,
        bullets="-",
        max_depth=MAX_DEPTH + 8,
    )
    text = converter.convert(_serialized(region), options).content or ""
    if _SPACE in text:
        text = _SPACE_NEEDED.sub(" ", text).replace(_SPACE, "")
    if _GAP in text:
        text = _GAP_LINE.sub("", text)
    text = text.replace(f"{_STAND_INS['!']}[", "\\![").replace(_STAND_INS["!"], "!")
    for mark, stand_in in _STAND_INS.items():
        text = text.replace(stand_in, f"\\{mark}")
    return text.replace(_COMMENT_START, "<!--").replace(_COMMENT_END, "-->").strip()


def _mark_pages(region: Element, form: Form) -> None:
    for page in region.iterfind("div[@data-page]"):
        number, mark = page.get("data-page"), etree.Element("p")
        is_markdown = form == "markdown"
        mark.text = (
            f"{_COMMENT_START} page {number} {_COMMENT_END}" if is_markdown else f"[page {number}]"
        )
        prepend(page, mark)


def _set_quotes_apart(region: Element) -> None:
    """The converter runs two quotes into one, and makes empty lines of the spaces in them."""
    for quote in list(region.iterdescendants("blockquote")):
        if not quote.xpath(
            "parent::*[self::li or self::blockquote] and not(preceding-sibling::*[1])"
        ):
            quote.addprevious(gap := etree.Element("div"))
            gap.text = _GAP
        for child in quote.iterchildren("p", "div", "pre", "ul", "ol", "dl", "table", *HEADINGS):
            child.tail = (child.tail or "").lstrip()


def _set_code_apart(region: Element) -> None:
    """Were it to touch other code, their backticks would pair wrongly and leave markup bare."""
    for code in list(region.iter("code")):
        if "`" in (code.text or ""):
            code.addprevious(space := etree.Element("span"))
            space.text, code.tail = _SPACE, f"{_SPACE}{code.tail or ''}"


def _harmless(tex: str) -> str:
    """TeX goes unescaped, and ignores the spaces that keep it from being a tag or a link."""
    return _LIKE_MARKUP.sub(r"\g<0> ", tex).replace("`", "'")


def _serialized(region: Element) -> str:
    return etree.tostring(region, method="html", encoding="unicode")


def _rewrite_prose(region: Element, rewrite: Callable[[str], str]) -> None:
    walk = etree.iterwalk(region, events=("start",))
    for _, element in walk:
        if element.tag in ("pre", "code"):
            walk.skip_subtree()
        elif (text := element.text) and (new := rewrite(text)) != text:
            element.text = new
        if (text := element.tail) and (new := rewrite(text)) != text:
            element.tail = new
    for image in region.iter("img"):
        image.set("alt", rewrite(image.get("alt", "")))


def _unwrapped(text: str) -> str:
    """Where the page's source breaks its lines means nothing."""
    return text.replace("\n", " ")


def _escaped(text: str) -> str:
    return _MARKUP.sub(_stand_in, text.replace("\n", " "))


def _stand_in(mark: re.Match[str]) -> str:
    return _STAND_INS[mark[0]]
