"""The words that hint at what a block is: in the names round it, its heading and its own text."""

import re
from functools import lru_cache

from crawlctl.reading.content.elements import HEADINGS
from crawlctl.reading.content.region.blocks import Block, Box, Layout

MAX_NAMES = 300  # characters of an element's class and id
SHORT_TEXT = 12  # words; of a longer block only the first few are clues

_NAME_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}")
_TEXT_WORD = re.compile(r"[^\W\d]+|[$€£©@|%]")
# Words too rare to be learnt one by one, in groups by what their boxes usually hold.
KINDS = [
    frozenset(f"{place}:{word}" for word in words.split() for place in ("name", "tag"))
    for words in (
        "comment comments respond reply review reviews testimonial testimonials",
        "related recommended recommendations popular trending recirc teaser latest recent similar",
        "sidebar aside rail complementary",
        "footer copyright legal disclaimer disclosure consent cookie cookies privacy gdpr banner",
        "hidden hide modal popup drawer overlay dropdown tooltip",
        "author bio byline meta caption figcaption credit tags date",
        "share social newsletter subscribe signup cta promo ad ads sponsor donate login form",
        "nav menu navigation toc header masthead filter filters facet facets",
    )
]


def kinds_of(box: Box) -> list[int]:
    """By their numbers in KINDS."""
    return _kinds_among(of_box(box, is_most_of_page=False))


def of_box(box: Box, is_most_of_page: bool) -> frozenset[str]:
    """A name such as `has-sidebar` means another thing round the whole page than round a part."""
    get = box.element.get
    names = f"{get('class', '')} {get('id', '')} {get('role', '')} {get('itemprop', '')}"
    if get("aria-hidden") == "true":
        names = f"hidden {names}"
    return _of_names(str(box.element.tag), names[:MAX_NAMES], "page:" if is_most_of_page else "")


def of_blocks(layout: Layout) -> list[frozenset[str]]:
    """Those of each one's text, and of the heading that it stands under."""
    found = []
    heading: frozenset[str] = frozenset()
    heading_end = 0
    for number, block in enumerate(layout.blocks):
        words = _TEXT_WORD.findall(block.text[:200].lower())
        if block.box.element.tag in HEADINGS:
            is_short = len(words) <= SHORT_TEXT // 2
            heading = frozenset(f"under:{word}" for word in words if is_short)
            heading_end = _end_of_section(block)
        elif number >= heading_end:
            heading = frozenset()
        own = words if len(words) <= SHORT_TEXT else words[:3]
        found.append(heading.union(f"text:{word}" for word in own))
    return found


def _end_of_section(heading: Block) -> int:
    box = heading.box
    while box.parent and box.end == heading.box.end:
        box = box.parent
    return box.end


@lru_cache(maxsize=4096)
def _of_names(tag: str, names: str, prefix: str) -> frozenset[str]:
    words = (f"name:{word.lower()}" for word in _NAME_WORD.findall(names))
    return frozenset(prefix + clue for clue in (f"tag:{tag}", *words))


@lru_cache(maxsize=4096)
def _kinds_among(clues: frozenset[str]) -> list[int]:
    return [number for number, kind in enumerate(KINDS) if not clues.isdisjoint(kind)]
