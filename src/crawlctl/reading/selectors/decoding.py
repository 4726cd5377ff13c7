"""A body's text for selectors. JSON and XML say their encoding themselves, whatever their label."""

import re

from crawlctl.reading.encoding import decode_as, marked_encoding, text_encoding

# How XML, or any JSON value, begins.
_DATA = re.compile(rb'\s*+(?:[<{\["\d-]|true|false|null)')
# Without a byte order mark, UTF-16 shows in the zero byte of its first character, which is ASCII.
_UTF_16 = {"utf-16le": re.compile(rb"[\s<{\[]\0"), "utf-16be": re.compile(rb"\0[\s<{\[]")}


def selectable_text(body: bytes, encoding: str, *, is_html: bool) -> str:
    """Empty for a body such as an image. `encoding` is that of its Document or Source."""
    if marked_encoding(body):
        return decode_as(body, encoding)
    for name, start in _UTF_16.items():
        if start.match(body) and not (is_html and b"<" in body[:2]):
            return decode_as(body, name)
    if is_html:
        return decode_as(body, encoding)
    if not _DATA.match(body):
        return ""
    # A type such as application/xml has UTF-8 on record, whatever it declares.
    return decode_as(body, text_encoding(body, None) if encoding == "utf-8" else encoding)
