"""Keeping a crawl logged in: before its first page, and whenever a page meets the login."""

import json
import logging
from collections.abc import Awaitable, Callable
from typing import Generic, NamedTuple, TypeVar

from crawlctl.engine.login.client import LoginClient, Refused, shown
from crawlctl.engine.login.form import submit_form
from crawlctl.engine.login.probe import LoginProbe, Verdict
from crawlctl.engine.login.shared import SharedLogin
from crawlctl.engine.login.signs import LoggedOut, Sign, Watch
from crawlctl.engine.login.spider import run_login
from crawlctl.engine.politeness.limiter import Postponed
from crawlctl.engine.politeness.origin import OriginObserver
from crawlctl.engine.sender import Sender
from crawlctl.reading.reader import Reader
from crawlctl.rules.errors import AttemptsExhausted, TransientFailure, VisitError
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.urls import origin_of
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls, seeds
from crawlctl.store.queries.logins import MadeLogin
from crawlctl.store.queue import cookies
from crawlctl.web.http.cookies import Cookie

MAX_FAILURES = 3  # logins in a row that did not help, after which the crawl pauses

T = TypeVar("T")

log = logging.getLogger(__name__)


class Task(NamedTuple, Generic[T]):
    """Work on one page that needs the login."""

    url: str
    is_seed: bool
    observer: OriginObserver
    attempt: Callable[[Watch], Awaitable[T]]  # shows each answer to the watch; may be repeated
    on_turn: Callable[[], None] = lambda: None  # from then on, breaking off would repeat a login


class LoginKeeper:
    def __init__(
        self, database: Database, sender: Sender, reader: Reader, shared: SharedLogin
    ) -> None:
        self.shared = shared
        self._database = database
        self._sender = sender
        self._reader = reader
        self._probe = LoginProbe(database, sender, shared.invitations)

    async def run(self, task: Task[T]) -> T:
        """Raises what the attempt does, Postponed, or Refused once the crawl has been stopped."""
        await self.shared.wait_until_ready()
        number, sign = self.shared.row.number, None
        if not self._is_first_use():
            try:
                return await self._attempt(task)
            except LoggedOut as logged_out:
                sign = logged_out.sign

        async with self.shared.turn(number) as row:
            task.on_turn()
            try:
                if row.refusal:
                    raise Refused(row.refusal)
                if sign is None or await self._needs_login(task, sign):
                    await self._log_in(task.observer, is_first=sign is None)
                    try:
                        result = await self._attempt(task)
                    except LoggedOut as logged_out:
                        await self._judge_new_login(task, sign := logged_out.sign)
                    else:
                        self.shared.failures = 0
                        return result
            except Refused as refused:
                if not row.refusal:
                    log.warning("%s", refused, extra=self._sender.crawl.log_fields())
                await self.shared.refuse(str(refused))
                raise

        if sign is Sign.INVITATION:
            self.shared.invitations.note_false_alarm()
        try:  # the login holds, so the sign is this page's own
            return await self._attempt(task, expected=sign)
        except LoggedOut:
            raise Postponed from None

    async def lifts_nofollow(self) -> bool:
        """For a seed that is marked nofollow, which from now on no page of the crawl counts as.

        Such a site marks all of its pages, for search engines that get in by mistake.
        """
        crawl = self._sender.crawl
        if not self._expects_login or crawl.options.obey_rel_nofollow:
            return False
        await crawls.change_options(self._database, crawl.id, lambda _: {"ignore_nofollow": True})
        return True

    def _is_first_use(self) -> bool:
        """Of the credentials that `start` or `resume` gave. One page tries them, alone."""
        row = self.shared.row
        return row.made is None and (row.number > 0 or self._expects_login)

    @property
    def _expects_login(self) -> bool:
        return self._sender.crawl.scope.credentials.expects_login

    def _watch(self, expected: Sign | None = None) -> Watch:
        made, invitations = self.shared.row.made or {}, self.shared.invitations
        return Watch(self._sender.crawl, made, self._reader, invitations, expected)

    async def _attempt(self, task: Task[T], expected: Sign | None = None) -> T:
        watch = self._watch(expected)
        result = await task.attempt(watch)
        self._probe.note_good(watch.good_urls)
        await self.shared.save_clean_page()
        return result

    async def _verdict(self, task: Task[T], sign: Sign) -> Verdict:
        try:
            verdict = await self._probe.judge(sign, task.observer.origin, self._watch())
        except TransientFailure as failure:
            raise Postponed(task.observer.hold(failure, escalate=True)) from None
        if verdict is not Verdict.UNKNOWN:
            return verdict
        is_telling = not sign.is_weak and (self._expects_login or await self._is_only_seed(task))
        return Verdict.UNKNOWN if is_telling else Verdict.HOLDS

    async def _is_only_seed(self, task: Task[T]) -> bool:
        return task.is_seed and await seeds.count(self._database, self._sender.crawl.id) == 1

    async def _needs_login(self, task: Task[T], sign: Sign) -> bool:
        """Raises Refused if it does, and the crawl has no way to log in."""
        if (verdict := await self._verdict(task, sign)) is Verdict.HOLDS:
            return False
        if self._sender.crawl.scope.credentials.can_log_in:
            return True
        if verdict is Verdict.ENDED:
            raise Refused(
                f"The login has ended: {_met(task, sign)}, as do pages that opened before."
            )
        raise await self._not_logged_in(task, sign)

    async def _judge_new_login(self, task: Task[T], sign: Sign) -> None:
        """The page has met the login again at once. Returns only if that is its own answer."""
        if (verdict := await self._verdict(task, sign)) is Verdict.HOLDS:
            return
        self.shared.failures += 1
        may_be_closed = (
            verdict is Verdict.UNKNOWN
            and self._sender.crawl.scope.credentials.can_log_in
            and not await self._is_only_seed(task)
        )
        if may_be_closed and self.shared.failures < MAX_FAILURES:
            detail = "It leads to the login page, even straight after logging in."
            raise AttemptsExhausted(Reason.LOGIN_REQUIRED, detail)
        raise await self._not_logged_in(task, sign)

    async def _not_logged_in(self, task: Task[T], sign: Sign) -> Refused:
        flag = self._sender.crawl.scope.credentials.flag.split()[0]
        doubt = "" if task.is_seed else " If it is just closed to this account, --exclude it."
        return Refused(f"The crawl is not logged in: {_met(task, sign)}. Check {flag}.{doubt}")

    async def _log_in(self, observer: OriginObserver, *, is_first: bool) -> None:
        crawl = self._sender.crawl
        client = LoginClient(self._sender, observer.origin, await self._given_cookies())
        made = MadeLogin()
        # Cookies that were given are tried first: with them, the login page may have no form.
        if crawl.scope.credentials.can_log_in and not (is_first and crawl.options.cookies):
            try:
                made = await self._get_in(client)
            except TransientFailure as failure:
                self.shared.failures += client.has_posted
                if self.shared.failures >= MAX_FAILURES:
                    raise Refused(f"The login kept failing. {failure.detail}") from None
                failure.detail = f"The login failed. {failure.detail}"
                raise Postponed(observer.hold(failure, escalate=True)) from None
            except VisitError as failure:
                raise Refused(f"The login failed. {failure.detail}") from None
            log.info("Logged in.", extra=crawl.log_fields())
        await self.shared.replace(made, client.cookies)

    async def _get_in(self, client: LoginClient) -> MadeLogin:
        if not client.crawl.scope.credentials.spider_logs_in:
            return await submit_form(client, self._reader)
        first_seed = await seeds.first(self._database, client.crawl.id)
        return await run_login(client, f"{origin_of(first_seed)}/")

    async def _given_cookies(self) -> list[Cookie]:
        """Those of --cookies. A recrawl takes them as the site has since renewed them."""
        crawl = self._sender.crawl
        given = list(map(Cookie._make, json.loads(crawl.options.cookies or "[]")))
        if not (given and crawl.previous_id) or self.shared.row.number:
            return given
        earlier = await crawls.by_id(self._database, crawl.previous_id)
        if earlier is None or earlier.options.cookies != crawl.options.cookies:
            return given
        rows = await cookies.load(self._database, earlier.id, [*{c.domain for c in given}])
        return [*given, *map(Cookie._make, rows)]


def _met(task: Task[T], sign: Sign) -> str:
    what = {
        Sign.UNAUTHORIZED: "answers 401",
        Sign.FORBIDDEN: "answers 403",
        Sign.INVITATION: "asks to log in",
    }
    return f"{shown(task.url)} {what.get(sign, 'leads to the login page')}"
