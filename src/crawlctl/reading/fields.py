"""The fields of --extract: NAME=CSS, NAME=CSS@attr, and NAME[]=... for a list.

Beautiful Soup is slow to load and most crawls have no fields, so it is imported on first use.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from crawlctl.reading.html import one_line
from crawlctl.rules.errors import UsageError
from crawlctl.rules.urls import resolve

if TYPE_CHECKING:
    from bs4 import Tag
    from soupsieve import SoupSieve

MAX_VALUE_CHARACTERS = 100_000
MAX_LIST_ITEMS = 1000
MAX_LIST_CHARACTERS = 1_000_000

# `price=` or `tags[]=`. The name begins with a letter or `_`.
_NAME = re.compile(r"\s*([^\W\d][\w-]{0,63})\s*(\[\])?\s*=")
# An @ that belongs to the selector is escaped, or has a closing bracket after it.
_ATTRIBUTE = re.compile(r"(?<!\\)@([\w:.-]*)\Z")
_URL_ATTRIBUTES = frozenset(
    ("href", "xlink:href", "src", "data-src", "poster", "action", "formaction", "cite", "data")
)


class _Field(NamedTuple):
    name: str
    is_list: bool
    selector: "SoupSieve"
    attribute: str | None


def check_fields(specs: Sequence[str]) -> None:
    """Raises UsageError for a bad name, a bad selector or a name that is used twice."""
    _fields(tuple(specs))


def field_shapes(specs: Sequence[str]) -> dict[str, bool]:
    """Each field's name, and whether it is a list."""
    return {field.name: field.is_list for field in _fields(tuple(specs))}


def extract_fields(
    specs: Sequence[str], html: str, base_url: str
) -> dict[str, str | list[str] | None]:
    """Each field's value on a page: None, or an empty list, where nothing matches."""
    if not specs:
        return {}
    from crawlctl.reading.tree import build_tree

    tree = build_tree(html)
    found: dict[str, str | list[str] | None] = {}
    for field in _fields(tuple(specs)):
        values = _values(field, tree, base_url)
        found[field.name] = (
            list(_within_list_limits(values)) if field.is_list else next(values, None)
        )
    return found


@lru_cache(maxsize=64)
def _fields(specs: tuple[str, ...]) -> tuple[_Field, ...]:
    fields: dict[str, _Field] = {}
    for field in map(_parse, specs):
        if field.name in fields:
            raise UsageError(f"--extract names the field {field.name!r} twice; rename one.")
        fields[field.name] = field
    return tuple(fields.values())


def _parse(spec: str) -> _Field:
    import soupsieve

    problem = f"--extract {spec!r}"
    name = _NAME.match(spec)
    if name is None:
        raise UsageError(
            f"{problem} does not start with a name and =. Write it like 'price=.price'; a name "
            "is a letter, then up to 63 letters, digits, _ or -."
        )
    css, attribute = spec[name.end() :].strip(), None
    if suffix := _ATTRIBUTE.search(css):
        css, attribute = css[: suffix.start()], suffix[1].lower()
        if not attribute:
            raise UsageError(f"{problem} names no attribute after @. Write it like 'next=a@href'.")
    try:
        selector = soupsieve.compile(css)
    except (
        soupsieve.SelectorSyntaxError,
        NotImplementedError,
        ValueError,
        RecursionError,
    ) as error:
        cause = one_line(str(error).partition("\n")[0], 200).rstrip(".")
        raise UsageError(
            f"{problem} has a bad CSS selector: {cause}. Write it like 'title=h1' for text, "
            "or 'next=a.next@href' for an attribute."
        ) from None
    return _Field(name[1], bool(name[2]), selector, attribute)


def _values(field: _Field, tree: "Tag", base_url: str) -> Iterator[str]:
    for element in field.selector.iselect(tree):
        if field.attribute is None:
            yield one_line(element.get_text(), MAX_VALUE_CHARACTERS)
        elif isinstance(value := element.get(field.attribute), str):
            if field.attribute in _URL_ATTRIBUTES:
                value = resolve(value, base_url) or value
            yield value.strip()[:MAX_VALUE_CHARACTERS]


def _within_list_limits(values: Iterable[str]) -> Iterator[str]:
    room = MAX_LIST_CHARACTERS
    for value in islice(values, MAX_LIST_ITEMS):
        room -= len(value)
        if room < 0:
            return
        yield value
