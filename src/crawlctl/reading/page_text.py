"""All the text that a page shows, line by line, for comparing two copies of it."""

import re

from crawlctl.reading.markup import visible_text

_BLOCKS = (
    "address|article|aside|blockquote|body|br|caption|dd|details|div|dl|dt|fieldset|figcaption|"
    "figure|footer|form|h[1-6]|header|hr|legend|li|main|nav|ol|option|p|section|summary|table|"
    "td|th|title|tr|ul"
)
# Marks are put before tags, so that they outlast the removal of all markup.
_BREAK, _PRE = "\0", "\1"
# Each matches the `<` alone, of a start or end tag.
_BLOCK_TAG = re.compile(rf"<(?=/?(?:{_BLOCKS})[\s/>])", re.IGNORECASE)
_PRE_TAG = re.compile(r"<(?=(/?)pre[\s>])", re.IGNORECASE)


def text_lines(html: str) -> list[str]:
    """A line for each block. White space counts only in `<pre>`, as it does on the screen."""
    marked = _BLOCK_TAG.sub(f"{_BREAK}<", html.replace(_BREAK, "").replace(_PRE, ""))
    marked = _PRE_TAG.sub(lambda tag: f"{_BREAK}{'' if tag[1] else _PRE}<", marked)
    lines = []
    for block in visible_text(marked).split(_BREAK):
        if block.startswith(_PRE):
            lines += [line.rstrip() for line in block[1:].splitlines()]
        else:
            lines.append(" ".join(block.split()))
    return [line for line in lines if line]
