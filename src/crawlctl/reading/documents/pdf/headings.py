"""Which blocks are headings: those that the outline names, and those whose type stands out."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from crawlctl.reading.documents.characters import UNSPACED, plain
from crawlctl.reading.documents.pdf.blocks import Block, Body
from crawlctl.reading.documents.pdf.file import Bookmark
from crawlctl.reading.documents.pdf.lines import BULLETS, LEADER
from crawlctl.reading.documents.pdf.tables import Table

MAX_LEVEL = 6
MAX_LINES, MAX_LENGTH = 3, 200

_LABEL = r"(?:chapter|part|appendix|section|annex|kapitel|chapitre|capítulo)"
_NUMBERING = re.compile(rf"^(?:(?i:{_LABEL}) )?(?:\d+|[A-Z]|[IVXL]+)(?:\.\d+)*[.:]? ")
_LONE_LABEL = re.compile(rf"{_LABEL}(?: \w+\.?)?", re.IGNORECASE)
_SUBSECTION = re.compile(r"(?:\d+|[A-Z])(?:\.\d+)+\.? ")
_CAPTION = re.compile(r"(?:table|figure|fig\.|example|listing) [A-Z]?[\d.-]+", re.IGNORECASE)

Look = tuple[float, bool]  # size and boldness, so the greater stands out more


def mark_headings(
    pages: Sequence[list[Block | Table]], bookmarks: Iterable[Bookmark], body: Body
) -> None:
    short = [
        [block for block in page if isinstance(block, Block) and _is_short(block)] for page in pages
    ]
    _mark_bookmarked(short, bookmarks)
    known: defaultdict[Look, Counter[int]] = defaultdict(Counter)
    for block in (block for page in short for block in page if block.level):
        known[_look(block)][block.level] += 1
    found = [
        [block for block in page if not block.level and _stands_out(block, body, bool(known))]
        for page in short
    ]
    if len(pages) > 3:
        _spare_byline(pages, found)
    looks = {_look(block) for page in found for block in page}
    levels = _levels(looks, known)
    for block in (block for page in found for block in page):
        block.level = levels.get(_look(block), 0)
    for page in pages:
        _join_labels(page)


def _spare_byline(pages: Sequence[list[Block | Table]], found: list[list[Block]]) -> None:
    """Under a document's title, the author and the date are in large type too."""
    first = next((index for index, page in enumerate(pages) if page), 0)
    if not found[first]:
        return
    title = max(found[first], key=_look)
    prose = [each for each in pages[first] if isinstance(each, Block) and not _is_short(each)]
    start = prose[0].lines[0].y if prose else math.inf
    later = Counter(_look(block) for page in found[first + 1 :] for block in page)
    is_cover = not prose and len(pages[first]) <= len(found[first]) * 2
    found[first] = [
        block
        for block in found[first]
        if block is title or block.lines[0].y > start or (later[_look(block)] > 1 and not is_cover)
    ]


def _is_short(block: Block) -> bool:
    if len(block.lines) > MAX_LINES or len(text := block.text) > MAX_LENGTH:
        return False
    is_entry = LEADER.search(text) or (block.lines[-1].is_gapped and text[-1].isdigit())
    return text[0] not in BULLETS and not is_entry


def _look(block: Block) -> Look:
    """Chinese and Japanese fonts have no bold, but are set beside fonts that do."""
    return round(block.size * 2) / 2, block.lines[0].is_bold or bool(UNSPACED.search(block.text))


def _key(title: str) -> str:
    """An outline may number a heading otherwise than its page does, or not at all."""
    return "".join(filter(str.isalnum, _NUMBERING.sub("", plain(title).strip()).casefold()))


def _mark_bookmarked(pages: Sequence[list[Block]], bookmarks: Iterable[Bookmark]) -> None:
    named: defaultdict[tuple[int, str], list[Block]] = defaultdict(list)
    for index, page in enumerate(pages):
        for block in page:
            named[index, _key(block.text)].append(block)
    for page_index, level, title in bookmarks:
        key = _key(title)
        # A heading that did not fit may have left its anchor on the page before.
        blocks = named.get((page_index, key)) or named.get((page_index + 1, key), [])
        if key and (free := [block for block in blocks if not block.level]):
            max(free, key=_look).level = min(level, MAX_LEVEL)


def _stands_out(block: Block, body: Body, has_outline: bool) -> bool:
    text = block.text
    if not any(map(str.isalpha, text)) or _CAPTION.match(text) or text[-1] in ",;":
        return False
    is_bold = all(line.is_bold for line in block.lines) and not body.is_bold
    if block.size > body.size * 1.12:
        is_sentence = text[-1] in ".。" and len(text) > 60
        return not is_sentence and (is_bold or not block.is_code)
    if not is_bold or block.is_code or block.size < body.size * 0.95 or text[-1] in ".:。":
        return False
    # An outline shows that the author has real headings, so mere bold type is a term or a label.
    return bool(_SUBSECTION.match(text)) or not (has_outline or len(block.lines) > 1)


def _levels(looks: set[Look], known: dict[Look, Counter[int]]) -> dict[Look, int]:
    """As in the outline, or else one below the look that is next in size."""
    levels: dict[Look, int] = {}
    level = 0
    for look in sorted(looks | set(known), reverse=True):
        if look in known:
            [(level, _)] = known[look].most_common(1)
        else:
            is_above_outline = bool(known) and look > max(known)
            level = 1 if is_above_outline else min(level + 1, MAX_LEVEL)
        levels[look] = level
    return levels


def _join_labels(page: list[Block | Table]) -> None:
    """A chapter's number may stand above its title, on one line or two."""
    for count in (2, 1):
        *labels, title = page[: count + 1] if len(page) > count else [None]
        if not (isinstance(title, Block) and title.level):
            continue
        lines = [line for label in labels if isinstance(label, Block) for line in label.lines]
        is_label = _LONE_LABEL.fullmatch(" ".join(line.text for line in lines))
        if is_label and all(isinstance(label, Block) for label in labels):
            title.lines[:0] = lines
            del page[:count]
            return
