"""The flags that a rendered page's `detail` suggests, written and read back in one place.

The sentence is all that is stored of them, so the warnings read them out of it. Stored crawls
hold these sentences: keep "which ... would".
"""

import re
import shlex
from collections.abc import Iterable

from crawlctl.rules.access.posts import MAX_FLAGS, flags_for


def to_allow_posts(urls: Iterable[str]) -> str:
    return f"It is a POST, which {flags_for(urls)} would send."


def to_click(selector: str) -> str:
    return f"It has a button that loads more, which --click {shlex.quote(selector)} would press."


def suggested(details: Iterable[str], flag: str) -> str:
    """The first few values that these sentences suggest for a flag, ready to paste."""
    with_value = rf"{flag} (?:'[^' ]+'|[^\s']+)"
    runs = re.findall(rf"which ((?:{with_value} )+)would ", " ".join(details))
    found = dict.fromkeys(re.findall(with_value, "".join(runs)))
    return " ".join(list(found)[:MAX_FLAGS]) or flag
