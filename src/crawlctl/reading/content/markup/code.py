"""Code as it was written: line for line, with no highlighting, line numbers or buttons."""

import re
from itertools import islice

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import (
    DROP,
    HEADINGS,
    UNWRAP,
    Classes,
    class_names,
    refill,
    text_of,
)

_INLINE = ("code", "tt", "kbd", "samp")
_ONE_LINE = (*HEADINGS, "a", "b", "strong", "i", "em", "del", "s", "strike", "dt", "caption")
_LINES = ("div", "p", "li", "tr")
# As in `language-python`, by which highlighters name it.
_LANGUAGE = re.compile(
    r"(?:^|\s)(?:language-|lang-|highlight-(?:source-)?|brush: ?)(?!default|none)([\w+#-]{1,30})"
)
_GUTTER = class_names(
    r"\S*line-?(?:no|num(?:ber)?)s?(?:[-_]\S+|div)?",
    r"\S*gutter|lnt?|\S+-ln-n\w*|blob-num|\S+-nums|select-none",
)
_UNSELECTABLE = re.compile(r"user-select\s*:\s*none")
_NAME_OF_LANGUAGE = class_names("lang")
_NUMBERS = re.compile(r"[\s\d.:|]*")
_LINE_OF_CODE = class_names(r"\S*code\S*")


def drop_line_numbers(page: Element, classes: Classes) -> None:
    for table in page.findall(".//table"):
        _unpack_numbered(table)
    styled = page.xpath("//@style[contains(., 'user-select')]/..")
    unselectable = (each for each in styled if _UNSELECTABLE.search(each.get("style")))
    for gutter in (*classes.find(_GUTTER), *unselectable):
        if _is_at_code(gutter) and _NUMBERS.fullmatch(text_of(gutter)):
            gutter.tag = DROP
    for name in classes.find(_NAME_OF_LANGUAGE):
        if name.tag == "span" and (block := name.getnext()) is not None and block.tag == "pre":
            name.tag = DROP


def flatten_code(page: Element) -> None:
    """Highlighting and links go; the language stays, wherever the page names it."""
    for block in page.findall(".//pre"):
        if next(block.iterancestors("pre"), None) is None:
            _flatten_block(block)
    for code in list(page.iter(*_INLINE)):
        if all(each.tag == "span" and not len(each) for each in code):  # the usual case, and quick
            refill(code, "code", text_of(code))
        elif next(code.iterdescendants("pre", "a"), None) is None:
            refill(code, "code", _lines_of(code))
        else:  # it keeps a link, or a block that it wraps, by giving up being code
            code.tag = UNWRAP


def _is_at_code(gutter: Element) -> bool:
    """A poem's or a law's line numbers are content."""
    if next(gutter.iterancestors("pre", "code"), None) is not None:
        return True
    if gutter.tag == "pre" and not (
        len(numbers := text_of(gutter).split()) > 1 and _count_up(numbers)
    ):
        return False
    beside = [each for each in (gutter.getprevious(), gutter.getnext()) if each is not None]
    return any(next(each.iter("pre"), None) is not None for each in beside)


def _unpack_numbered(table: Element) -> None:
    """A table with line numbers on the left and code on the right becomes that code."""
    numbers: list[str] = []
    cells: list[Element] = []
    titles = table.xpath("(tr | */tr)[1]/th[last() = 1]")  # such as a file's name
    for row in islice(table.iter("tr"), len(titles[:1]), None):
        pair = row.findall("td")
        if len(pair) != 2 or not _is_code(pair[1], is_first=not cells, gutter=pair[0]):
            return
        numbers += " ".join(pair[0].itertext()).split()
        cells.append(pair[1])
    if not cells or not _count_up(numbers):
        return
    if len(cells) > 1 or cells[0].find(".//pre") is None:
        lines = [_lines_of(cell).removesuffix("\n") for cell in cells]
        refill(table, "pre", "\n".join(lines))
    else:
        table[:] = [*titles[:1], *cells]
        for element in (table, *table):
            element.tag = "div"


def _is_code(cell: Element, *, is_first: bool, gutter: Element) -> bool:
    """Numbered steps, each with a command, are a table of several rows and no such classes."""
    if _LINE_OF_CODE.search(cell.get("class", "")) and _GUTTER.search(gutter.get("class", "")):
        return True
    return is_first and cell.find(".//pre") is not None and gutter.find(".//img") is None


def _count_up(numbers: list[str]) -> bool:
    """True of none too, since a style sheet may draw them."""
    if not all(number.isdecimal() and len(number) < 10 for number in numbers):
        return False
    return all(int(number) == int(numbers[0]) + place for place, number in enumerate(numbers))


def _flatten_block(block: Element) -> None:
    near = [block, *block.findall("code")[:1], *islice(block.iterancestors(), 4)]
    names = [each.get("class", "") for each in near]
    names += (f"lang-{each.get('data-language') or each.get('data-lang', '')}" for each in near)
    language = _LANGUAGE.search(" ".join(names))
    etree.strip_elements(block, "button", with_tail=False)
    refill(block, "pre", _lines_of(block))
    if next(block.iterancestors(*_ONE_LINE), None) is not None:
        block.tag = "code"
    elif language:
        block.set("class", f"language-{language[1]}")


def _lines_of(code: Element) -> str:
    for line_break in code.iter("br"):
        line_break.text = "\n"
    for raised in code.iter("sup", "sub"):
        if (raised.text or "").lstrip("-")[:1].isalnum():
            raised.text = f"{'^' if raised.tag == 'sup' else '_'}{raised.text}"
    lines = list(code.iterdescendants(*_LINES))
    if code.tag == "pre" and "\n" not in text_of(code):
        lines += code.findall(".//span[@class='line']")
    for line in reversed(lines):
        is_ended = (line.tail or "").startswith("\n") or text_of(line).endswith("\n")
        if not is_ended:
            line.tail = f"\n{line.tail or ''}"
    return text_of(code)
