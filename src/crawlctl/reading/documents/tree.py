"""A document's content tree and its facts. Each library is imported when it is first needed."""

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.source import Source
from crawlctl.reading.documents.errors import UnreadableDocument


def document_tree(source: Source, url: str) -> Element:
    """Raises UnreadableDocument if it has no text to give."""
    import io

    root = etree.Element("div")
    if source.document == "word":
        import mammoth  # type: ignore[import-untyped]

        etree.SubElement(root, "p").text = mammoth.extract_raw_text(io.BytesIO(source.body)).value
        return root
    import gzip

    import pypdfium2  # type: ignore[import-untyped]

    body = gzip.decompress(source.body) if source.body[:2] == b"\x1f\x8b" else source.body
    try:
        pdf = pypdfium2.PdfDocument(body)
    except pypdfium2.PdfiumError as error:
        raise UnreadableDocument("encrypted" if error.err_code == 4 else "damaged") from None
    for number, page in enumerate(pdf, 1):
        text = " ".join(page.get_textpage().get_text_range().split())
        div = etree.SubElement(root, "div", {"data-page": str(number)})
        etree.SubElement(div, "p").text = "".join(filter(str.isprintable, text))
    if not "".join(root.itertext()):
        raise UnreadableDocument("scanned")
    return root


def document_facts(source: Source) -> dict[str, str | None]:
    """What it declares of itself. A document that cannot be opened declares nothing."""
    return dict.fromkeys(("title", "author", "description", "language", "published", "modified"))
