"""Telling a table of data from one that only arranges the page."""

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import HEADINGS

MAX_TABLE_CELLS = 200_000

TABLE_PARTS = ("caption", "thead", "tbody", "tfoot", "tr", "th", "td")


def dissolve_layout_tables(region: Element) -> None:
    for table in region.findall(".//table"):
        if _is_layout(table):
            dissolve(table)


def dissolve(table: Element) -> None:
    """Its rows and cells become plain blocks. A table inside it stays one."""
    table.tag = "div"
    walk = etree.iterwalk(table, events=("start",), tag=("table", *TABLE_PARTS))
    for _, element in walk:
        if element.tag == "table":
            walk.skip_subtree()
        else:
            element.tag = "div"


def number_of(element: Element, name: str) -> str | None:
    value = element.get(name, "").strip()
    return value if value.isascii() and value.isdigit() and len(value) < 10 else None


def _is_layout(table: Element) -> bool:
    """One that is too large to be set as a grid counts too."""
    if table.get("role") == "presentation" or table.find(".//table") is not None:
        return True
    if table.find(".//th") is None and next(table.iter("pre", *HEADINGS), None) is not None:
        return True
    widths = [sum(map(_cells, row.iter("td", "th"))) for row in table.iter("tr")]
    return len(widths) * max(widths, default=0) > MAX_TABLE_CELLS


def _cells(cell: Element) -> int:
    columns, rows = (max(1, int(number_of(cell, name) or 1)) for name in ("colspan", "rowspan"))
    return columns * rows
