"""A document's content tree and its facts. Each library is imported when it is first needed."""

from contextlib import suppress

from lxml.etree import Element

from crawlctl.reading.content.source import Source
from crawlctl.reading.documents.characters import tidy
from crawlctl.reading.documents.errors import UnreadableDocument

_FACTS = ("title", "author", "description", "language", "published", "modified")


def document_tree(source: Source, url: str) -> Element:
    """Raises UnreadableDocument if it has no text to give."""
    if not source.body:
        raise UnreadableDocument("empty")
    if source.document == "pdf":
        from crawlctl.reading.documents.pdf.tree import pdf_tree

        return pdf_tree(source.body, url)
    from crawlctl.reading.documents.word.tree import word_tree

    return word_tree(source.body, url)


def document_facts(source: Source) -> dict[str, str | None]:
    """What it declares of itself. A document that cannot be opened declares nothing."""
    facts: dict[str, str | None] = {}
    with suppress(UnreadableDocument):
        if source.document == "pdf":
            from crawlctl.reading.documents.pdf.file import pdf_facts

            facts = pdf_facts(source.body)
        else:
            from crawlctl.reading.documents.word.package import word_facts

            facts = word_facts(source.body)
    return {name: tidy(facts.get(name)) for name in _FACTS}
