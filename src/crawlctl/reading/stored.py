"""The readings of a stored body that export, show and diff ask for, as jobs for the pool."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from crawlctl.reading.content.options import Form
from crawlctl.reading.content.source import Source
from crawlctl.reading.content.tree import main_content
from crawlctl.reading.document import MAX_DECLARED_URL
from crawlctl.reading.fields import extract_fields, extract_items
from crawlctl.reading.html import read_html
from crawlctl.reading.line_diff import unified_diff
from crawlctl.reading.page_text import text_lines
from crawlctl.reading.pool.jobs import TRIVIAL_PAGE, TRIVIAL_URL, Job, Limits
from crawlctl.reading.selectors.decoding import selectable_text
from crawlctl.rules.urls import resolve

# Each limit is a first part, and a part for each byte of the page.
SECONDS, SECONDS_PER_BYTE = 15, 3e-6
MEMORY_PER_BYTE = 75  # what the Markdown of a table of short cells takes
RESULT_BYTES, RESULT_PER_BYTE = 4_000_000, 20

_BASE_TAG = re.compile("<base", re.IGNORECASE)  # much quicker than reading the page for one
_TRIVIAL = Source(TRIVIAL_PAGE, "utf-8", is_html=True)

T = TypeVar("T")


class Version(NamedTuple):
    """One crawl's copy of a page, as it is compared. Markup counts unless it `is_html`."""

    source: Source
    fields: dict[str, Any]

    def lines(self) -> list[str]:
        if not self.source.is_html:
            return self.source.text.splitlines()
        return text_lines(self.source.text) + [
            f"{name} = {json.dumps(value, ensure_ascii=False)}"
            for name, value in self.fields.items()
        ]


def content_job(source: Source, url: str, form: Form) -> Job[str]:
    return _job(partial(_content, form), (url, source), (TRIVIAL_URL, _TRIVIAL), source)


def fields_job(source: Source, url: str, specs: Sequence[str]) -> Job[dict[str, Any]]:
    return _job(partial(_fields, specs), (url, source), (TRIVIAL_URL, _TRIVIAL), source)


def items_job(
    source: Source, url: str, each: str, specs: Sequence[str]
) -> Job[list[dict[str, Any]]]:
    return _job(partial(_items, each, specs), (url, source), (TRIVIAL_URL, _TRIVIAL), source)


def same_text_job(old: Version, new: Version) -> Job[bool]:
    trivial = Version(_TRIVIAL, {})
    return _job(_is_same_text, (old, new), (trivial, trivial), old.source, new.source)


def diff_job(old: Version, new: Version, names: tuple[str, str]) -> Job[str]:
    trivial = Version(_TRIVIAL, {}), Version(_TRIVIAL, {"field": 1})
    return _job(partial(_diff, names), (old, new), trivial, old.source, new.source)


def _job(
    function: Callable[..., T], page: Sequence[object], trivial: Sequence[object], *sources: Source
) -> Job[T]:
    size = sum(len(source.body) for source in sources)
    limits = Limits(
        seconds=round(SECONDS + SECONDS_PER_BYTE * size),
        memory=Limits().memory + MEMORY_PER_BYTE * size,
        result=RESULT_BYTES + RESULT_PER_BYTE * size,
    )
    return Job(partial(function, *page), partial(function, *trivial), limits, size)


def _content(form: Form, url: str, source: Source) -> str:
    return main_content(source, url, form) if source.is_html else source.text


def _fields(specs: Sequence[str], url: str, source: Source) -> dict[str, Any]:
    return extract_fields(specs, *_text_and_base(url, source), is_html=source.is_html)


def _items(each: str, specs: Sequence[str], url: str, source: Source) -> list[dict[str, Any]]:
    return list(extract_items(each, specs, *_text_and_base(url, source), is_html=source.is_html))


def _text_and_base(url: str, source: Source) -> tuple[str, str]:
    text = selectable_text(source.body, source.encoding, is_html=source.is_html)
    if not source.is_html or not _BASE_TAG.search(text):
        return text, url
    href = read_html(text, token="", assets=False, max_links=0).base or ""
    return text, (len(href) <= MAX_DECLARED_URL and resolve(href, url)) or url


def _is_same_text(old: Version, new: Version) -> bool:
    """Where the lines break is a matter of markup."""
    return " ".join(old.lines()) == " ".join(new.lines())


def _diff(names: tuple[str, str], old: Version, new: Version) -> str:
    return "\n".join(unified_diff(old.lines(), new.lines(), *names))
