"""Opening a PDF, and what it declares apart from its pages."""

import re
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from ctypes import cast, create_string_buffer
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from crawlctl.reading.documents.errors import UnreadableDocument, too_large
from crawlctl.reading.documents.sniffing import GZIP, MAX_INFLATED, MAX_JUNK

MAX_BOOKMARKS = 20_000

_LOCKED = (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
# As in D:20240131120000+01'00'. All after the year is optional.
_DATE = re.compile(
    r"(?:D:)?(\d{4})-?(\d\d)?-?(\d\d)?(?:T?(\d\d):?(\d\d):?(\d\d)?(?:(Z)|([+-]\d\d)[':]?(\d\d)?)?)?"
)


class Bookmark(NamedTuple):
    page: int  # from 0
    level: int  # from 1
    title: str


@contextmanager
def opened(body: bytes) -> Iterator[pdfium.PdfDocument]:
    if body.startswith(GZIP):
        body = _inflated(body)
    start = max(0, body.find(b"%PDF-", 0, MAX_JUNK + 1024))
    try:
        pdf = pdfium.PdfDocument(body[start:])
    except pdfium.PdfiumError as error:
        raise UnreadableDocument("encrypted" if error.err_code in _LOCKED else "damaged") from None
    with closing(pdf):
        yield pdf


def bookmarks(pdf: pdfium.PdfDocument) -> Iterator[Bookmark]:
    with suppress(pdfium.PdfiumError, UnicodeError):
        for entry in islice(pdf.get_toc(), MAX_BOOKMARKS):
            if (target := entry.get_dest()) and (page := target.get_index()) is not None:
                yield Bookmark(page, entry.level + 1, entry.get_title())


def pdf_facts(body: bytes) -> dict[str, str | None]:
    with opened(body) as pdf:
        language = create_string_buffer(200)
        raw.FPDFCatalog_GetLanguage(pdf, cast(language, raw.FPDF_WIDESTRING), len(language))
        return {
            "title": _declared(pdf, "Title"),
            "author": _declared(pdf, "Author"),
            "description": _declared(pdf, "Subject"),
            "language": language.raw.decode("utf-16-le", "ignore").rstrip("\0"),
            "published": _iso_date(_declared(pdf, "CreationDate")),
            "modified": _iso_date(_declared(pdf, "ModDate")),
        }


def _declared(pdf: pdfium.PdfDocument, key: str) -> str:
    try:
        return str(pdf.get_metadata_value(key))
    except UnicodeError:
        return ""


def _iso_date(text: str) -> str | None:
    if not (match := _DATE.match(text.strip())):
        return None
    year, month, day, hour, minute, second, utc, hours, minutes = match.groups()
    date = f"{year}-{month or '01'}-{day or '01'}"
    if hour:
        zone = "+00:00" if utc else f"{hours}:{minutes or '00'}" if hours else ""
        date += f"T{hour}:{minute}:{second or '00'}{zone}"
    try:
        datetime.fromisoformat(date)
    except ValueError:
        return None
    return date


def _inflated(body: bytes) -> bytes:
    try:
        body = zlib.decompressobj(wbits=31).decompress(body, MAX_INFLATED + 1)
    except zlib.error:
        raise UnreadableDocument("damaged") from None
    if len(body) > MAX_INFLATED:
        raise too_large(MAX_INFLATED)
    return body
