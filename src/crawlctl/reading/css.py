"""The URLs that a style sheet loads."""

import re
from collections.abc import Iterator

# A string in either quotes, with its backslash escapes. The closing quote is optional, because a
# line break or the end of the text also ends one.
_STRING = r"""(?:"(?>[^"\\\n]++|\\.)*+"?|'(?>[^'\\\n]++|\\.)*+'?)"""
# The named groups are URLs. The other choices are matched only so that a `url(` inside them is
# passed over. No content is read more than twice, which keeps the time linear.
_TOKEN = re.compile(
    rf"""/\*.*?(?:\*/|\Z)                             # a comment
    | @namespace[^;]*+                                # its URL is a name, and is never loaded
    | (?:@import\s*+|image-set\(\s*+|(?<![\w-])url\(\s*+)(?P<quoted>{_STRING})
    | (?<![\w-])url\((?P<bare>(?>[^)\\]++|\\.)*+)     # url(a.png), but not my-url(a.png)
    | ,\s*+(?P<option>{_STRING})(?=\s*+(?:[\d.]++(?:x|dppx|dpi)|type\())  # in an image-set()
    | {_STRING}                                       # any other string
    | \\.                                             # an escaped quote begins no string
    """,
    re.ASCII | re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
# A backslash, then a code point in hex with the one space that may end it (group 1), a line break,
# which stands for nothing, or a character that stands for itself (group 2).
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})[ \t\n]?|\r?\n|(.))", re.DOTALL)


def css_urls(css: str, *, whole_sets: bool = False) -> Iterator[str]:
    """The targets of `url()` and `@import`, less those that need no request.

    Without `whole_sets`, only the first string of an `image-set()` counts.
    """
    for token in _TOKEN.finditer(css):
        quoted, bare, option = token.groups()
        quoted = quoted or (option if whole_sets else None)
        url = quoted[1:].removesuffix(quoted[0]) if quoted else bare
        if url and (url := _ESCAPE.sub(_unescaped, url).strip()) and needs_request(url):
            yield url


def needs_request(url: str) -> bool:
    """False for an asset that is in the page itself."""
    return not url[:5].lower().startswith(("#", "data:"))


def _unescaped(escape: re.Match[str]) -> str:
    if escape[1] is None:
        return escape[2] or ""
    number = int(escape[1], 16)
    return chr(number) if 0 < number < 0xD800 or 0xDFFF < number <= 0x10FFFF else "\ufffd"
