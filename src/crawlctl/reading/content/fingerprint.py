"""What tells that two pages have the same content, though they have different URLs."""

import re
from hashlib import blake2b
from typing import NamedTuple

from crawlctl.reading.audit.sketch import sketch_of

SHORT = 500  # characters; the title of such a page may be all that sets it apart
MAX_SKETCHED = 300_000  # characters; the hashes of far more would make any two texts look alike

_TARGET = re.compile(r"(?<=\]\()[^\s)]*+")


class Fingerprint(NamedTuple):
    digests: frozenset[bytes]  # pages that share any of them are equal
    sketch: bytes | None  # of its text


def fingerprint_of(content: str, title: str, body: bytes, url: str) -> Fingerprint:
    """Of its Markdown, in which a copy's relative links lead elsewhere than the original's."""
    if len(content) < SHORT:
        content = f"{title}\n{content}"
    url = url.partition("#")[0]
    folder = url.partition("?")[0].rpartition("/")[0] + "/"

    def relative(target: re.Match[str]) -> str:
        address, mark, fragment = target[0].partition("#")
        return ("" if address == url else address.removeprefix(folder)) + mark + fragment

    forms = content.encode(), _TARGET.sub(relative, content).encode(), body
    digests = frozenset(blake2b(form, digest_size=16).digest() for form in forms)
    text = _TARGET.sub("", content)
    return Fingerprint(digests, sketch_of(text, len(text)) if len(text) <= MAX_SKETCHED else None)
