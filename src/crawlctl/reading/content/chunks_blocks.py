"""Splitting a section's Markdown by its blocks, into pieces that are each valid alone."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

from crawlctl.reading.content.chunks_packing import Part, Room, packed, parts_of
from crawlctl.reading.content.chunks_prose import ends_sentence, split_code_line, split_prose

MAX_NESTING = 250  # above a content tree's depth

_LISTS = ("bullet_list_open", "ordered_list_open")
_ITEM_MARK = re.compile(r"(?:[-+*]|\d+[.)]) ?")
_QUOTE_MARK = re.compile(r"^ {0,3}> ?", re.MULTILINE)
_FENCE = re.compile(r"(`+|~+)")


class _Block(NamedTuple):
    kind: str  # the type of markdown-it's token
    text: str
    gap: str  # before it


def split_markdown(markdown: str, room: Room) -> list[str]:
    """None is longer than `room.size`. Only code or a table's row may overfill the rest of it."""
    return [markdown] if room.holds(markdown) else _split_blocks(_blocks(markdown, 0), room)


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING}).enable("table")
    return parser.disable(["inline", "reference", "html_block", "lheading", "code"])


def _blocks(markdown: str, level: int) -> Iterator[_Block]:
    """Every line is in one of them. At level 1, they are a list's items."""
    lines = markdown.split("\n")
    tokens = _parser().parse(markdown)
    kinds = {token.map[0]: token.type for token in tokens if token.level == level and token.map}
    gap = ""
    for start, end in pairwise(sorted({0, *kinds, len(lines)})):
        if text := "\n".join(lines[start:end]).rstrip():
            indent = len(text) - len(text.lstrip(" "))
            yield _Block(kinds.get(start, ""), _dedented(text, indent), gap)
            gap = "\n" if lines[end - 1].strip() else "\n\n"


def _dedented(text: str, indent: int) -> str:
    return re.sub(rf"(?m)^ {{1,{indent}}}", "", text) if indent else text


def _split_blocks(blocks: Iterator[_Block], room: Room) -> list[str]:
    parts: list[Part] = []
    was_split = introduces = False
    for block in blocks:
        pieces = _split_block(block, room.later() if parts else room)
        parts += parts_of(pieces, "\n\n" if was_split else block.gap, strength=not introduces)
        was_split = pieces != [block.text]
        # Such as a function's signature, a caption or "For example:".
        introduces = block.kind == "paragraph_open" and not ends_sentence(block.text)
    return packed(parts, room)


def _split_block(block: _Block, room: Room) -> list[str]:
    if room.holds(block.text):
        return [block.text]
    if room.free < room.size // 4:  # deep nesting has used it up
        room = Room(room.size)
    if block.kind in _LISTS:
        return _split_blocks(_blocks(block.text, 1), room)
    split = {
        "list_item_open": _split_item,
        "blockquote_open": _split_quote,
        "fence": _split_code,
        "table_open": _split_table,
    }.get(block.kind, split_prose)
    return split(block.text, room)


def _split_item(item: str, room: Room) -> list[str]:
    """What is cut off from the item's mark loses its indent, which would make code of it."""
    mark = found[0] if (found := _ITEM_MARK.match(item)) else ""
    content = _dedented(item[len(mark) :], len(mark))
    first, *rest = split_markdown(content, room._replace(margin=room.margin + len(mark))) or [""]
    marked = mark + re.sub(r"\n(?=.)", "\n" + " " * len(mark), first)
    return [marked if len(marked) <= room.size else first, *rest]


def _split_quote(quote: str, room: Room) -> list[str]:
    pieces = split_markdown(_QUOTE_MARK.sub("", quote), room._replace(margin=room.margin + 2))
    quoted = ("\n".join(f"> {line}" if line else ">" for line in p.split("\n")) for p in pieces)
    return [q if len(q) <= room.size else p for p, q in zip(pieces, quoted, strict=True)]


def _split_code(block: str, room: Room) -> list[str]:
    if len(block) <= room.size:
        return [block]
    opening, *lines = block.split("\n")
    fence = found[1] if (found := _FENCE.match(opening)) else ""
    if lines and lines[-1].strip() == fence:
        lines.pop()
    inner = room._replace(frame=room.cost(f"{opening}\n\n{fence}"))
    if inner.free < 1:  # no room for its fences
        return split_prose(re.sub(r"[\\`<\[]", r"\\\g<0>", "\n".join(lines)), room)
    parts: list[Part] = []
    for before, line in pairwise(["", *lines]):
        # Best after a blank line, and there before a line that is not indented.
        strength = 0 if before.strip() or not line.strip() else 1 if line[0].isspace() else 2
        pieces = split_code_line(line, inner.later() if parts else inner)
        parts += parts_of(pieces, "\n", strength)
    return [f"{opening}\n{code}\n{fence}" for code in packed(parts, inner)]


def _split_table(table: str, room: Room) -> list[str]:
    """Each piece has the header, except a row that fits only without it."""
    names, rule, *rows = map(str.strip, table.split("\n"))
    header = f"{names}\n{rule}"
    inner = room._replace(frame=room.cost(f"{header}\n"))

    def takes_header(row: str) -> bool:
        return len(header) + 1 + len(row) <= room.size

    runs: list[list[Part]] = [[]]  # of rows that take the header; each other row is alone
    for row in rows:
        if takes_header(row) and (not runs[-1] or takes_header(runs[-1][0].text)):
            runs[-1].append(Part(row, "\n"))
        else:
            runs.append([Part(row, "\n")])
    pieces = [] if runs[0] else _split_row(header, room)
    for run in filter(None, runs):
        if takes_header(run[0].text):
            bodies = packed(run, inner.later() if pieces else inner)
            pieces += [f"{header}\n{body}" for body in bodies]
        else:
            pieces += _split_row(run[0].text, room.later())
    return pieces


def _split_row(row: str, room: Room) -> list[str]:
    return [row] if len(row) <= room.size else split_prose(row, room)
