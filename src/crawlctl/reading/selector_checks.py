"""Checking a crawl's selectors before it starts."""

import re

from crawlctl.rules.access.credentials import logout_selectors
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions

_BY_TEXT = re.compile(r":(?:-soup-)?(?:contains|has-text|text)[\w-]*\(|^text=")


def check_selectors(options: CrawlOptions) -> None:
    if options.each and options.spider:
        raise UsageError(
            "--each and --spider both make a crawl's items; leave one out. A spider can loop "
            "over page.css(...) itself."
        )
    if options.extract or options.each:
        from crawlctl.reading.fields import check_fields

        check_fields(options.extract, options.each)
    if selectors := logout_selectors(options):
        from crawlctl.reading.fields import check_css

        for selector in selectors:
            check_css("--logged-out-when", selector)
    if options.wait_for:
        _check_for_browser("--wait-for", options.wait_for, "#app h1")
    for selector in options.click:
        if _BY_TEXT.search(selector):
            raise UsageError(
                f"--click {selector!r} matches by text, which browsers cannot; name the button by "
                "its id, class or place, like 'main button.load-more'."
            )
        _check_for_browser("--click", selector, "button.load-more")


def _check_for_browser(flag: str, selector: str, example: str) -> None:
    import soupsieve

    try:
        soupsieve.compile(selector)
    except (soupsieve.SelectorSyntaxError, NotImplementedError, ValueError, RecursionError):
        raise UsageError(
            f"{flag} {selector!r} is not a CSS selector; write it like '{example}'."
        ) from None
