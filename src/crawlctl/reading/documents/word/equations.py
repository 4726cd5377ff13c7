"""Word's equations as TeX. mammoth would leave them out."""

from lxml.etree import Element, SubElement

from crawlctl.reading.documents.word.package import W

EQUATION_STYLE = "CrawlctlEquation"

_M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
# For each construct, its TeX and the children that fill it in.
_TEMPLATES = {
    "f": (r"\frac{%s}{%s}", "num", "den"),
    "sSup": ("%s^{%s}", "e", "sup"),
    "sSub": ("%s_{%s}", "e", "sub"),
    "sSubSup": ("%s_{%s}^{%s}", "e", "sub", "sup"),
    "sPre": ("{}_{%s}^{%s}%s", "sub", "sup", "e"),
    "rad": (r"\sqrt[%s]{%s}", "deg", "e"),
    "limLow": ("%s_{%s}", "e", "lim"),
    "limUpp": ("%s^{%s}", "e", "lim"),
    "bar": (r"\overline{%s}", "e"),
    "func": ("%s %s", "fName", "e"),
}


def rewrite_equations(part: Element) -> None:
    """Each becomes a run of text in the equation style."""
    for equation in list(part.iter(f"{_M}oMathPara", f"{_M}oMath")):
        tex = _tex(equation).replace("[]{", "{").replace("_{}", "").replace("^{}", "")
        sign = "$$" if equation.tag == f"{_M}oMathPara" else "$"
        equation.clear()
        equation.tag = f"{W}r"
        SubElement(SubElement(equation, f"{W}rPr"), f"{W}rStyle", {f"{W}val": EQUATION_STYLE})
        SubElement(equation, f"{W}t").text = f"{sign}{tex}{sign}" if tex.strip() else ""


def _tex(element: Element | None) -> str:
    if element is None:
        return ""
    name = str(element.tag).removeprefix(_M)
    if name == "t":
        return element.text or ""
    if name in _TEMPLATES:
        template, *children = _TEMPLATES[name]
        return template % tuple(_tex(element.find(_M + child)) for child in children)
    if name == "nary":
        low, high, term = (_tex(element.find(_M + child)) for child in ("sub", "sup", "e"))
        return f"{_sign(element, 'chr', '∫')}_{{{low}}}^{{{high}}} {term}"
    if name == "d":
        terms = _sign(element, "sepChr", "|").join(_each(element, "e"))
        return _sign(element, "begChr", "(") + terms + _sign(element, "endChr", ")")
    if name == "acc":
        return _tex(element.find(f"{_M}e")) + _sign(element, "chr", "\u0302")
    if name in ("m", "eqArr"):
        rows = r" \\ ".join(_each(element, "mr" if name == "m" else "e"))
        return rf"\begin{{matrix}}{rows}\end{{matrix}}"
    if name == "mr":
        return " & ".join(_each(element, "e"))
    return "".join(map(_tex, element))


def _each(element: Element, name: str) -> list[str]:
    return [_tex(child) for child in element.iterfind(_M + name)]


def _sign(element: Element, name: str, default: str) -> str:
    sign = element.find(f"*/{_M}{name}")
    text = default if sign is None else sign.get(f"{_M}val", "")
    return f"\\{text}" if text in ("{", "}") else text
