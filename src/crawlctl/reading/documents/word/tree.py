"""A Word document as a content tree, by way of mammoth's HTML."""

import io
import re
from zipfile import ZipFile

import mammoth  # type: ignore[import-untyped]
from lxml import etree
from lxml.etree import Element

from crawlctl.reading.content.elements import has_text
from crawlctl.reading.content.inert import inert_tree
from crawlctl.reading.documents.errors import UnreadableDocument
from crawlctl.reading.documents.word.equations import rewrite_equations
from crawlctl.reading.documents.word.package import STYLES, Package, W, is_xml, opened
from crawlctl.reading.documents.word.styles import STYLE_MAP, Styles

_TEXT_PART = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
_UNREAD_PART = re.compile(r"customXml/|word/(?:theme/|charts/|glossary/|header|footer)")
# Layout, which mammoth would spend most of its time and memory on.
_LAYOUT = (
    "sz", "szCs", "rFonts", "lang", "color", "spacing", "ind", "jc", "shd", "tabs", "bCs", "iCs",
    "tcW", "tcBorders", "tcMar", "proofErr", "noProof", "bookmarkStart", "bookmarkEnd",
)  # fmt: skip


def word_tree(body: bytes, url: str) -> Element:
    with opened(body) as package:
        has_pictures = any(name.startswith("word/media/") for name in package.names)
        prepared = _prepared(package)
    root = inert_tree(f"<body>{_html(prepared)}", url)
    if not has_text(root):
        raise UnreadableDocument("scanned" if has_pictures else "empty")
    return root


def _prepared(package: Package) -> io.BytesIO:
    """A copy with only XML that has been checked. mammoth sets no limits of its own."""
    styles, file = Styles(package.part(STYLES)), io.BytesIO()
    with ZipFile(file, "w") as copy:
        for name in dict.fromkeys(package.names):
            if not is_xml(name) or _UNREAD_PART.match(name):
                continue
            part = package.part(name)
            if _TEXT_PART.fullmatch(name):
                rewrite_equations(part)
                styles.restyle(part)
                etree.strip_elements(part, *(W + tag for tag in _LAYOUT))
            copy.writestr(name, etree.tostring(part, encoding="utf-8"))
    return file


def _html(file: io.BytesIO) -> str:
    try:
        result = mammoth.convert_to_html(
            file,
            style_map=STYLE_MAP,
            include_embedded_style_map=False,
            external_file_access=False,
            convert_image=lambda image: [],
        )
    # It checks nothing, so a part or attribute that is missing raises what it happens to.
    except (LookupError, AttributeError, TypeError, ValueError, OSError, RecursionError):
        raise UnreadableDocument("damaged") from None
    return _plain_notes(result.value)


def _plain_notes(html: str) -> str:
    """Without the links from a footnote's mark to the note, and back, which lead nowhere now."""
    html = re.sub(r' ?<a href="#(?:foot|end)note-ref-[^"]*">↑</a>', "", html)
    return re.sub(r'<a href="#[^"]*"', "<a", html)
