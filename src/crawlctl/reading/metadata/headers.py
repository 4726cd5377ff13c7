"""A response's headers as metadata."""

import re
from collections.abc import Sequence

from crawlctl.rules.header_text import readable
from crawlctl.rules.options import MASK

Headers = Sequence[tuple[str, str]]

# Sites hand out credentials under names of their own, such as X-CSRF-Token and X-Session-Id.
_SECRET_NAME = re.compile(
    r"cookie|token|secret|passw|credential|session|sessid|csrf|xsrf|jwt|nonce|signature"
    r"|authoriz|authentic|api-?key|access-?key|(?:^|[-_])(?:o?auth|sid|key)(?:$|[-_])"
)


def exported_headers(headers: Headers) -> dict[str, str]:
    """By name in lower case, with repeated ones joined, and without any that may be a secret."""
    values: dict[str, list[str]] = {}
    for name, value in headers:
        if value != MASK and not _SECRET_NAME.search(name := name.lower()):
            values.setdefault(name, []).append(readable(value))
    return {name: ", ".join(each) for name, each in values.items()}


def header_values(headers: Headers, wanted: str) -> list[str]:
    return [value for name, value in headers if name.lower() == wanted]
