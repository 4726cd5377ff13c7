"""The selectors of --content-select and --content-drop that have matched on no page."""

import shlex
from collections.abc import Iterator

from crawlctl.reading.content.options import ContentOptions
from crawlctl.reading.content.source import Source
from crawlctl.reading.stored import matches_job
from crawlctl.results.datasets.loading import Jobs, Parts


class ContentSelectors:
    """A selector costs a job on each page only until it has matched on one."""

    def __init__(self, options: ContentOptions) -> None:
        self.options = options
        self._unmatched = {*options.select, *options.drop}
        self._has_pages = False

    def jobs(self, source: Source) -> Jobs:
        if not (source.is_html and self._unmatched):
            return {}
        return {"matches": matches_job(source, sorted(self._unmatched))}

    def note(self, parts: Parts) -> None:
        """Takes its own part out of them."""
        if isinstance(matched := parts.pop("matches", None), list):
            self._has_pages = True
            self._unmatched.difference_update(matched)

    def warnings(self, crawl_name: str) -> Iterator[str]:
        flags = {"--content-select": self.options.select, "--content-drop": self.options.drop}
        for flag, selectors in flags.items() if self._has_pages else ():
            for css in filter(self._unmatched.__contains__, selectors):
                yield (
                    f"Warning: {flag} {shlex.quote(css)} matched on no page that was read; "
                    f"`crawlctl show {crawl_name} URL --raw` prints one as it is stored."
                )
