"""Presentation MathML as TeX, for formulas that do not bring their source."""

import re
from itertools import cycle

from lxml.etree import Element

from crawlctl.reading.content.elements import line_of, text_of

MAX_NESTING = 50  # below it, only the text is taken

_LAYOUTS = {
    ("mfrac", 2): r"\frac{{{0}}}{{{1}}}",
    ("mroot", 2): r"\sqrt[{1}]{{{0}}}",
    ("msup", 2): "{base}^{{{1}}}",
    ("msub", 2): "{base}_{{{1}}}",
    ("msubsup", 3): "{base}_{{{1}}}^{{{2}}}",
    ("munderover", 3): "{base}_{{{1}}}^{{{2}}}",
    ("munder", 2): r"\underset{{{1}}}{{{0}}}",
    ("mover", 2): r"\overset{{{1}}}{{{0}}}",
}
_TOKENS = ("mi", "mn", "mo", "ms", "mtext")
_UNSEEN = ("annotation", "annotation-xml", "mphantom")
_FUNCTION = re.compile(r"(?:arc)?(?:sin|cos|tan)|(?:sin|cos|tan)h|cot|det|exp|lim|ln|log|max|min")
_SYMBOLS = str.maketrans(
    {mark: f"\\{mark}" for mark in "{}%#&_$"}
    | {"\\": r"\backslash ", "\u2212": "-"}
    | dict.fromkeys("\u2061\u2062\u2063\u2064", "")  # operators that are not drawn
)
_ONE_SYMBOL = re.compile(r".|[\d.]+|\\[a-z]+ ?")


def tex_of(element: Element, depth: int = 0) -> str:
    tag = str(element.tag).rpartition(":")[2]
    children = list(element.iterchildren(Element))
    if tag in _UNSEEN:
        return ""
    if tag in _TOKENS or not children or depth > MAX_NESTING:
        return _token(tag, text_of(element) if tag == "mtext" else line_of(element))
    parts = [tex_of(child, depth + 1) for child in children]
    if tag == "mfrac" and element.get("linethickness", "").rstrip("ptxem") == "0":
        return "{" + r" \atop ".join(parts) + "}"
    if layout := _LAYOUTS.get((tag, len(parts))):
        base = parts[0] if _ONE_SYMBOL.fullmatch(parts[0]) else f"{{{parts[0]}}}"
        return layout.format(*parts, base=base)
    if tag == "mmultiscripts":
        return _with_scripts(children, parts)
    if tag == "msqrt":
        return rf"\sqrt{{{''.join(parts)}}}"
    if tag == "mtable":
        return r"\begin{matrix}" + r" \\ ".join(parts) + r"\end{matrix}"
    if tag == "mfenced":
        marks = element.get("open", "("), element.get("close", ")")
        return ",".join(parts).join(mark.translate(_SYMBOLS) for mark in marks)
    return (" & " if tag in ("mtr", "mlabeledtr") else "").join(parts)


def _with_scripts(children: list[Element], parts: list[str]) -> str:
    """The base has pairs of a subscript and a superscript, and after `<mprescripts>` more."""
    turn = next((n for n, each in enumerate(children) if each.tag == "mprescripts"), len(parts))

    def pairs(scripts: list[str]) -> str:
        return "".join(f"{mark}{{{each}}}" for mark, each in zip(cycle("_^"), scripts) if each)

    before = pairs(parts[turn + 1 :])
    return (before and f"{{}}{before}") + "".join(parts[:1]) + pairs(parts[1:turn])


def _token(tag: str, text: str) -> str:
    if tag == "mspace":
        return " "
    if _FUNCTION.fullmatch(text):
        return f"\\{text} "
    escaped = text.translate(_SYMBOLS)
    if tag == "mi" and len(text) > 1:
        return rf"\mathrm{{{escaped}}}"
    return rf"\text{{{escaped}}}" if tag in ("mtext", "ms") and text else escaped
