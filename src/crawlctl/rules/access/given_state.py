"""What a --cookies file held for the crawl's sites. As JSON, it takes the place of the path."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

_PLAIN, _FOR_BROWSER = "[[", '{"given_cookies":'
_PLAIN_FIELDS = 7  # of a cookie: those before `http_only`


class GivenState(NamedTuple):
    cookies: Sequence[Sequence[Any]] = ()  # the fields of the jar's Cookie
    storage: Sequence[dict[str, Any]] = ()  # the `origins` of a Playwright storage state

    def stored(self, *, is_rendered: bool) -> str:
        """Where no browser needs more, in the form that workers before 0.7.0 read too."""
        if is_rendered or self.storage:
            return json.dumps({"given_cookies": self.cookies, "storage": self.storage})
        return json.dumps([cookie[:_PLAIN_FIELDS] for cookie in self.cookies])


@lru_cache(maxsize=8)
def given_state(option: str | None) -> GivenState:
    value = json.loads(option or "[]")
    if is_for_browser(option):
        return GivenState(value["given_cookies"], value["storage"])
    return GivenState(value)


def is_stored(option: str) -> bool:
    return option.startswith((_PLAIN, _FOR_BROWSER))


def is_for_browser(option: str | None) -> bool:
    return bool(option and option.startswith(_FOR_BROWSER))
