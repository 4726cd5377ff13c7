"""Each formula once, as TeX in a `<code class="tex">`, however the page has typeset it."""

import re
from itertools import islice

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import (
    DROP,
    TEX,
    Classes,
    class_names,
    outermost,
    refill,
    text_of,
)
from crawlctl.reading.content.markup.mathml import tex_of

# Until code has been flattened, a formula has a tag of its own.
_FORMULA = "formula"
# What KaTeX and MediaWiki put round a formula's MathML and its picture.
_WRAPPER = class_names("katex(?:-display)?", "mwe-math-element")
_DRAWN_BY_MATHJAX = class_names(r"MathJax(?:_\w+)?", "MJXc-display")
_HOLDS_SOURCE = class_names(
    r"math(?:-(?:container|inline|display|tex))?", "arithmatex", "(?:la)?tex"
)
_TYPESETTER = re.compile(r"mathjax|katex", re.IGNORECASE)
# Within a line, `\(a\)` or `$a_1$`. Dollars round plain words may be prices.
# On a line of its own, `\[a\]`, `$$a$$` or an environment.
_DELIMITED = re.compile(
    r"""\\\( (?P<inline> (?:(?!\\\().){1,2000}? ) \\\)
    | \$(?<!\$\$) (?=[^\s$]) (?=[^$\\^_]{0,500}+[\\^_])
      (?P<dollars> [^$\n]{1,500}+ (?<=\S) ) \$(?!\d)
    | \\\[(?<!\\\\\[) ( (?:(?!(?<!\\)\\\[).){1,5000}? ) \\\]
    | \$\$(?<!\$\$\$) ( [^$]{1,5000}+ ) \$\$(?!\$)
    | ( \\begin\{([a-z]{1,20}\*?)\} .{1,5000}? \\end\{\6\} )""",
    re.DOTALL | re.VERBOSE,
)
_IN_DOLLARS = re.compile(r"\$([^$]++)\$")
_LIKE_TEX = re.compile(r"[\\^_=]|\A.{1,2}\Z")
_COMMENT = re.compile(r"%(?<!\\%).*")
_STYLED = re.compile(r"\{\\(?:display|text)style (.*)\}")
_NO_PROSE = ("pre", "code", "tt", "kbd", "samp", "script", "style", "textarea", _FORMULA)


def mark_formulas(page: Element, classes: Classes) -> None:
    """While the page still has its scripts."""
    scripts = page.findall(".//script")
    sources = [each for each in scripts if each.get("type", "").startswith("math/tex")]
    for script in sources:
        _make_formula(script, script.text or "", "mode=display" in script.get("type", ""))
    for drawn in classes.find(_DRAWN_BY_MATHJAX) if sources else ():
        drawn.tag = DROP
    for math in outermost(page.iter("math", "mml:math", "m:math")):
        _from_mathml(math)
    for drawn in outermost(page.iter("mjx-container")):
        if named := drawn.xpath("(descendant-or-self::*/@data-latex)[1]"):
            _make_formula(drawn, named[0], drawn.get("display") == "true")
    for holder in outermost([*classes.find(_HOLDS_SOURCE), *page.iter("math-renderer")]):
        _from_holder(holder)
    if any(_TYPESETTER.search(each.get("src") or each.text or "", 0, 2000) for each in scripts):
        _from_delimited(page)


def finish_formulas(page: Element) -> None:
    for formula in page.findall(f".//{_FORMULA}"):
        formula.tag = "code"
        formula.set("class", TEX)


def _from_mathml(math: Element) -> None:
    annotations = (each for each in math.iter("annotation") if "tex" in _encoding_words(each))
    source = next(map(text_of, annotations), "") or math.get("alttext") or math.get("data-latex")
    whole, is_display = math, math.get("display") == "block"
    for ancestor in islice(math.iterancestors(), 4):
        names = ancestor.get("class", "")
        if ancestor.tag == "mjx-container" or _WRAPPER.search(names):
            whole, is_display = ancestor, is_display or "katex-display" in names
    _make_formula(whole, source or tex_of(math), is_display)


def _encoding_words(annotation: Element) -> list[str]:
    """Of `application/x-tex`, `TeX` or `LaTeX`."""
    return re.split("[/-]", annotation.get("encoding", "").lower().replace("latex", "tex"))


def _from_holder(holder: Element) -> None:
    """An element whose class says that it is a formula, or has some."""
    for picture in list(holder.iter("img")):
        if _LIKE_TEX.search(tex := picture.get("alt", "")):
            _make_formula(picture, tex, is_display=holder.tag == "div")
    if holder.tag in _NO_PROSE or any(child.tag != "br" for child in holder):
        return _from_delimited(holder)
    text = " ".join(holder.itertext()).strip()
    if found := _IN_DOLLARS.fullmatch(text):
        return _make_formula(holder, found[1], is_display=False)
    if "\\" in text and not _DELIMITED.search(text):
        return _make_formula(holder, text, is_display=holder.tag == "div")
    if len(holder) and _DELIMITED.search(text):  # a formula may run over its line breaks
        refill(holder, str(holder.tag), text)
    return _from_delimited(holder)


def _from_delimited(holder: Element) -> None:
    """TeX that waits in the text for a script to typeset it."""
    walk, prose = etree.iterwalk(holder, events=("start",), tag=Element), []
    for _, element in walk:
        if element.tag in _NO_PROSE:
            walk.skip_subtree()
        else:
            prose.append(element)
    for element in prose:
        for child in list(element):
            child.tail, formulas = _split(child.tail)
            for formula in reversed(formulas):
                child.addnext(formula)
        element.text, formulas = _split(element.text)
        element[:0] = formulas


def _split(text: str | None) -> tuple[str | None, list[Element]]:
    """The text before the first formula, and each formula with the text after it as its tail."""
    if not text or not (found := list(_DELIMITED.finditer(text))):
        return text, []
    formulas = []
    for match, end in zip(found, [*(each.start() for each in found[1:]), len(text)], strict=True):
        formulas.append(formula := etree.Element(_FORMULA))
        is_display = not (match["inline"] or match["dollars"])
        _make_formula(formula, next(filter(None, match.groups())), is_display)
        formula.tail = text[match.end() : end]
    return text[: found[0].start()], formulas


def _make_formula(element: Element, tex: str, is_display: bool) -> None:
    line = " ".join((_COMMENT.sub("", tex) if "\n" in tex.strip() else tex).split())
    if styled := _STYLED.fullmatch(line):
        line = styled[1].strip()
    mark = "$$" if is_display else "$"
    refill(element, _FORMULA, f"{mark}{line}{mark}" if line else "")
