"""Telling a login that has ended from a page that is closed to the account.

A page that the crawl has had is requested again. If that shows the sign too, the login has ended.
If only a stranger is turned away, or is not offered to log out, it holds. A public page says
nothing, and the next is tried.
"""

from collections import deque
from collections.abc import Iterable
from enum import Enum, auto

from crawlctl.engine.headers import STRANGER, Visitor
from crawlctl.engine.login.signs import Sign
from crawlctl.engine.login.watch import Watch
from crawlctl.engine.login.weak_signs import WeakSigns
from crawlctl.engine.politeness.origin import Origin
from crawlctl.engine.sender import Sender
from crawlctl.reading.login_pages import offers_to_log_out
from crawlctl.rules.access.credentials import is_cookie_header
from crawlctl.rules.admission import exclusion
from crawlctl.rules.errors import PermanentFailure, PolicyDenied
from crawlctl.store.database import Database
from crawlctl.store.queries import logins
from crawlctl.web.http.client import Response

PAGES_TRIED = 3  # of the crawl's latest, and as many of its earliest
MAX_REMEMBERED = 1000

_NO_CACHE = [("Cache-Control", "no-cache")]  # a cache would answer for a login that has ended


class Verdict(Enum):
    HOLDS = auto()
    ENDED = auto()
    UNKNOWN = auto()


class LoginProbe:
    def __init__(self, database: Database, sender: Sender, weak_signs: WeakSigns) -> None:
        self._weak_signs = weak_signs
        self._database = database
        self._sender = sender
        self._latest: deque[str] = deque(maxlen=PAGES_TRIED)  # these may not be committed yet
        self._private: deque[str] = deque(maxlen=PAGES_TRIED)
        self._public: deque[str] = deque(maxlen=MAX_REMEMBERED)

    def note_good(self, urls: Iterable[str]) -> None:
        self._latest.extend(urls)

    async def judge(self, sign: Sign, origin: Origin, watch: Watch) -> Verdict:
        """Raises a TransientFailure or Postponed, as any request may."""
        so_far = Verdict.UNKNOWN
        for url in await self._pages_of(origin):
            try:
                verdict = await self._judge_by(url, sign, origin, watch)
            except (PermanentFailure, PolicyDenied):
                continue
            if verdict is Verdict.ENDED and sign is Sign.REDIRECT:
                so_far = verdict  # unless another still opens: this one may be shown only once
            elif verdict is not Verdict.UNKNOWN:
                return verdict
        return so_far

    async def _pages_of(self, origin: Origin) -> list[str]:
        crawl = self._sender.crawl
        earliest = await logins.first_pages(self._database, crawl.id, origin.name, PAGES_TRIED)
        first = self._weak_signs.clean_page or ""
        urls = *reversed(self._private), *reversed(self._latest), first, *earliest
        return [
            url
            for url in dict.fromkeys(urls)
            if url.startswith(f"{origin.name}/")
            and url not in self._public
            and not exclusion(url, crawl.options)
        ]

    async def _judge_by(self, url: str, sign: Sign, origin: Origin, watch: Watch) -> Verdict:
        async def ask(visitor: Visitor | None) -> tuple[Response, Sign | None]:
            response = await self._sender.fetch(
                url,
                origin,
                lambda: None,
                max_bytes=self._sender.crawl.options.max_page_size,
                headers=_NO_CACHE,
                visitor=visitor,
            )
            return response, await watch.sign_of(url, response)

        own, own_sign = await ask(None)
        if own_sign is Sign.INVITATION:
            return Verdict.ENDED if self._weak_signs.had_no_invitation(url) else Verdict.UNKNOWN
        if own_sign and (own_sign is sign or not own_sign.is_weak):
            return Verdict.ENDED
        if own.status != 200:
            return Verdict.UNKNOWN
        if url in self._private:
            return Verdict.HOLDS
        strangers, strangers_sign = await ask(self._logged_out_visitor())
        if strangers_sign or (300 <= strangers.status < 500 and strangers.status != 429):
            if strangers_sign is not Sign.INVITATION:  # which is not always looked for
                self._private.append(url)
            return Verdict.HOLDS
        if strangers.status == 200:
            if offers_to_log_out(own.body) and not offers_to_log_out(strangers.body):
                return Verdict.HOLDS
            self._public.append(url)
        return Verdict.UNKNOWN

    def _logged_out_visitor(self) -> Visitor:
        """A site with a login of its own may also be behind Basic auth or a key. That stays."""
        crawl = self._sender.crawl
        if not crawl.scope.credentials.has_session:
            return STRANGER
        others = [line for line in crawl.options.header if not is_cookie_header(line)]
        return Visitor(None, others, uses_auth=True)
