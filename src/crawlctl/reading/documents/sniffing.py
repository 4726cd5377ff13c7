"""Telling a document by its bytes. This runs outside the pool, so it parses nothing."""

import re
import zlib
from typing import Literal

DocumentKind = Literal["pdf", "word"]

MAX_JUNK = 8192  # bytes before a PDF's header, such as a script's warnings
MAX_INFLATED = 100_000_000  # bytes of a gzipped PDF
MAX_WORD_XML = 50_000_000  # bytes of a .docx, unzipped and without its pictures
GZIP, ZIP, OLE = b"\x1f\x8b\x08", b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
# The names of streams in an OLE container.
OLE_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
OLE_WORD = "WordDocument".encode("utf-16-le")

_DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
_LABELS: dict[str | None, DocumentKind] = {
    "application/pdf": "pdf",
    "application/x-pdf": "pdf",
    _DOCX: "word",
    "application/msword": "word",
    "application/rtf": "word",
    "application/vnd.oasis.opendocument.text": "word",
}
_OTHER_OFFICE = re.compile("excel|spreadsheet|powerpoint|presentation")
_PDF_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*+%PDF-\d")
# The header, any comments, and the first object. A comment of high bytes marks a file as binary.
_PDF_OPENING = re.compile(
    rb"%PDF-\d\.\d\s++(?P<binary>%[^\r\n]{0,8}?[\x80-\xff]{4}[^\r\n]*+\s++)?"
    rb"(?:%[^\r\n]*+\s++){0,8}+\d++\s++\d++\s++obj"
)
_WORD_IN_DIRECTORY = re.compile(rb"PK\x01\x02.{42}word/document", re.DOTALL)
_WORD_IN_ENTRY = re.compile(rb"PK\x03\x04.{26}word/", re.DOTALL)
_XML_SIZE = re.compile(rb"PK\x01\x02.{20}(.{4}).{18}word/\w{1,40}\.xml", re.DOTALL)
_MAX_ZIP_END = 65_557  # the record that ends a zip file, with the longest comment


def labelled_kind(media_type: str | None) -> DocumentKind | None:
    return _LABELS.get(media_type)


def evident_kind(body: bytes, media_type: str | None) -> DocumentKind | None:
    """The label only settles what the bytes leave in doubt."""
    if body.startswith(GZIP):
        return "pdf" if _PDF_START.match(_inflated_head(body)) else None
    if body.startswith(ZIP):
        return "word" if _holds_word(body) else None
    if body.startswith(OLE):
        is_other = _OTHER_OFFICE.search(media_type or "")
        return "word" if not is_other and (OLE_WORD in body or OLE_ENCRYPTED in body) else None
    return "pdf" if _is_pdf(body, media_type) else None


def unpacked_size(body: bytes) -> int:
    """Of what is read of a document, as the file itself states it, and within our limits."""
    if body.startswith(GZIP):
        return max(len(body), min(int.from_bytes(body[-4:], "little"), MAX_INFLATED))
    if body.startswith(ZIP):
        sizes = _XML_SIZE.findall(_zip_directory(body) or b"")
        return min(sum(int.from_bytes(size, "little") for size in sizes), MAX_WORD_XML)
    return len(body)


def _is_pdf(body: bytes, media_type: str | None) -> bool:
    """A page or an archive that merely holds a PDF's first lines is none."""
    if _PDF_START.match(body, 0, MAX_JUNK):
        return True
    opening = _PDF_OPENING.search(body, 0, MAX_JUNK + 1024)
    if not opening or body[257:262] == b"ustar":
        return False
    is_binary = opening["binary"] is not None and not _is_utf8(body[opening.start() :][:MAX_JUNK])
    is_ended = body[-64:].rstrip().endswith(b"%%EOF")
    return is_binary or is_ended or labelled_kind(media_type) == "pdf"


def _is_utf8(head: bytes) -> bool:
    return "\ufffd" not in head.decode(errors="replace")[:-1]  # the last may be cut in two


def _inflated_head(body: bytes) -> bytes:
    try:
        return zlib.decompressobj(wbits=31).decompress(body[:MAX_JUNK], 1024)
    except zlib.error:
        return b""


def _holds_word(body: bytes) -> bool:
    if (directory := _zip_directory(body)) is None:
        return _WORD_IN_ENTRY.search(body) is not None
    return _WORD_IN_DIRECTORY.search(directory) is not None


def _zip_directory(body: bytes) -> bytes | None:
    """None if the file is cut short."""
    end = body.rfind(b"PK\x05\x06", -_MAX_ZIP_END)
    size = int.from_bytes(body[end + 12 : end + 16], "little")
    return None if end < 0 else body[max(0, end - size) : end]
