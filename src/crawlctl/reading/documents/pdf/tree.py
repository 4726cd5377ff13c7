"""A PDF as a content tree."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from lxml.etree import Element, SubElement

from crawlctl.reading.documents.errors import UnreadableDocument
from crawlctl.reading.documents.pdf.blocks import Block, Body, blocks_of, join_across_pages
from crawlctl.reading.documents.pdf.columns import in_order, unwoven
from crawlctl.reading.documents.pdf.file import bookmarks, opened
from crawlctl.reading.documents.pdf.headings import mark_headings
from crawlctl.reading.documents.pdf.joining import Joiner
from crawlctl.reading.documents.pdf.lines import LEADER, MAX_SPACES, Line, Span
from crawlctl.reading.documents.pdf.margins import drop_running_lines
from crawlctl.reading.documents.pdf.pages import PageLayout, read_page
from crawlctl.reading.documents.pdf.tables import Table, with_tables

MAX_PAGES = 20_000
MAX_LIST_DEPTH = 6


def pdf_tree(content: bytes, url: str) -> Element:
    with opened(content) as pdf:
        if len(pdf) > MAX_PAGES:
            raise UnreadableDocument("unsupported", f"the document has over {MAX_PAGES:,} pages")
        pages = [read_page(pdf, index, url) for index in range(len(pdf))]
        outline = list(bookmarks(pdf))
    for page in pages:
        if page.is_drawn_on and all(map(page.is_at_edge, page.lines)):  # a stamp on a scan
            page.lines = []
    body = Body.of(_lines_of(pages))
    drop_running_lines(pages, body.size)
    for page in pages:
        page.lines = unwoven(page.lines)
    joiner = Joiner(_lines_of(pages))
    blocks = [blocks_of(in_order(with_tables(page.lines)), body) for page in pages]
    mark_headings(blocks, outline, body)
    join_across_pages(blocks, body)
    root = Element("div")
    for number, (page, own) in enumerate(zip(pages, blocks, strict=True), 1):
        sideways = blocks_of(page.sideways, body)
        sheet = SubElement(root, "div", {"data-page": str(number)})
        _write(sheet, [*own, *sideways], joiner)
        if not len(sheet) and (page.is_drawn_on or page.is_damaged or page.is_garbled):
            sheet.set("data-unread", "")
    return root


def _lines_of(pages: Sequence[PageLayout]) -> list[Line]:
    """Raises UnreadableDocument if there are none."""
    if lines := [line for page in pages for line in page.lines]:
        return lines
    if any(page.is_garbled for page in pages):
        phrase = "the document's fonts do not say which characters they draw, so it needs OCR"
        raise UnreadableDocument("unsupported", phrase)
    if any(page.is_drawn_on for page in pages):
        raise UnreadableDocument("scanned")
    raise UnreadableDocument("damaged" if any(page.is_damaged for page in pages) else "empty")


def _write(page: Element, blocks: Iterable[Block | Table], joiner: Joiner) -> None:
    lists: list[tuple[Block, Element]] = []  # those that are open, each with its first item
    for block in blocks:
        if isinstance(block, Table):
            _write_table(page, block, joiner)
        elif block.level:
            _fill(SubElement(page, f"h{block.level}"), joiner.joined(block.lines))
        elif block.is_code:
            SubElement(page, "pre").text = _code(block.lines)
        elif block.marker and _list_tag(block.marker):
            spans = _without_start(joiner.joined(block.lines), len(block.marker))
            _fill(_new_item(page, lists, block), spans)
            continue
        else:
            _fill(SubElement(page, "p"), joiner.joined(block.lines))
        lists.clear()


def _list_tag(marker: str) -> str | None:
    """None for a marker such as (a), which stays in the text since Markdown has no such lists."""
    return "ul" if len(marker) == 1 else "ol" if marker[:-1].isdecimal() else None


def _new_item(page: Element, lists: list[tuple[Block, Element]], item: Block) -> Element:
    marker, left, slack = item.marker or "", item.lines[0].left, item.size * 0.8
    while lists and left < lists[-1][0].lines[0].left - slack:
        lists.pop()
    if lists and (left < lists[-1][0].lines[0].left + slack or len(lists) == MAX_LIST_DEPTH):
        siblings = lists[-1][1]
        number = str(int(siblings.get("start", "1")) + len(siblings))
        if siblings.tag == _list_tag(marker) and marker[:-1] in ("", number):
            return SubElement(siblings, "li")
        lists.pop()
    siblings = SubElement(lists[-1][1][-1] if lists else page, _list_tag(marker) or "ul")
    if marker[:-1] not in ("", "1"):
        siblings.set("start", str(int(marker[:-1])))
    lists.append((item, siblings))
    return SubElement(siblings, "li")


def _without_start(spans: list[Span], count: int) -> list[Span]:
    """Less that many characters, and the space after them."""
    for index, span in enumerate(spans):
        if rest := span.text[count:].lstrip():
            return [span._replace(text=rest), *spans[index + 1 :]]
        count = max(0, count - len(span.text))
    return []


def _write_table(page: Element, table: Table, joiner: Joiner) -> None:
    element = SubElement(page, "table")
    for index, cells in enumerate(table.rows):
        row = SubElement(element, "tr")
        for lines in cells:
            _fill(SubElement(row, "td" if index else "th"), joiner.joined(lines) if lines else [])


def _code(lines: Sequence[Line]) -> str:
    margin, pitch = min(line.left for line in lines), lines[0].pitch
    drops = [line.y - above.y for above, line in pairwise(lines)]
    leading = min([*drops, lines[0].size * 1.5])
    rows = []
    for line, drop in zip(lines, [leading, *drops], strict=True):
        rows += [""] * (round(drop / leading) - 1)
        rows.append(" " * min(round((line.left - margin) / pitch), MAX_SPACES) + line.text)
    return "\n".join(rows).replace("\xad", "-")


def _fill(block: Element, spans: Iterable[Span]) -> None:
    for span in spans:
        parent, text = block, LEADER.sub(" … ", span.text).replace("\xad", "-")
        if span.href:
            goes_on = len(block) and block[-1].get("href") == span.href and not block[-1].tail
            parent = block[-1] if goes_on else SubElement(block, "a", href=span.href)
        if span.tag:
            SubElement(parent, span.tag).text = text
        elif len(parent):
            parent[-1].tail = (parent[-1].tail or "") + text
        else:
            parent.text = (parent.text or "") + text
