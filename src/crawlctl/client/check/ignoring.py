"""Known failures, by the globs of --ignore."""

from collections.abc import Iterable
from urllib.parse import unquote

from crawlctl.rules.errors import UsageError
from crawlctl.rules.globs import matches
from crawlctl.rules.urls import origin_of


class Ignored:
    """A glob matches a whole URL, or all that follows its host; with its fragment, or without."""

    def __init__(self, globs: Iterable[str]) -> None:
        self._globs = list(globs)
        for glob in self._globs:
            if not glob.startswith(("/", "*", "http://", "https://")):
                raise UsageError(
                    f"--ignore {glob!r} would match nothing; start it with /, * or https://, "
                    "like '/old/*', '*#top-*' or 'https://example.com/*'."
                )

    def __call__(self, url: str) -> bool:
        whole = {url, url.partition("#")[0]} if self._globs else set()
        spellings = whole | {each.removeprefix(origin_of(url)) for each in whole}
        spellings |= set(map(unquote, spellings))
        return any(matches(glob, spelling) for glob in self._globs for spelling in spellings)
