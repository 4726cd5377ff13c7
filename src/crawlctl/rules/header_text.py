"""A header's bytes as text that PostgreSQL stores, and that gives the same bytes back.

Python keeps a byte that is not UTF-8 as a lone surrogate, which text and jsonb refuse. Here it is
a private-use character, U+F780 to U+F7FF, as in the Encoding Standard's x-user-defined. All other
text stands for its UTF-8.
"""

_STAND_INS = {0xDC00 + byte: chr(0xF700 + byte) for byte in range(0x80, 0x100)}
# Where a header really holds one of those characters, its three bytes get stand-ins too.
_TO_TEXT = _STAND_INS | {
    ord(character): "".join(chr(0xF700 + byte) for byte in character.encode())
    for character in _STAND_INS.values()
}
_FROM_TEXT = dict.fromkeys(range(0xD800, 0xE000), "?") | {
    ord(character): chr(surrogate) for surrogate, character in _STAND_INS.items()
}


def exact_text(raw: bytes) -> str:
    """For a value that will be sent back."""
    if raw.isascii():
        return raw.decode()
    return raw.decode(errors="surrogateescape").translate(_TO_TEXT)


def readable_text(raw: bytes) -> str:
    """For a value that is read or shown."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def header_bytes(text: str) -> bytes:
    """The reverse of `exact_text`."""
    if text.isascii():
        return text.encode()
    return text.translate(_FROM_TEXT).encode(errors="surrogateescape")


def readable(text: str) -> str:
    """Any header's value, without stand-ins."""
    return text if text.isascii() else readable_text(header_bytes(text))
