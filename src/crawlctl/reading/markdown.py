"""Markdown as a source of links, which an llms.txt is too."""

import re
from functools import cache
from html import escape
from typing import TYPE_CHECKING

from crawlctl.rules.urls import path_of

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_MARKDOWN = 1_000_000  # characters; the parser takes seconds for so many

_TYPES = ("text/markdown", "text/x-markdown")
_VAGUE_TYPES = ("text/plain", "application/octet-stream")  # what servers send for lack of a type
_NAME = re.compile(r"(?:\.md|\.markdown|/llms(?:-[\w-]+)?\.txt)\Z", re.IGNORECASE)
# Less the punctuation of the sentence round it.
_BARE_URL = re.compile(r"""https?://[^\s<>"]{1,8000}(?<![.,:;!?'*)\]])""")


def is_markdown(media_type: str | None, url: str) -> bool:
    return media_type in _TYPES or (media_type in _VAGUE_TYPES and bool(_NAME.search(path_of(url))))


def as_html(markdown: str) -> str:
    """Its start, with a link at the end for each URL that stands bare in its text."""
    parser = _parser()
    blocks = parser.parse(markdown[:MAX_MARKDOWN])
    bare: list[str] = []
    for block in blocks:
        is_linked = False
        for token in block.children or ():
            if token.type in ("link_open", "link_close"):
                is_linked = token.type == "link_open"
            elif token.type == "text" and not is_linked:
                bare += _BARE_URL.findall(token.content)
    html: str = parser.renderer.render(blocks, parser.options, {})
    return html + "".join(f'<a href="{escape(url)}"></a>' for url in bare)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark")  # its tables can be slow, and hold links all the same
