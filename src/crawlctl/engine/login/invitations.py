"""Noticing a link to log in, on a site that shows its members none.

A public page still opens once the login has ended, but as strangers see it. Such a link is then
its only sign.
"""

import html
import re
from collections import deque
from collections.abc import Callable
from itertools import islice

from crawlctl.rules.credentials import is_same_page, looks_like_login
from crawlctl.rules.urls import resolve

MAX_LINKS_TRIED = 20
MAX_REMEMBERED = 100
# False alarms, each of which costs two requests: so many, and one more for each ten pages.
FALSE_ALARMS = 3

_TARGET = re.compile(rb"""\s(?:href|action)\s*+=\s*+["']?+([^"'\s>]{1,2000}+)""", re.IGNORECASE)
_WORD = re.compile(rb"(?:log|sign)[-_]?(?:in|on)|anmeld|connexion", re.IGNORECASE)


class Invitations:
    def __init__(self) -> None:
        # The crawl's first page, which had none. Empty if it had one, and None until then.
        self.clean_page: str | None = None
        self._clean: deque[str] = deque(maxlen=MAX_REMEMBERED)
        self._pages = self._false_alarms = 0

    @property
    def are_telling(self) -> bool:
        return bool(self.clean_page) and self._false_alarms < FALSE_ALARMS + self._pages // 10

    def had_none(self, url: str) -> bool:
        return url == self.clean_page or url in self._clean

    def note_page(self, url: str, invites: Callable[[], bool]) -> None:
        """One that showed no sign. So it has been searched already, if they are telling."""
        if self.clean_page is None:
            self.clean_page = "" if invites() else url
        elif self.are_telling:
            self._clean.append(url)
        self._pages += 1

    def note_false_alarm(self) -> None:
        self._false_alarms += 1


def invites_to_log_in(url: str, body: bytes, form_url: str | None) -> bool:
    """`form_url` is the login page, if the crawl knows it."""
    form_name = (form_url or "").partition("?")[0].rstrip("/").rpartition("/")[2].encode()
    has_odd_name = bool(form_url and not looks_like_login(form_url))
    if not (_WORD.search(body) or (has_odd_name and form_name in body)):
        return False
    hrefs = (found[1] for found in _TARGET.finditer(body))
    likely = (h for h in hrefs if _WORD.search(h) or (has_odd_name and form_name in h))
    for href in islice(likely, MAX_LINKS_TRIED):
        target = resolve(html.unescape(href.decode(errors="replace")), url)
        if target and (looks_like_login(target) or (form_url and is_same_page(target, form_url))):
            return True
    return False
