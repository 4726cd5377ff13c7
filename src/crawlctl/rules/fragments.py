"""What the part of a link after `#` means to a browser."""

import re
from urllib.parse import unquote

# A page of an app that its script draws. A bare `#/` or `#!` only stands for "do nothing".
HASH_ROUTE = re.compile(r"#(?:!/?|/)[^\s/]")


def named_place(fragment: str) -> str | None:
    """The id that it names. None for the page's top, a passage of text, or a script's concern."""
    name = fragment.rstrip().partition(":~:")[0]
    if not name or name.lower() == "top" or name[0] in "/!?" or "=" in name:
        return None
    return name


def has_id(ids: str, name: str) -> bool:
    """`ids` has each between line breaks. GitHub's scripts, and their like, try a prefix too."""
    decoded = unquote(name)
    return any(f"\n{each}\n" in ids for each in (name, decoded, f"user-content-{decoded}"))
