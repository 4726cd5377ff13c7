"""The fields of --extract and the items of --each. docs/selectors.md has their syntax.

Most crawls have neither, so each selector language is imported on first use.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from crawlctl.reading.selectors.page import WHOLE_PAGE, Page, Selector
from crawlctl.reading.selectors.values import within_list_limits
from crawlctl.rules.errors import UsageError

_XPATH, _JSON = "xpath:", "json:"
# `price=` or `tags[]=`. The name begins with a letter or `_`.
_NAME = re.compile(r"\s*([^\W\d][\w-]{0,63})\s*(\[\])?\s*=")


class _Spec(NamedTuple):
    text: str
    name: str
    is_list: bool
    source: str  # the selector, with its prefix


class _Field(NamedTuple):
    spec: _Spec
    selector: Selector

    def value(self, page: Page, match: Any = WHOLE_PAGE) -> Any:
        values = self.selector.values(page, match) if self.selector.reads(page) else iter(())
        return list(within_list_limits(values)) if self.spec.is_list else next(values, None)


def check_fields(specs: Sequence[str], each: str | None = None) -> None:
    """Raises UsageError for a bad name or selector, or for ones that do not go together."""
    if each is not None:
        selector = _each(each, tuple(specs))
        with _about("--each", each):
            selector.check()
    for field in _fields(tuple(specs), is_relative=each is not None):
        with _about("--extract", field.spec.text):
            field.selector.check()


def field_shapes(specs: Sequence[str]) -> dict[str, bool]:
    """Each field's name, and whether it is a list."""
    return {spec.name: spec.is_list for spec in _specs(specs)}


def is_typed(specs: Sequence[str]) -> set[str]:
    """The names of the fields whose values may be other than text."""
    return {
        spec.name
        for spec in _specs(specs)
        if not _is_css(spec.source) and _field(spec, is_relative=False).selector.is_typed
    }


def reads_only_html(specs: Sequence[str], each: str | None = None) -> bool:
    """Whether any other body is sure to give nothing. Under --each, CSS reads XML too."""
    return each is None and all(_is_css(spec.source) for spec in _specs(specs))


def uses_xpath(specs: Sequence[str]) -> bool:
    return any(spec.source.startswith(_XPATH) for spec in _specs(specs))


def extract_fields(
    specs: Sequence[str], text: str, base_url: str, *, is_html: bool = True
) -> dict[str, Any]:
    """Each field's value on a page: None, or an empty list, where nothing matches.

    A body that is not HTML has no fields at all, unless one of the selectors applies to it.
    """
    page = Page(text, base_url, is_html=is_html, for_items=False)
    fields = _fields(tuple(specs), is_relative=False)
    if not is_html and not any(field.selector.reads(page) for field in fields):
        return {}
    return {field.spec.name: field.value(page) for field in fields}


def extract_items(
    each: str, specs: Sequence[str], text: str, base_url: str, *, is_html: bool
) -> Iterator[dict[str, Any]]:
    """An item for each match. Raises PageUnreadable rather than give only some of them."""
    page = Page(text, base_url, is_html=is_html, for_items=True)
    selector, fields = _each(each, tuple(specs)), _fields(tuple(specs), is_relative=True)
    if not selector.reads(page):
        return
    if not fields:
        yield from selector.items(page)
        return
    for match in selector.matches(page):
        yield {field.spec.name: field.value(page, match) for field in fields}


def check_css(flag: str, selector: str) -> None:
    with _about(flag, selector):
        try:
            _css(selector).check()
        except UsageError as error:  # its advice is on taking a field's value
            cause, _, fix = str(error).rpartition(". ")
            raise UsageError(
                f"{cause}. Write it like 'main .post'." if "@" in fix else str(error)
            ) from None


def has_match(selectors: Sequence[str], html: str) -> bool:
    """Whether any of these CSS selectors finds an element."""
    page = Page(html, "", is_html=True, for_items=False)
    return any(True for selector in selectors for _ in _css(selector).matches(page))


@lru_cache(maxsize=64)
def _css(selector: str) -> Selector:
    if not _is_css(selector):
        raise UsageError("is not a CSS selector.")
    return _selector(selector, is_list=True, is_relative=False)


def _specs(texts: Sequence[str]) -> list[_Spec]:
    specs: dict[str, _Spec] = {}
    for text in texts:
        if not (name := _NAME.match(text)):
            raise UsageError(
                f"--extract {text!r} does not start with a name and =. Write it like "
                "'price=.price'; a name is a letter, then up to 63 letters, digits, _ or -."
            )
        if name[1] in specs:
            raise UsageError(f"--extract names the field {name[1]!r} twice; rename one.")
        specs[name[1]] = _Spec(text, name[1], bool(name[2]), text[name.end() :].strip())
    return list(specs.values())


@lru_cache(maxsize=64)
def _fields(texts: tuple[str, ...], *, is_relative: bool) -> tuple[_Field, ...]:
    return tuple(_field(spec, is_relative=is_relative) for spec in _specs(texts))


def _field(spec: _Spec, *, is_relative: bool) -> _Field:
    with _about("--extract", spec.text):
        return _Field(spec, _selector(spec.source, is_list=spec.is_list, is_relative=is_relative))


@lru_cache(maxsize=64)
def _each(each: str, texts: tuple[str, ...]) -> Selector:
    source = each.strip()
    with _about("--each", each):
        selector = _selector(source, is_list=True, is_relative=False)
        if texts and not selector.gives_elements:
            raise UsageError(
                "gives values, and the fields of --extract need elements to look in. Write it "
                "like --each a --extract 'link=@href'."
            )
    for spec in _specs(texts):
        if spec.name == "_url":
            raise UsageError("Under --each, every item has its page's URL as _url; rename yours.")
        if spec.source.startswith(_JSON) != source.startswith(_JSON):
            raise UsageError(
                f"--extract {spec.text!r} cannot look in a match of --each {each!r}. Begin both "
                "selectors with json:, or neither."
            )
    return selector


def _is_css(source: str) -> bool:
    return not source.startswith((_XPATH, _JSON))


def _selector(source: str, *, is_list: bool, is_relative: bool) -> Selector:
    if source.startswith(_JSON):
        from crawlctl.reading.selectors.jmes import JmesPath

        return JmesPath(source.removeprefix(_JSON).strip(), is_list=is_list)
    if source.startswith(_XPATH):
        from crawlctl.reading.selectors.xpath import XPath

        return XPath(source.removeprefix(_XPATH).strip(), is_relative=is_relative)
    from crawlctl.reading.selectors.css import Css

    return Css(source, is_relative=is_relative)


@contextmanager
def _about(flag: str, value: str) -> Iterator[None]:
    """A selector's UsageError lacks its subject, which this supplies."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{flag} {value!r} {error}") from None
