"""What the links of one page may cost."""

import gc
import tracemalloc

import pytest

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.visit.links import FoundLinks, LinkAdmission
from crawlctl.reading.links import Link, LinkKind
from crawlctl.rules.admission import UrlKind, identity_of
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.scope import Scope, Seeds
from crawlctl.rules.states import State
from crawlctl.store.records import Claim

HOME = "http://h.test/"
CLAIM = Claim(1, 1, HOME, bytes(16), UrlKind.PAGE, 0, 0, 0, 0, False)


def new_admission(**changes):
    options = CrawlOptions(**changes)
    scope = Scope(options, Seeds({"h.test": ["/"]}, ()))
    return LinkAdmission(
        CrawlContext(1, "test", 1, State.RUNNING, None, options, identity_of(options), scope, 2026)
    )


def found(hrefs, base=HOME, text=""):
    links = [Link(href, f"{n}{text}", "", LinkKind.PAGE) for n, href in enumerate(hrefs)]
    return FoundLinks(base, links=links)


@pytest.mark.parametrize(
    ("href", "base", "text"),
    [
        ("/{}", HOME, ""),
        ("/{}", HOME, "words " * 30),
        ("{}?a&utm_b", HOME + "x" * 1000 + "/", ""),
        ("mailto:{}" + "x" * 1000, HOME, ""),
    ],
    ids=["short", "long texts", "long base", "no URLs"],
)
async def test_the_size_is_near_the_memory_that_the_links_take(href, base, text):
    tracemalloc.start()
    try:
        links = await new_admission().admit(CLAIM, found(map(href.format, range(2000)), base, text))
        links = links._replace(admission=None)
        gc.collect()
        taken, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 0.7 < links.size / taken < 1.4
