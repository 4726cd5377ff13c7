"""The CSS that runs on lxml, as steps from left to right, each with its tests of an element.

This is an allowlist: it has only what is known to match exactly as in soupsieve, which reads the
rest. cssselect parses the selector. Its XPath is not used, because libxml2 takes quadratic time
over `a b`, `a, b`, `a ~ b` and `:nth-child()`.
"""

import re
import string
from collections.abc import Callable, Iterator

from cssselect import SelectorError, parse
from cssselect import parser as syntax
from lxml.etree import Element

from crawlctl.reading.selectors.css_steps import SCOPE, Step, Test, follow, passes
from crawlctl.reading.selectors.trees import Tree

# Where one of these has no value, lxml's tree gives it its name as one.
BOOLEAN_ATTRIBUTES = frozenset((
    "checked", "compact", "declare", "defer", "disabled", "ismap", "multiple", "nohref",
    "noresize", "noshade", "nowrap", "readonly", "selected",
))  # fmt: skip
# The HTML standard has selectors ignore the case of their values.
_CASELESS_ATTRIBUTES = frozenset((
    "accept", "accept-charset", "align", "alink", "axis", "bgcolor", "charset", "clear",
    "codetype", "color", "dir", "direction", "enctype", "face", "frame", "hreflang", "http-equiv",
    "lang", "language", "link", "media", "method", "rel", "rev", "rules", "scope", "scrolling",
    "shape", "target", "text", "type", "valign", "valuetype", "vlink",
))  # fmt: skip

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_words = re.compile(r"[^ \t\r\n\f]+").findall
_OPERATORS: dict[str, Callable[[str, str], bool]] = {
    "=": lambda value, wanted: value == wanted,
    "~=": lambda value, wanted: wanted in _words(value),
    "|=": lambda value, wanted: value == wanted or value.startswith(f"{wanted}-"),
    "^=": lambda value, wanted: bool(wanted) and value.startswith(wanted),
    "$=": lambda value, wanted: bool(wanted) and value.endswith(wanted),
    "*=": lambda value, wanted: bool(wanted) and wanted in value,
}
_NAME = re.compile(r"[a-zA-Z_][\w:.-]*", re.ASCII)
_PLACE = re.compile(r"(first|last|only|nth|nth-last)-(child|of-type)")
# Comments, and escapes of anything but punctuation: the two parsers differ over some.
_DOUBTFUL = re.compile(r"/\*|\\[\w\s\\]")
# An escape, a comment and a string are matched whole, to pass over the commas in them.
_LIST_TOKEN = re.compile(
    r"""\\.|/\*.*?\*/|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[(),]""", re.DOTALL
)


class _NotListed(Exception):
    pass


def steps_of(css: str, *, has_scope: bool) -> list[list[Step]] | None:
    """The steps of each selector in a comma-separated list. None if it is left to soupsieve."""
    if _DOUBTFUL.search(css) or not css.isprintable():
        return None
    try:
        selectors = parse(css)
        if any(selector.pseudo_element for selector in selectors):
            return None
        return [_steps(selector.parsed_tree, " ", has_scope=has_scope) for selector in selectors]
    except (SelectorError, _NotListed, ValueError, RecursionError):
        return None


def split_list(css: str) -> Iterator[str]:
    """The text of each selector in a comma-separated list, even one that cssselect cannot read."""
    depth = start = 0
    for token in _LIST_TOKEN.finditer(css):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] == "," and not depth:
            yield css[start : token.start()].strip()
            start = token.end()
    yield css[start:].strip()


def _steps(node: syntax.Tree, combinator: str, *, has_scope: bool = False) -> list[Step]:
    if isinstance(node, syntax.CombinedSelector):
        before = _steps(node.selector, combinator, has_scope=has_scope)
        return [*before, _step(node.subselector, node.combinator)]
    return [_step(node, combinator, has_scope=has_scope)]


def _step(node: syntax.Tree, combinator: str = " ", *, has_scope: bool = False) -> Step:
    tests: list[Test] = []
    while not isinstance(node, syntax.Element):
        if has_scope and isinstance(node, syntax.Pseudo) and node.ident == "scope":
            combinator = SCOPE
        else:
            tests.insert(0, _test(node))
        node = node.selector
    return Step(combinator, node.element and _name(node.element, node.namespace), tests)


def _name(name: str, namespace: str | None) -> str:
    if namespace is not None or not _NAME.fullmatch(name):
        raise _NotListed
    return name


def _test(node: syntax.Tree) -> Test:
    match node:
        case syntax.Class(class_name=name):
            return _class_test(name)
        case syntax.Hash(id=name):
            return lambda _, element: element.get("id") == name
        case syntax.Attrib():
            return _attribute_test(node)
        case syntax.Pseudo(ident=name) if not name.startswith("nth"):
            return _place_test(name, 0, 1)
        case syntax.Function(name=name) if name.startswith("nth"):
            return _place_test(name, *syntax.parse_series(node.arguments))
        case syntax.Negation():
            step = _step(node.subselector)
            return lambda tree, element: not passes(tree, element, step)
        case syntax.Matching() | syntax.SpecificityAdjustment():
            steps = [_step(selector) for selector in node.selector_list]
            return lambda tree, element: any(passes(tree, element, step) for step in steps)
        case syntax.Relation():
            return _has_test(node)
    raise _NotListed


def _class_test(name: str) -> Test:
    def test(_: Tree, element: Element) -> bool:
        classes = element.get("class")
        return classes is not None and name in classes and name in _words(classes)

    return test


def _attribute_test(node: syntax.Attrib) -> Test:
    name = _name(node.attrib, node.namespace)
    if node.value is None:
        return lambda tree, element: element.get(tree.name(name)) is not None
    if node.operator not in _OPERATORS or name.lower() in BOOLEAN_ATTRIBUTES:
        raise _NotListed
    compare, wanted = _OPERATORS[node.operator], node.value.value or ""
    lower = wanted.translate(_ASCII_LOWER)
    is_caseless_in_html = not node.flag and name.lower() in _CASELESS_ATTRIBUTES

    def test(tree: Tree, element: Element) -> bool:
        if (value := element.get(tree.name(name))) is None:
            return False
        if node.flag == "i" or (is_caseless_in_html and not tree.is_xml):
            return compare(value.translate(_ASCII_LOWER), lower)
        return compare(value, wanted)

    return test


def _place_test(name: str, stride: int, first: int) -> Test:
    """For `:nth-child(2n+1)` the stride is 2 and the first is 1."""
    if not (parts := _PLACE.fullmatch(name)):
        raise _NotListed
    which, among = parts.groups()

    def test(tree: Tree, element: Element) -> bool:
        place = tree.place(element, of_type=among == "of-type")
        if which == "only":
            return place == (1, 1)
        offset = (place.from_end if which.endswith("last") else place.from_start) - first
        return offset % stride == 0 and offset // stride >= 0 if stride else offset == 0

    return test


def _has_test(node: syntax.Relation) -> Test:
    # Each element is searched from anew, so these would take quadratic time or worse.
    if any(":has(" in selector.canonical() for _, selector in node.arguments):
        raise _NotListed
    chains = [_steps(each.parsed_tree, str(start.value)) for start, each in node.arguments]
    if any(step.combinator == "~" for steps in chains for step in steps):
        raise _NotListed
    return lambda tree, element: any(
        next(follow(tree, [element], steps), None) is not None for steps in chains
    )
