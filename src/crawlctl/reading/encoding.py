"""Bytes to text, as the HTML and Encoding standards have browsers do it."""

import codecs
import re
from functools import cache

import webencodings

from crawlctl.reading.markup import TagFinder, attributes

# In the first bytes any <meta> declares the encoding. Further on only a real tag does.
PRESCAN_BYTES = 1024
MAX_DECLARATION_OFFSET = 64 * 1024
DETECTION_BYTES = 16 * 1024

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
# Browsers read these with a larger repertoire than Python's codec of the same name has.
_WIDER_CODECS = {"gbk": "gb18030", "euc-jp": "euc_jis_2004", "iso-2022-jp": "iso2022_jp_ext"}
# A declaration that could be read as ASCII cannot be right about UTF-16.
_MEANT = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}
# What undeclared pages are written in: Python's name, and the standard's.
_DETECTABLE = {
    **{f"cp{number}": f"windows-{number}" for number in (874, *range(1250, 1258))},
    "iso8859-2": "iso-8859-2",
    "koi8-r": "koi8-r",
    "cp932": "shift_jis",
    "euc_jis_2004": "euc-jp",
    "gb18030": "gb18030",
    "big5hkscs": "big5",
    "cp949": "euc-kr",
}
_LATIN = ("cp1250", "cp1252", "cp1254", "cp1257", "iso8859-2")

# How most pages begin. This shortcut changes no result.
_USUAL_START = re.compile(
    rb"""(?>\s*+<(?:!doctype html|(?:html|head)(?> [a-z:-]++="[^"<>]*+")*+)>)*+"""
    rb"""\s*+<meta charset="utf-8" ?/?>""",
    re.IGNORECASE,
)
_META_TAGS = TagFinder("meta")
# `charset=` and a label in double, single or no quotes. The label is optional so that a malformed
# one ends the search, as in browsers.
_CHARSET = re.compile(
    r"""charset\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s;,"'][^\s;,]*+))?""", re.ASCII | re.IGNORECASE
)
# `<?xml ... encoding="label"` (group 1), or `@charset "label";` (group 2), which CSS allows in
# that exact spelling only.
_OWN_DECLARATION = re.compile(
    rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)["']|@charset "([\w.:-]+)";"""
)
_NON_ASCII_BYTE = re.compile(rb"[\x80-\xff]")
_LONE_HIGH_BYTE = re.compile(rb"(?<![\x80-\xff])[\x80-\xff](?![\x80-\xff])")
_RUNS_OF_TEXT = re.compile(rb"[^<>]+")  # what lies between tags, or inside one


def decode_html(body: bytes, content_type: str | None) -> tuple[str, str]:
    """A page's text, and the standard's name for the encoding that it was read in."""
    encoding = (
        marked_encoding(body)
        or _charset(content_type or "")
        or _meta_encoding(body)
        or own_encoding(body)
        or _detect(body)
    )
    return decode_as(body, encoding), encoding


def text_encoding(body: bytes, content_type: str | None) -> str:
    """The encoding of text that is not HTML."""
    return (
        marked_encoding(body) or _charset(content_type or "") or own_encoding(body) or _detect(body)
    )


def decode_as(body: bytes, encoding: str) -> str:
    """Decode, never failing. A byte order mark wins, and an unknown label means UTF-8."""
    name = marked_encoding(body) or _standard_name(encoding) or "utf-8"
    if name == "replacement":
        return "\ufffd" if body else ""
    if name == "windows-1252":
        return codecs.charmap_decode(body, "strict", _windows_1252())[0]
    return codec_for(name).decode(body, "replace")[0].removeprefix("\ufeff")


def codec_for(name: str) -> codecs.CodecInfo:
    """Python's codec for an encoding of the standard."""
    if name in _WIDER_CODECS:
        return codecs.lookup(_WIDER_CODECS[name])
    return (webencodings.lookup(name) or webencodings.UTF8).codec_info


def marked_encoding(body: bytes) -> str | None:
    """The encoding that a byte order mark names."""
    return _BOMS.get(body[:3]) or _BOMS.get(body[:2])


def own_encoding(body: bytes) -> str | None:
    """The encoding in an XML declaration, or in a style sheet's `@charset`."""
    match = _OWN_DECLARATION.match(body[:PRESCAN_BYTES])
    name = _standard_name((match[1] or match[2]).decode()) if match else None
    return name and _MEANT.get(name, name)


@cache
def _windows_1252() -> str:
    """Python leaves five bytes undefined, which the standard maps to themselves."""
    return "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))


def _standard_name(label: str) -> str | None:
    known = webencodings.lookup(label) if label.isascii() else None
    return known.name if known else None


def _charset(content_type: str) -> str | None:
    match = _CHARSET.search(content_type)
    return _standard_name(match[match.lastindex]) if match and match.lastindex else None


def _meta_encoding(body: bytes) -> str | None:
    if _USUAL_START.match(body, 0, PRESCAN_BYTES):
        return "utf-8"
    for size, raw_text in ((PRESCAN_BYTES, False), (MAX_DECLARATION_OFFSET, True)):
        head = body[:size]
        if b"charset" not in head.lower():
            continue
        for _, source, _, _ in _META_TAGS.find(head.decode("latin-1"), raw_text=raw_text):
            found = attributes(source)
            name = _standard_name(found.get("charset", ""))
            if "charset" not in found and found.get("http-equiv", "").lower() == "content-type":
                name = _charset(found.get("content", ""))
            if name:
                return _MEANT.get(name, name)
    return None


def _detect(body: bytes) -> str:
    """Guess, for text that declares nothing."""
    if body.isascii():
        return "iso-2022-jp" if b"\x1b$B" in body else "utf-8"
    # A stray byte, as where a teaser is cut mid-character, leaves a page UTF-8.
    text = body.decode("utf-8", "replace")
    damaged = text.count("\ufffd") - body.count("\ufffd".encode())
    if damaged * 10 <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"
    first = _NON_ASCII_BYTE.search(body)
    start = max(0, first.start() - 200) if first else 0
    runs = _RUNS_OF_TEXT.findall(body, start, start + DETECTION_BYTES)
    return _guess(b" ".join(run for run in runs if not run.isascii()))


def _guess(sample: bytes) -> str:
    # A few lone accents are too little to go on, and are what windows-1252 looks like.
    high = len(_NON_ASCII_BYTE.findall(sample))
    if high < 6:
        return "windows-1252"
    # Latin script has its accents among plain letters. Other scripts come in runs of high bytes.
    is_latin = high * 3 < len(sample) and len(_LONE_HIGH_BYTE.findall(sample)) * 2 > high
    import chardet  # Slow to load and rarely needed.

    guess = chardet.detect(
        sample,
        include_encodings=_LATIN if is_latin else _DETECTABLE,
        compat_names=False,
        no_match_encoding="cp1252",
        empty_input_encoding="cp1252",
    )
    return _DETECTABLE.get(guess["encoding"] or "", "windows-1252")
