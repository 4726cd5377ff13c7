"""The media type of a response, sniffed where a browser would sniff it."""

import re
from collections.abc import Sequence

from crawlctl.reading.encoding import decode_as

SNIFF_BYTES = 1445
HTML = "text/html"
XHTML = "application/xhtml+xml"
SVG = "image/svg+xml"
SCRIPT_TYPES = frozenset(
    f"{kind}/{name}"
    for kind in ("text", "application")
    for name in ("javascript", "x-javascript", "ecmascript")
)

# Each `type/subtype` in a Content-Type, which may list several, parted by commas. It must end at a
# space, `;`, `,` or the end of the text.
_TYPE = re.compile(r"(?:\A|,)\s*+([a-z0-9!#$&^_.+-]{1,127}/[a-z0-9!#$&^_.+-]{1,127})(?![^\s;,])")
_ASSET_TYPES = ("image/", "font/", "audio/", "video/", "text/css", "text/javascript")
_UNKNOWN = ("unknown/unknown", "application/unknown")
# The openings by which the MIME Sniffing standard knows HTML.
_HTML_START = re.compile(
    r"\s*<(?:!--|(?:!doctype\s+html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body"
    r"|br|p)[\s>])",
    re.IGNORECASE,
)
_XHTML_ROOT = re.compile(r"<html\s[^<>]*http://www\.w3\.org/1999/xhtml")
# Control characters that, by the same standard, text never holds.
_BINARY = re.compile(r"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_SIGNATURES = {
    b"%PDF-": "application/pdf",
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF87a": "image/gif",
    b"GIF89a": "image/gif",
    b"\x1f\x8b\x08": "application/x-gzip",
    b"PK\x03\x04": "application/zip",
}


def media_type_of(headers: Sequence[tuple[str, str]], body: bytes) -> str | None:
    """The declared type, in lower case and without parameters. Failing that, the evident one."""
    declared = None
    may_sniff_html = True
    for name, value in headers:
        if name == "content-type":
            declared = (_TYPE.findall(value.lower()) or [declared])[-1]
        elif name == "x-content-type-options" and value.lower().startswith("nosniff"):
            may_sniff_html = False
    if declared and declared not in _UNKNOWN:
        return str(declared)
    if not body:
        return None
    for signature, media_type in _SIGNATURES.items():
        if body.startswith(signature):
            return media_type
    head = decode_as(body[:SNIFF_BYTES], "utf-8")
    if may_sniff_html and _HTML_START.match(head):
        return HTML
    if may_sniff_html and head.lstrip().startswith("<?xml"):
        return "text/xml"
    return "application/octet-stream" if _BINARY.search(head) else "text/plain"


def is_html(media_type: str | None, body: bytes) -> bool:
    """Whether a browser shows this as a page. It does so for XHTML under any plain XML type."""
    if media_type in ("text/xml", "application/xml"):
        return _XHTML_ROOT.search(decode_as(body[:SNIFF_BYTES], "utf-8")) is not None
    return media_type in (HTML, XHTML)


def is_asset_type(media_type: str | None) -> bool:
    """Whether it is of a kind that pages load."""
    return (media_type or "").startswith(_ASSET_TYPES)


def starts_as_html(body: bytes) -> bool:
    """Whatever its label says."""
    head = decode_as(body[:SNIFF_BYTES], "utf-8")
    return bool(_HTML_START.match(head) or (head.startswith("<?xml") and _XHTML_ROOT.search(head)))
