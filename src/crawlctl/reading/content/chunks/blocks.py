"""Splitting a section's Markdown by its blocks, into pieces that are each valid alone.

It reads only what `written` writes, and one level of it at a time. A full parser would double the
cost of chunks, and take far more memory for a long table or index.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from crawlctl.reading.content.chunks.packing import Part, Room, packed, parts_of
from crawlctl.reading.content.chunks.prose import ends_sentence, split_code_line, split_prose

_MARK = r"(?:-|\d{1,10}\.)(?:[ ]|$)"
_ITEM = rf"{_MARK}.*+(?:\n++(?P=indent)[ ].*+)*+"  # its further lines are indented more
_OPENING_FENCE = r"`{3,}+[^`\n]*+$"
_TABLE_HEAD = r"\|.*+\n[ ]*+\|[ :]-[ :|-]*+$"
_BLOCK = re.compile(
    rf"""^(?P<indent>[ ]*+)(?:
      (?P<code> (?=(?P<ticks>`++)){_OPENING_FENCE} (?s:.*?) (?:\n[ ]*+(?P=ticks)[ ]*+$|\Z) )
    | (?P<quote> >.*+ (?:\n[ ]*+>.*+)*+ )
    | (?P<list> {_ITEM} (?:\n++(?P=indent){_ITEM})*+ )
    | (?P<table> {_TABLE_HEAD} (?:\n[ ]*+\|.*+)*+ )
    | (?P<paragraph> .++ (?:\n(?![ ]*+(?:$|>|{_MARK}|{_OPENING_FENCE}|{_TABLE_HEAD})).++)*+ )
    )""",
    re.MULTILINE | re.VERBOSE,
)
_LIST_ITEM = re.compile(rf"^(?P<item>.++(?:\n++(?!{_MARK}).++)*+)", re.MULTILINE)
_ITEM_MARK = re.compile(_MARK, re.MULTILINE)
_QUOTE_MARK = re.compile(r"^ {0,3}> ?", re.MULTILINE)


class _Block(NamedTuple):
    kind: str  # the name of its pattern's group
    text: str
    gap: str  # before it


def split_markdown(markdown: str, room: Room) -> list[str]:
    """None is longer than `room.size`. Only code or a table's row may overfill the rest of it."""
    return [markdown] if room.holds(markdown) else _split_blocks(_blocks(markdown, _BLOCK), room)


def _blocks(markdown: str, pattern: re.Pattern[str]) -> Iterator[_Block]:
    """Every line that is not blank is in one of them."""
    end = 0
    for found in pattern.finditer(markdown):
        gap = "\n" if found.start() == end + 1 else "\n\n"
        text, end = found[0].rstrip(), found.end()
        indent = len(text) - len(text.lstrip(" "))
        if text:
            yield _Block(found.lastgroup or "", _dedented(text, indent), gap)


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
        introduces = block.kind == "paragraph" and not ends_sentence(block.text)
    return packed(parts, room)


def _split_block(block: _Block, room: Room) -> list[str]:
    if room.holds(block.text):
        return [block.text]
    if room.free < room.size // 4:  # deep nesting has used it up
        room = Room(room.size)
    if block.kind == "list":
        return _split_blocks(_blocks(block.text, _LIST_ITEM), room)
    by_kind = {
        "item": _split_item,
        "quote": _split_quote,
        "code": _split_code,
        "table": _split_table,
    }
    split = by_kind.get(block.kind, split_prose)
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
    fence = "`" * opening.count("`")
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
