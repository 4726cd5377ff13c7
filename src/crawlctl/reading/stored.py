"""The readings of a stored body that export, show and diff ask for, as jobs for the pool."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from lxml.etree import Element

from crawlctl.reading.content.fingerprint import Fingerprint, fingerprint_of
from crawlctl.reading.content.forms import written
from crawlctl.reading.content.options import DEFAULT, ContentOptions, Form
from crawlctl.reading.content.source import Source
from crawlctl.reading.content.tree import content_tree
from crawlctl.reading.document import declared_url
from crawlctl.reading.fields import extract_fields, extract_items, has_match
from crawlctl.reading.html import read_html
from crawlctl.reading.line_diff import unified_diff
from crawlctl.reading.metadata import source_ai_use, source_metadata
from crawlctl.reading.metadata.headers import Headers
from crawlctl.reading.metadata.values import as_text, first
from crawlctl.reading.page_text import text_lines
from crawlctl.reading.pool.jobs import TRIVIAL_PAGE, TRIVIAL_URL, Job, Limits
from crawlctl.reading.selectors.decoding import selectable_text
from crawlctl.rules.ai_use import AiUse

if TYPE_CHECKING:
    from crawlctl.reading.content.chunks.sections import Chunk

# Each limit is a first part, and a part for each byte of the page.
SECONDS, SECONDS_PER_BYTE = 15, 3e-6
MEMORY_PER_BYTE = 75  # what the Markdown of a table of short cells takes
RESULT_BYTES, RESULT_PER_BYTE = 4_000_000, 20

_BASE_TAG = re.compile("<base", re.IGNORECASE)  # much quicker than reading the page for one
_TRIVIAL = Source(TRIVIAL_PAGE, "utf-8", is_html=True)

T = TypeVar("T")


class Titled(NamedTuple, Generic[T]):
    content: T
    title: str | None  # of a document or a Markdown file; a page's is in its row
    unread_pages: int = 0  # of a PDF


class Version(NamedTuple):
    """One crawl's copy of a page, as it is compared. Markup counts unless it `has_content`."""

    source: Source
    fields: dict[str, Any]
    url: str = TRIVIAL_URL
    options: ContentOptions | None = None  # if only its title and main content count
    title: str | None = None

    def lines(self) -> list[str]:
        source, options = self.source, self.options
        if not source.has_content:
            return source.text.splitlines()
        if options is None and source.is_html:
            lines = text_lines(source.text)
        else:
            found = _content(
                "markdown" if options else "text", options or DEFAULT, self.url, source
            )
            title = self.title or found.title or ""
            lines = list(filter(None, [title, *found.content.split("\n")]))
        return lines + [
            f"{name} = {json.dumps(value, ensure_ascii=False)}"
            for name, value in self.fields.items()
        ]


def content_job(
    source: Source, url: str, form: Form, options: ContentOptions = DEFAULT
) -> Job[Titled[str]]:
    """What has no content tree is given whole."""
    return _page_job(partial(_content, form, options), url, source)


def chunks_job(
    source: Source, url: str, options: ContentOptions, size: int, *, is_markdown: bool
) -> Job[Titled[list["Chunk"]]]:
    return _page_job(partial(_chunks, options, size, is_markdown), url, source)


def fingerprint_job(
    source: Source, url: str, title: str, options: ContentOptions
) -> Job[Fingerprint | None]:
    """None if its content is empty, which does not make it a copy of another."""
    return _page_job(partial(_fingerprint, options, title), url, source)


def matches_job(source: Source, selectors: Sequence[str]) -> Job[list[str]]:
    """Those of the CSS selectors that match."""
    return _job(partial(_matches, selectors), (source,), (_TRIVIAL,), source)


def metadata_job(source: Source, url: str, headers: Headers, agent: str) -> Job[dict[str, Any]]:
    page, trivial = (source, url, headers, agent), (_TRIVIAL, TRIVIAL_URL, (), agent)
    return _job(source_metadata, page, trivial, source)


def ai_use_job(source: Source, headers: Headers, agent: str) -> Job[AiUse]:
    return _job(source_ai_use, (source, headers, agent), (_TRIVIAL, (), agent), source)


def fields_job(source: Source, url: str, specs: Sequence[str]) -> Job[dict[str, Any]]:
    return _page_job(partial(_fields, specs), url, source)


def items_job(
    source: Source, url: str, each: str, specs: Sequence[str]
) -> Job[list[dict[str, Any]]]:
    return _page_job(partial(_items, each, specs), url, source)


def same_text_job(old: Version, new: Version) -> Job[bool]:
    trivial = Version(_TRIVIAL, {}, options=new.options)
    return _job(_is_same_text, (old, new), (trivial, trivial), old.source, new.source)


def diff_job(old: Version, new: Version, names: tuple[str, str]) -> Job[str]:
    trivial = Version(_TRIVIAL, {}), Version(_TRIVIAL, {"field": 1})
    return _job(partial(_diff, names), (old, new), trivial, old.source, new.source)


def _page_job(function: Callable[[str, Source], T], url: str, source: Source) -> Job[T]:
    return _job(function, (url, source), (TRIVIAL_URL, _TRIVIAL), source)


def _job(
    function: Callable[..., T], page: Sequence[object], trivial: Sequence[object], *sources: Source
) -> Job[T]:
    size = sum(source.size for source in sources)
    limits = Limits(
        seconds=round(SECONDS + SECONDS_PER_BYTE * size),
        memory=Limits().memory + MEMORY_PER_BYTE * size,
        result=RESULT_BYTES + RESULT_PER_BYTE * size,
    )
    sent = sum(len(source.body) for source in sources)
    return Job(partial(function, *page), partial(function, *trivial), limits, sent)


def _content(form: Form, options: ContentOptions, url: str, source: Source) -> Titled[str]:
    if not source.has_content:
        return Titled(source.text, None)
    return _titled(partial(written, form=form), options, url, source)


def _titled(
    write: Callable[[Element], T], options: ContentOptions, url: str, source: Source
) -> Titled[T]:
    tree = content_tree(source, url, options)
    unread_pages = len(tree.findall("div[@data-unread]"))
    return Titled(write(tree), _document_title(source), unread_pages)


def _chunks(
    options: ContentOptions, size: int, is_markdown: bool, url: str, source: Source
) -> Titled[list["Chunk"]]:
    from crawlctl.reading.content.chunks.files import file_tree
    from crawlctl.reading.content.chunks.sections import chunks_of

    if source.has_content:
        return _titled(partial(chunks_of, size=size), options, url, source)
    chunks = chunks_of(file_tree(source, url, is_markdown=is_markdown, links=options.links), size)
    return Titled(chunks, next((chunk.headings[0] for chunk in chunks if chunk.headings), None))


def _document_title(source: Source) -> str | None:
    if not source.document:
        return None
    from crawlctl.reading.documents.tree import document_facts

    return first(as_text, [document_facts(source)["title"]])


def _fingerprint(
    options: ContentOptions, title: str, url: str, source: Source
) -> Fingerprint | None:
    content = _content("markdown", options, url, source).content
    return fingerprint_of(content, title, source.body, url) if content.strip() else None


def _matches(selectors: Sequence[str], source: Source) -> list[str]:
    return [css for css in selectors if has_match([css], source.text)]


def _fields(specs: Sequence[str], url: str, source: Source) -> dict[str, Any]:
    return extract_fields(specs, *_text_and_base(url, source), is_html=source.is_html)


def _items(each: str, specs: Sequence[str], url: str, source: Source) -> list[dict[str, Any]]:
    return list(extract_items(each, specs, *_text_and_base(url, source), is_html=source.is_html))


def _text_and_base(url: str, source: Source) -> tuple[str, str]:
    text = selectable_text(source.body, source.encoding, is_html=source.is_html)
    if not source.is_html or not _BASE_TAG.search(text):
        return text, url
    href = read_html(text, token="", assets=False, max_links=0).base or ""
    return text, declared_url(href, url) or url


def _is_same_text(old: Version, new: Version) -> bool:
    """Where the lines break is a matter of markup, except in what an export would write."""
    if new.options is not None:
        return old.lines() == new.lines()
    return " ".join(old.lines()) == " ".join(new.lines())


def _diff(names: tuple[str, str], old: Version, new: Version) -> str:
    return "\n".join(unified_diff(old.lines(), new.lines(), *names))
