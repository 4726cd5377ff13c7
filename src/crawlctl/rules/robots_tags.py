"""The directives of robots meta tags and X-Robots-Tag headers, such as `noindex`."""

import re
from collections.abc import Iterable, Iterator

_DIRECTIVES_WITH_VALUE = (
    "unavailable_after",
    "max-snippet",
    "max-image-preview",
    "max-video-preview",
)
# The `googlebot:` of `X-Robots-Tag: googlebot: noindex`.
_ADDRESSEE = re.compile(r"\s*+([a-z][\w.-]*+)\s*+:")


def header_directives(values: Iterable[str], token: str) -> Iterator[str]:
    """The X-Robots-Tag directives for all crawlers or for us. `name:` addresses those after it."""
    for value in values:
        for_us = True
        for directive in value.lower().split(","):
            addressee = _ADDRESSEE.match(directive)
            if addressee and addressee[1] not in _DIRECTIVES_WITH_VALUE:
                for_us, directive = addressee[1] in (token, "robots"), directive[addressee.end() :]
            if for_us:
                yield directive


def directive_words(directives: Iterable[str]) -> set[str]:
    """A directive keeps its value, or "max-image-preview: none" would be read as "none"."""
    return set(re.findall(r"[\w-]+(?::\s*[\w-]*)?", ",".join(directives).lower()))
