"""The URLs that a style sheet loads."""

import re
from collections.abc import Iterator

# Comments and strings are matched too, so that what they hold is passed over. None of the
# patterns can fail once begun, which keeps the time linear.
_STRING = r"""(?:"(?>[^"\\\n]++|\\.)*+"?|'(?>[^'\\\n]++|\\.)*+'?)"""
_TOKEN = re.compile(
    rf"""/\*.*?(?:\*/|\Z)
    | @namespace[^;]*+
    | (?:@import\s*+|image-set\(\s*+|(?<![\w-])url\(\s*+)(?P<quoted>{_STRING})
    | (?<![\w-])url\((?P<bare>(?>[^)\\]++|\\.)*+)
    | {_STRING}
    | \\.""",
    re.ASCII | re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})[ \t\n]?|\r?\n|(.))", re.DOTALL)


def css_urls(css: str) -> Iterator[str]:
    """The targets of `url()` and `@import`, less those that need no request."""
    for token in _TOKEN.finditer(css):
        quoted, bare = token.groups()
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
