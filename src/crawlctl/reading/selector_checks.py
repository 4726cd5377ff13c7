"""Checking a crawl's CSS selectors before it starts."""

from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions


def check_selectors(options: CrawlOptions) -> None:
    if options.extract:
        from crawlctl.reading.fields import check_fields

        check_fields(options.extract)
    if options.wait_for:
        _check_wait_for(options.wait_for, options)


def _check_wait_for(selector: str, options: CrawlOptions) -> None:
    import soupsieve

    if not options.render:
        raise UsageError("--wait-for needs a browser; add --render always or --render auto.")
    try:
        soupsieve.compile(selector)
    except (soupsieve.SelectorSyntaxError, NotImplementedError, ValueError, RecursionError):
        raise UsageError(
            f"--wait-for {selector!r} is not a CSS selector; write it like '#app h1'."
        ) from None
