"""A content tree as chunks: pieces of Markdown of bounded length, each from one section."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lxml.etree import Element

from crawlctl.reading.content.chunks.blocks import split_markdown
from crawlctl.reading.content.chunks.packing import Room
from crawlctl.reading.content.elements import HEADINGS
from crawlctl.reading.content.forms import written

MAX_HEADING = 300  # characters of one in `headings`, where every chunk repeats it
OPENING = 40  # characters at a chunk's start, by which it is known again after an edit

# A heading carries its number through `written` between these, which no content tree holds.
_OPEN, _CLOSE = "\ufde6", "\ufde7"
_MARK = re.compile(rf"{_OPEN}\d+{_CLOSE} *")
# Also in a list, but not in a quote or a table, where it heads no part of the page.
_HEADING_LINE = re.compile(rf"([ \d.-]*)#+ [^{_OPEN}]*+{_OPEN}(\d+){_CLOSE}")
_SECTION_NUMBER = re.compile(r"\A(?:\d+\.)+\d* (?=\S)")


class Chunk(NamedTuple):
    key: str  # 16 hex digits, unique on its page
    anchor: str | None
    headings: tuple[str, ...]  # from the outermost to its own
    page: int | None
    text: str


class _Heading(NamedTuple):
    level: int
    name: str
    anchor: str | None


class _Section(NamedTuple):
    """A heading's text as far as the next heading, or the end of a PDF's page."""

    trail: tuple[_Heading, ...]
    page: int | None
    heading: str  # as Markdown; empty where the section began earlier
    body: str


class _Piece(NamedTuple):
    section: _Section
    text: str
    opening: str  # of what follows its headings


def chunks_of(tree: Element, size: int) -> list[Chunk]:
    """No text is longer than `size`. The tree is spoilt by this."""
    pieces = _pieces(_sections(tree), size)
    chunks = []
    for key, ((trail, page, _, _), text, _) in zip(_keys(pieces), pieces, strict=True):
        anchor = next((heading.anchor for heading in reversed(trail) if heading.anchor), None)
        names = tuple(heading.name[:MAX_HEADING] for heading in trail)
        chunks.append(Chunk(key, anchor, names, page, text))
    return chunks


def _sections(tree: Element) -> Iterator[_Section]:
    trail: tuple[_Heading, ...] = ()
    for sheet in tree.findall("div[@data-page]") or [tree]:
        page = int(sheet.attrib.pop("data-page", "0")) or None
        sheet.tail = None
        headings = _mark_headings(sheet)
        heading, indent, body = "", 0, list[str]()
        for line in written(sheet, "markdown").split("\n"):
            found = _HEADING_LINE.match(line)
            line = _MARK.sub("", line)
            if found:
                yield _Section(trail, page, heading, "\n".join(body).strip())
                own = headings[int(found[2])]
                trail = (*(outer for outer in trail if outer.level < own.level), own)
                heading, indent, body = line.strip(), len(found[1]), []
            else:
                # Under a heading in a list, the rest of the item comes out of the list.
                if indent and line.strip():
                    indent = min(indent, len(line) - len(line.lstrip(" ")))
                body.append(line[indent:])
        yield _Section(trail, page, heading, "\n".join(body).strip())


def _mark_headings(tree: Element) -> list[_Heading]:
    headings: list[_Heading] = []
    for element in tree.iter(*HEADINGS):
        for line_break in element.iter("br"):
            line_break.tail = f" {line_break.tail or ''}"
        if name := " ".join(_MARK.sub("", "".join(element.itertext())).split()):
            element.text = f"{_OPEN}{len(headings)}{_CLOSE}{element.text or ''}"
            headings.append(_Heading(int(str(element.tag)[1]), name, element.get("id")))
    return headings


def _pieces(sections: Iterator[_Section], size: int) -> list[_Piece]:
    pieces: list[_Piece] = []
    waiting: list[_Section] = []  # those whose headings have no text under them yet
    longest_lead = size * 3 // 4
    for section in sections:
        if section.heading:
            if waiting and len(_lead([*waiting, section])) > longest_lead:
                pieces += _bare_headings(waiting, section.trail, size)
                waiting = []
            waiting.append(section)
        if section.body:
            lead = _lead(waiting)
            room = Room(size, lead=len(lead) if len(lead) <= longest_lead else 0)
            texts = [text for text in split_markdown(section.body, room) if text.strip()]
            if not texts or len(lead + texts[0]) > size:
                pieces += _bare_headings(waiting, section.trail if texts else (), size)
                lead = ""
            for text in texts:
                pieces.append(_Piece(section, lead + text, text[:OPENING]))
                lead = ""
            waiting = []
    if waiting and pieces and len(pieces[-1].text) + len(lead := _lead(waiting)) <= size:
        return [*pieces[:-1], pieces[-1]._replace(text=f"{pieces[-1].text}\n\n{lead.rstrip()}")]
    return pieces + _bare_headings(waiting, (), size)


def _lead(sections: Sequence[_Section]) -> str:
    """Their headings, ready for text to follow."""
    return "".join(f"{section.heading}\n\n" for section in sections)


def _bare_headings(
    sections: Sequence[_Section], next_trail: Sequence[_Heading], size: int
) -> list[_Piece]:
    """Of headings that fit with no text: none, if the next chunk's `headings` say all they do."""

    def is_repeated(section: _Section) -> bool:
        own = section.trail[-1]
        is_in_trail = any(own is heading for heading in next_trail)
        return is_in_trail and len(own.name) <= MAX_HEADING and "](" not in section.heading

    if all(map(is_repeated, sections)):
        return []
    texts = split_markdown(_lead(sections).rstrip(), Room(size))
    return [_Piece(sections[0], text, text[:OPENING]) for text in texts]


def _keys(pieces: Sequence[_Piece]) -> Iterator[str]:
    """By its headings and opening, or its whole text if need be, but never by its place."""
    starts = [
        (*(_SECTION_NUMBER.sub("", h.name[:MAX_HEADING]) for h in section.trail), opening)
        for section, _, opening in pieces
    ]
    alike = Counter(starts)
    seen: Counter[tuple[str, ...]] = Counter()
    for start, piece in zip(starts, pieces, strict=True):
        name = start if alike[start] == 1 else (*start, piece.text)
        seen[name] += 1
        yield hashlib.sha256("\0".join((*name, str(seen[name]))).encode()).hexdigest()[:16]
