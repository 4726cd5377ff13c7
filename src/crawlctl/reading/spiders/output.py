"""Collecting what a callback yields."""

from collections.abc import Generator, Iterable, Mapping
from types import ModuleType
from urllib.parse import urlencode

from crawlctl.reading.items import (
    MAX_PAGE_BYTES,
    ItemList,
    Unstorable,
    fields_of,
    storable,
    to_json,
)
from crawlctl.reading.links import FollowedLink
from crawlctl.reading.spiders.follow import Follow
from crawlctl.reading.spiders.loading import SpiderMistake, name_of_callback
from crawlctl.rules.requests import FIRST_CALLBACK, Post, SpiderRequest
from crawlctl.rules.units import format_size

MAX_DATA_BYTES = 100_000
MAX_POST_BYTES = 100_000


class Output:
    def __init__(self, module: ModuleType, max_links: int) -> None:
        self.items = ItemList()
        self.links: list[FollowedLink] = []
        self.is_truncated = False
        self._module = module
        self._max_links = max_links
        self._link_bytes = 0

    def take(self, result: object) -> None:
        """A callback may also return one value, a list of them, or nothing."""
        is_one = isinstance(result, str | bytes) or fields_of(result) is not None
        for value in result if isinstance(result, Iterable) and not is_one else [result]:
            try:
                self._add(value)
            except (Unstorable, SpiderMistake) as error:
                if isinstance(result, Generator):
                    result.throw(error)  # so that the traceback shows the line that yielded it
                raise

    def _add(self, value: object) -> None:
        if isinstance(value, Follow):
            self._follow(value)
        elif (fields := fields_of(value)) is not None:
            self.items.add(fields)
        elif value is not None:
            is_many = isinstance(value, list | Generator)
            raise SpiderMistake(
                f"It gave a value of type {type(value).__name__}; "
                + ("use `yield from`." if is_many else "yield a Follow, or an item such as a dict.")
            )

    def _follow(self, follow: Follow) -> None:
        if len(self.links) == self._max_links:
            self.is_truncated = True
            return
        link = FollowedLink(storable(follow.url), int(follow.priority), self._request(follow))
        self.links.append(link)
        self._link_bytes += len(link.href) + link.request_size
        if self._link_bytes > MAX_PAGE_BYTES:
            raise Unstorable(f"One page's Follows may hold {format_size(MAX_PAGE_BYTES)} in all.")

    def _request(self, follow: Follow) -> SpiderRequest:
        request = SpiderRequest()
        if follow.callback is not None:
            name = name_of_callback(self._module, follow.callback)
            if name != FIRST_CALLBACK:
                request["callback"] = name
        if follow.data:
            request["data"] = to_json(follow.data, "Follow's data", MAX_DATA_BYTES).decode()
        if follow.method.upper() == "POST":
            request["post"] = _post(follow)
        return request


def _post(follow: Follow) -> Post:
    if follow.json is not None:
        body = to_json(follow.json, "Follow's json", MAX_POST_BYTES).decode()
        return Post(content_type="application/json", body=body)
    fields = follow.form.items() if isinstance(follow.form, Mapping) else follow.form or ()
    # None is what a selector gives for an input with no value, which browsers send as empty.
    body = urlencode([(name, "" if value is None else value) for name, value in fields], doseq=True)
    if len(body) > MAX_POST_BYTES:
        raise Unstorable(f"Follow's form is over {format_size(MAX_POST_BYTES)}.")
    return Post(content_type="application/x-www-form-urlencoded", body=body)
