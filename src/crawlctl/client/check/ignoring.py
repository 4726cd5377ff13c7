"""Known failures, by the globs of --ignore."""

from collections.abc import Iterable
from urllib.parse import unquote

from crawlctl.rules.errors import UsageError
from crawlctl.rules.fragments import route_target, split_anchor
from crawlctl.rules.globs import matches
from crawlctl.rules.urls import origin_of


class Ignored:
    """A glob matches a whole URL, or all that follows its host; with its fragment, or without.

    It may also match a route's own path, as one of --exclude does.
    """

    def __init__(self, globs: Iterable[str]) -> None:
        self._globs = list(globs)
        for glob in self._globs:
            if not glob.startswith(("/", "*", "http://", "https://")):
                raise UsageError(
                    f"--ignore {glob!r} would match nothing; start it with /, * or https://, "
                    "like '/old/*', '*#top-*' or 'https://example.com/*'."
                )

    def __call__(self, url: str) -> bool:
        if not self._globs:
            return False
        whole = {url, split_anchor(url)[0], url.partition("#")[0]}
        spellings = whole | {each.removeprefix(origin_of(url)) for each in whole}
        if own := route_target(url):
            spellings.add(own)
        spellings |= set(map(unquote, spellings))
        return any(matches(glob, spelling) for glob in self._globs for spelling in spellings)
