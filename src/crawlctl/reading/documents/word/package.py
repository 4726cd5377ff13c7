"""Opening a .docx within limits, and what it declares apart from its text."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from lxml import etree
from lxml.etree import Element

from crawlctl.reading.documents.errors import UnreadableDocument, too_large
from crawlctl.reading.documents.sniffing import MAX_WORD_XML, OLE, OLE_ENCRYPTED

MAX_PARTS = 10_000

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
STYLES = "word/styles.xml"

_OTHER_FORMATS = (OLE, b"{\\rtf", b"<?xml", b"MIME-Version")  # each is saved as .doc
_PARSER = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)


class Package:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        entries = archive.infolist()
        self.names = [each.filename for each in entries]
        if any(each.flag_bits & 1 for each in entries):
            raise UnreadableDocument("encrypted")
        if len(entries) > MAX_PARTS or not any(n.startswith("word/") for n in self.names):
            raise UnreadableDocument("unsupported")
        if sum(each.file_size for each in entries if is_xml(each.filename)) > MAX_WORD_XML:
            raise too_large(MAX_WORD_XML)

    def part(self, name: str) -> Element:
        """An empty element if there is no such part."""
        if name not in self.names:
            return Element("none")
        entry = self._archive.getinfo(name)
        # Only these methods can be inflated up to a limit, should the stated size be a lie.
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise UnreadableDocument("damaged")
        with self._archive.open(entry) as file:
            root = etree.fromstring(file.read(entry.file_size), _PARSER)
        if root.getroottree().docinfo.doctype:  # the format forbids it, and entities multiply
            raise UnreadableDocument("damaged")
        return root


def is_xml(name: str) -> bool:
    return name.endswith((".xml", ".rels"))


@contextmanager
def opened(body: bytes) -> Iterator[Package]:
    if body.startswith(OLE) and OLE_ENCRYPTED in body:
        raise UnreadableDocument("encrypted")
    if body.startswith(_OTHER_FORMATS):
        raise UnreadableDocument("unsupported")
    try:
        with ZipFile(io.BytesIO(body)) as archive:
            yield Package(archive)
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, etree.LxmlError):
        raise UnreadableDocument("damaged") from None


def word_facts(body: bytes) -> dict[str, str | None]:
    with opened(body) as package:
        core = package.part("docProps/core.xml")
        default = package.part(STYLES).find(f"{W}docDefaults//{W}lang")
    language = None if default is None else default.get(f"{W}val")
    return {
        "title": core.findtext("{*}title"),
        "author": core.findtext("{*}creator"),
        "description": core.findtext("{*}description") or core.findtext("{*}subject"),
        "language": core.findtext("{*}language") or language,
        "published": _iso_date(core.findtext("{*}created", "")),
        "modified": _iso_date(core.findtext("{*}modified", "")),
    }


def _iso_date(text: str) -> str | None:
    try:
        date = datetime.fromisoformat(text := text.strip())
    except ValueError:
        return None
    return (date if "T" in text else date.date()).isoformat()
