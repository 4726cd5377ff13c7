"""`json:` selectors, which are JMESPath."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jmespath  # type: ignore[import-untyped]
from jmespath import exceptions

from crawlctl.reading.html import one_line
from crawlctl.reading.items import URL_FIELD
from crawlctl.reading.selectors.limits import (
    MAX_LIST_CHARACTERS,
    MAX_VALUE_CHARACTERS,
    SelectorFailed,
)
from crawlctl.reading.selectors.page import NOT_JSON, WHOLE_PAGE, Page
from crawlctl.reading.selectors.values import size_of, storable
from crawlctl.rules.errors import UsageError

# jmespath lets Python's own errors through, as when it compares a number with a text.
_WRONG_TYPE = (TypeError, ValueError, ArithmeticError)


class JmesPath:
    """With `is_list`, an array gives a value for each member. Without, it is one value."""

    is_typed = True
    gives_elements = True

    def __init__(self, source: str, *, is_list: bool) -> None:
        self._is_list = is_list
        try:
            self._expression = jmespath.compile(source)
            _check_node(self._expression.parsed)
        except (ValueError, RecursionError) as error:
            cause = one_line(str(error).partition("\n")[0], 200).removesuffix(", for expression:")
            cause = cause.split("jmespath expression: ", 1)[-1]
            raise UsageError(
                f"has bad JMESPath: {cause.rstrip('.:')}. Write it like 'json:price', "
                "'json:items[].name' or 'json:\"a-key\"', without JSONPath's $."
            ) from None

    def check(self) -> None:
        pass

    def reads(self, page: Page) -> bool:
        return page.json is not NOT_JSON

    def values(self, page: Page, match: Any = WHOLE_PAGE) -> Iterator[Any]:
        try:
            result = self._expression.search(page.json if match is WHOLE_PAGE else match)
        except _WRONG_TYPE:
            return  # such as length() of a member that this record lacks
        for value in map(storable, _members(result) if self._is_list else [result]):
            if isinstance(value, str):
                yield value[:MAX_VALUE_CHARACTERS]
            elif self._is_list or not _is_too_large(value):  # A list has a limit of its own.
                yield value

    def matches(self, page: Page) -> list[Any]:
        try:
            return _members(self._expression.search(page.json))
        except _WRONG_TYPE as error:
            if _lacks_collection(error):
                return []
            cause = one_line(str(error), 200)
            raise SelectorFailed(f"could not apply the selector: {cause}", "") from None

    def items(self, page: Page) -> Iterator[dict[str, Any]]:
        for match in self.matches(page):
            if isinstance(match, dict) and URL_FIELD in match:
                raise SelectorFailed(
                    f"met a record with {URL_FIELD}, which is crawlctl's own field; "
                    "name the fields with --extract",
                    "",
                )
            yield storable(match if isinstance(match, dict) else {"value": match})


def _members(result: Any) -> list[Any]:
    if result is None:
        return []
    return result if isinstance(result, list) else [result]


def _is_too_large(value: Any) -> bool:
    return isinstance(value, list | dict) and size_of(value) > MAX_LIST_CHARACTERS


def _lacks_collection(error: Exception) -> bool:
    """As with `values(users)` on a page that has no `users`, and so no items to lose."""
    return (
        isinstance(error, exceptions.JMESPathTypeError)
        and error.current_value is None
        and set(error.expected_types) <= {"array", "object"}
    )


def _check_node(node: dict[str, Any]) -> None:
    """jmespath looks a function up only when it calls it, which may be on the thousandth page."""
    if node["type"] == "function_expression":
        arguments = ", ".join("@" for _ in node["children"])
        with suppress(exceptions.JMESPathTypeError):  # so it exists, and takes that many
            jmespath.search(f"{node['value']}({arguments})", None)
    elif node["type"] == "slice" and node["children"][2] == 0:
        raise ValueError("a slice's step is 0")
    for child in node["children"]:
        if isinstance(child, dict):
            _check_node(child)
