"""The limits of selectors, and the failures of a page that would give only some of its items."""

import re
from itertools import islice

from crawlctl.reading.pool.jobs import PageUnreadable

MAX_TREE_TAGS = 100_000  # start tags, end tags and comments
MAX_TREE_TAGS_FOR_ITEMS = 500_000
MAX_TREE_DEPTH = 256
MAX_VALUE_CHARACTERS = 100_000
MAX_LIST_ITEMS = 1000
MAX_LIST_CHARACTERS = 1_000_000  # also for an array or object of JSON
MAX_JSON_DEPTH = 64


class TooManyTags(PageUnreadable):
    """The page has more than MAX_TREE_TAGS_FOR_ITEMS."""


class ParsedInPart(PageUnreadable):
    """The parser gave up before the end of the page."""


class SelectorFailed(PageUnreadable):
    """The selector of --each cannot be applied to what the page holds."""


def first_tags(markup: str, count: int) -> str:
    if len(markup) <= count or markup.count("<") <= count:
        return markup
    return markup[: next(islice(re.finditer("<", markup), count, None)).start()]
