"""`xpath:` selectors: XPath 1.0, with EXSLT's regular expressions under the prefix `re`."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from lxml import etree

from crawlctl.reading.html import one_line
from crawlctl.reading.selectors.page import WHOLE_PAGE, Page
from crawlctl.reading.selectors.values import attribute_value, element_value, text_value
from crawlctl.rules.errors import UsageError

_FUNCTION_NAMESPACES = {"re": "http://exslt.org/regular-expressions"}
_XLINK = "{http://www.w3.org/1999/xlink}"
_MAX_EXACT_INTEGER = 2**53

_NAME = r"[^\W\d][\w.-]*+"
_LITERAL = re.compile(r""""[^"]*"|'[^']*'""")
# These patterns are for an expression whose literals have been blanked.
_PREFIXED_NAME = re.compile(rf"(?<![\w.-])({_NAME}):({_NAME}(?!\s*\()|\*)")
_CALL = re.compile(rf"(?<![\w.])(?!(?:and|or|div|mod)\s*\()((?:{_NAME}:)?{_NAME})\s*\(")
_SEARCH_OF_PAGE = re.compile(r"(?:\A|[(\[,|=<>+]|\s(?:and|or|div|mod|-)\s)\s*//")
_ENDS_IN_TEXT = re.compile(r"(?:@[\w:.*-]+|(?:text|comment)\(\))(?:\)|\[[^\[\]]*\])*\Z")


class XPath:
    def __init__(self, source: str, *, is_relative: bool) -> None:
        outline = _outline(source)
        if is_relative and _SEARCH_OF_PAGE.search(outline):
            raise UsageError(
                "would search the whole page for every item, because a path begins with //. "
                "Begin it with .// to search the match, or with /*// if you mean the page."
            )
        if "$" in outline:
            raise UsageError("has an XPath variable, and none is defined. Write its value there.")
        expression = _with_names_as_written(source)
        trial = _try(expression)
        # libxml2 looks a function up only when it calls it, which may be on the thousandth page.
        for name, call in _calls(expression):
            _try(f"self::*[{call}]", f" in {name}()")
        self._xpath = etree.XPath(expression, namespaces=_FUNCTION_NAMESPACES)
        # In XPath 1.0 the type of a result does not depend on the page.
        self.is_typed = isinstance(trial, bool | float)
        self.gives_elements = isinstance(trial, list) and not _ENDS_IN_TEXT.search(outline)

    def check(self) -> None:
        pass

    def reads(self, page: Page) -> bool:
        return bool(page.tree.roots)

    def values(self, page: Page, match: Any = WHOLE_PAGE) -> Iterator[Any]:
        result = self._xpath(page.tree.roots[0] if match is WHOLE_PAGE else match)
        if isinstance(result, list):
            yield from _node_values(result, page.base_url)
        elif isinstance(result, str):
            yield text_value(result)
        elif isinstance(result, bool):
            yield result
        elif math.isfinite(result):
            is_integer = result.is_integer() and abs(result) <= _MAX_EXACT_INTEGER
            yield int(result) if is_integer else result

    def matches(self, page: Page) -> Iterable[etree.Element]:
        return filter(_is_element, self._xpath(page.tree.roots[0]))

    def items(self, page: Page) -> Iterator[dict[str, Any]]:
        return ({"value": value} for value in self.values(page))


def _is_element(node: object) -> bool:
    return etree.iselement(node) and isinstance(node.tag, str)


def _node_values(nodes: Iterable[Any], base_url: str) -> Iterator[str]:
    for node in nodes:
        if etree.iselement(node):
            yield element_value(node)
        elif isinstance(node, tuple):  # a namespace's prefix and URI
            yield text_value(node[1])
        elif name := getattr(node, "attrname", None):
            yield attribute_value(name.replace(_XLINK, "xlink:"), str(node), base_url)
        elif text := text_value(str(node)):  # The space between tags is no value.
            yield text


def _outline(expression: str) -> str:
    return _LITERAL.sub(lambda literal: '"' * len(literal[0]), expression)


def _with_names_as_written(expression: str) -> str:
    """`dc:creator` is to find what the page spells so, whichever namespace it means by `dc`."""
    for name in reversed(list(_PREFIXED_NAME.finditer(_outline(expression)))):
        test = f"starts-with(name(), '{name[1]}:')" if name[2] == "*" else f"name() = '{name[0]}'"
        expression = f"{expression[: name.start()]}*[{test}]{expression[name.end() :]}"
    return expression


def _calls(expression: str) -> Iterator[tuple[str, str]]:
    """The name and the whole text of each function call, the inner before the outer."""
    outline = _outline(expression)
    calls = {call.end() - 1: call for call in _CALL.finditer(outline)}
    opened: list[int] = []
    for bracket in re.finditer("[()]", outline):
        if bracket[0] == "(":
            opened.append(bracket.start())
        elif opened and (call := calls.get(opened.pop())):
            yield call[1], expression[call.start() : bracket.end()]


def _try(expression: str, where: str = "") -> object:
    try:
        return etree.XPath(expression, namespaces=_FUNCTION_NAMESPACES)(etree.Element("html"))
    except (etree.XPathError, ValueError, TypeError, re.error) as error:
        raise UsageError(
            f"has bad XPath{where}: {one_line(str(error), 200)}. Write XPath 1.0, like "
            "'xpath:.//h1' or 'xpath:.//a[contains(., \"Next\")]/@href'."
        ) from None
