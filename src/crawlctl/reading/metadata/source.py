"""The metadata of a stored body, be it a page, a document or plain text."""

from typing import Any

from lxml.etree import Element

from crawlctl.reading.content.source import Source
from crawlctl.reading.documents.errors import UnreadableDocument
from crawlctl.reading.metadata.dates import in_iso
from crawlctl.reading.metadata.headers import Headers, header_values
from crawlctl.reading.metadata.language import text_language, tree_language
from crawlctl.reading.metadata.page import page_metadata
from crawlctl.reading.metadata.signals import page_ai_use
from crawlctl.reading.metadata.values import (
    as_author,
    as_date,
    as_http_date,
    as_language,
    as_text,
    first,
)
from crawlctl.reading.selectors.trees import parse_html
from crawlctl.rules.ai_use import AiUse

_PROSE_TYPES = ("text/plain", "text/markdown", "text/x-markdown", "text/x-rst")


def source_metadata(
    source: Source, url: str, headers: Headers, user_agent: str = "crawlctl"
) -> dict[str, Any]:
    """Its `ai_use` is what the response itself says to the crawler of this `user_agent`."""
    root = _root(source)
    found = _file_metadata(source, url, headers) if root is None else page_metadata(root, headers)
    dates = {key: in_iso(found[key]) for key in ("published", "modified") if found[key]}
    return found | dates | {"ai_use": page_ai_use(root, headers, user_agent)}


def source_ai_use(source: Source, headers: Headers, user_agent: str) -> AiUse:
    """The `ai_use` of `source_metadata`, without the cost of the rest."""
    return page_ai_use(_root(source), headers, user_agent)


def _root(source: Source) -> Element | None:
    if not source.is_html:
        return None
    root, *after_the_end = parse_html(source.text, may_be_huge=True).roots or [Element("html")]
    root.extend(after_the_end)
    return root


def _file_metadata(source: Source, url: str, headers: Headers) -> dict[str, Any]:
    from crawlctl.reading.documents.tree import document_facts

    facts = document_facts(source) if source.document else {}
    languages = facts.get("language"), *header_values(headers, "content-language")
    return {
        "title": first(as_text, [facts.get("title")]),
        "description": first(as_text, [facts.get("description")]),
        "language": first(as_language, languages) or _detected_language(source, url, headers),
        "author": first(as_author, [facts.get("author")]),
        "published": first(as_date, [facts.get("published")]),
        "modified": first(as_date, [facts.get("modified")])
        or first(as_http_date, header_values(headers, "last-modified")),
        "open_graph": {},
        "json_ld": [],
    }


def _detected_language(source: Source, url: str, headers: Headers) -> str | None:
    from crawlctl.reading.documents.tree import document_tree

    if source.document:
        try:
            return tree_language(document_tree(source, url))
        except UnreadableDocument:
            return None
    labels = header_values(headers, "content-type")
    is_prose = all(label.lower().startswith(_PROSE_TYPES) for label in labels)
    return text_language(source.text) if is_prose else None
