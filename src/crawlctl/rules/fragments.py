"""What the part of a link after `#` means to a browser."""

import re
from collections.abc import Container
from urllib.parse import unquote

MAX_FRAGMENT = 1000  # characters; a longer one is data for a script

# A page of an app that its script draws. A bare `#/` or `#!` only stands for "do nothing".
HASH_ROUTE = re.compile(r"#(?:!/?|/)[^\s/]")


def missing_id(ids: Container[str], fragment: str) -> str | None:
    """The id that a fragment names, unless it is among `ids`.

    The page's top, a passage of text, and what is meant for a script name none.
    """
    if fragment in ids or len(fragment) > MAX_FRAGMENT:
        return None
    name = fragment.rstrip().partition(":~:")[0]
    if not name or name.lower() == "top" or name[0] in "/!?" or "=" in name:
        return None
    decoded = unquote(name)
    # GitHub's scripts, and their like, try a prefix too.
    spellings = name, decoded, f"user-content-{decoded}"
    return None if any(spelling in ids for spelling in spellings) else name
