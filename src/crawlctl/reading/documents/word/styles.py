"""Giving each heading, quotation and piece of code a style that mammoth is told to know.

A document's own styles have any names, and inherit from each other. mammoth goes by name alone.
"""

import re
from collections.abc import Iterator

from lxml.etree import Element, SubElement

from crawlctl.reading.content.elements import TEX
from crawlctl.reading.documents.characters import MONOSPACED
from crawlctl.reading.documents.word.equations import EQUATION_STYLE
from crawlctl.reading.documents.word.package import W

MAX_INHERITANCE = 20
MAX_SHIFTED = 12  # characters; more is a line that was nudged into place

STYLE_MAP = rf"""
p.CrawlctlCode => pre:separator('\n')
p.CrawlctlQuote => blockquote > p:fresh
r.CrawlctlCode => code
r.{EQUATION_STYLE} => code.{TEX}:fresh
"""

_HEADING = re.compile(r"heading ?([1-9])")
_CODE = re.compile(r"source ?code|preformatted|verbatim|^code(?: block)?$")
_SHIFT = re.compile(r"-?(?:[3-9]|[1-9]\d)")  # in half points
_QUOTES = ("quote", "intense quote", "quotations", "block text")


class Styles:
    def __init__(self, part: Element) -> None:
        self._styles = {style.get(f"{W}styleId"): style for style in part.iterfind(f"{W}style")}

    def restyle(self, part: Element) -> None:
        """Hidden text goes, as it does on paper."""
        for paragraph in part.iter(f"{W}p"):
            runs = []
            for run in paragraph.xpath("w:r | */w:r", namespaces={"w": W[1:-1]}):
                if _value(run, "rPr", "vanish") in ("", "1", "true", "on"):
                    run.clear()
                elif run.findtext(f"{W}t", "").strip():
                    runs.append(run)
                    _align_shifted(run)
            code = [run for run in runs if self._is_code(run, "r")]
            if style := self._role(paragraph, is_all_code=bool(runs) and code == runs):
                _set_style(paragraph, "p", style)
            for run in code if style != "CrawlctlCode" else ():
                _set_style(run, "r", "CrawlctlCode")

    def _role(self, paragraph: Element, is_all_code: bool) -> str | None:
        for each in self._lineage(paragraph, "p"):
            name = (_value(each, "name") or "").lower()
            if heading := _HEADING.fullmatch(name):
                return f"Heading{min(int(heading[1]), 6)}"
            if name == "title":
                return "Heading1"
            if name in _QUOTES:
                return "CrawlctlQuote"
            if (level := _value(each, "pPr", "outlineLvl")) is not None:
                if level in tuple("012345678"):
                    return f"Heading{min(int(level) + 1, 6)}"
                break  # 9 is body text, whatever the style inherits
        is_listed = paragraph.find(f"{W}pPr/{W}numPr") is not None
        is_in_cell = next(paragraph.iterancestors(f"{W}tc"), None) is not None
        is_code = self._is_code(paragraph, "p") or (is_all_code and not (is_listed or is_in_cell))
        return "CrawlctlCode" if is_code else None

    def _is_code(self, element: Element, kind: str) -> bool:
        for each in self._lineage(element, kind):
            if _CODE.search((_value(each, "name") or "").lower()):
                return True
            if (fonts := each.find(f"{W}rPr/{W}rFonts")) is not None and fonts.get(f"{W}ascii"):
                return MONOSPACED.search(fonts.get(f"{W}ascii", "")) is not None
        return False

    def _lineage(self, element: Element, kind: str) -> Iterator[Element]:
        """A paragraph or run, its style, and the styles that this is based on."""
        yield element
        name = _value(element, f"{kind}Pr", f"{kind}Style")
        for _ in range(MAX_INHERITANCE):
            if name is None or (style := self._styles.get(name)) is None:
                return
            yield style
            name = _value(style, "basedOn")


def _align_shifted(run: Element) -> None:
    """Text that is raised or lowered by a distance is a superscript or a subscript too."""
    shift = _value(run, "rPr", "position") or ""
    if _SHIFT.fullmatch(shift) and len(run.findtext(f"{W}t", "")) <= MAX_SHIFTED:
        alignment = Element(
            f"{W}vertAlign", {f"{W}val": "subscript" if "-" in shift else "superscript"}
        )
        for properties in run.iterfind(f"{W}rPr"):
            properties.insert(0, alignment)


def _value(element: Element, *path: str) -> str | None:
    found = element.find("/".join(W + step for step in path))
    return None if found is None else found.get(f"{W}val", "")


def _set_style(element: Element, kind: str, style: str) -> None:
    if (properties := element.find(f"{W}{kind}Pr")) is None:
        properties = SubElement(element, f"{W}{kind}Pr")
    properties.insert(0, Element(f"{W}{kind}Style", {f"{W}val": style}))  # the first one counts
