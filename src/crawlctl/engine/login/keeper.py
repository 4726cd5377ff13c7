"""Keeping a crawl logged in: before its first page, and whenever a page meets the login."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Generic, NamedTuple, TypeVar

from crawlctl.engine.headers import is_downgrade
from crawlctl.engine.login.client import NOT_DOWN_TO_HTTP, LoginClient, Refused, shown
from crawlctl.engine.login.form import submit_form
from crawlctl.engine.login.probe import LoginProbe, Verdict
from crawlctl.engine.login.shared import SharedLogin, Turn
from crawlctl.engine.login.signs import LoggedOut, Sign
from crawlctl.engine.login.spider import run_login
from crawlctl.engine.login.watch import Watch
from crawlctl.engine.politeness.limiter import Postponed
from crawlctl.engine.politeness.origin import OriginObserver
from crawlctl.engine.sender import Sender
from crawlctl.reading.reader import Reader
from crawlctl.rules.access.credentials import Credentials
from crawlctl.rules.access.given_state import given_state
from crawlctl.rules.errors import AttemptsExhausted, TransientFailure, VisitError
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.urls import origin_of
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls, seeds
from crawlctl.store.queries.logins import MadeLogin
from crawlctl.store.queue import cookies
from crawlctl.web.http.cookies import Cookie

# At either count of a `Turn`, the crawl pauses.
MAX_FAILURES = 3
MAX_SHUT_OUT = 3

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
        self._probe = LoginProbe(database, sender, shared.weak_signs)

    async def run(self, task: Task[T]) -> T:
        """Raises what the attempt does, Postponed, or Refused once the crawl has been stopped."""
        await self.shared.wait_until_ready()
        number = self.shared.row.number
        if self._is_first_use():
            async with self._turn(task, number) as turn:
                result = await self._log_in_and_attempt(task, turn)
        elif isinstance(result := await self._attempt(task), Sign):
            async with self._turn(task, number) as turn:
                if await self._needs_login(task, result, turn):
                    result = await self._log_in_and_attempt(task, turn)

        if isinstance(result, Sign):  # the login holds, so the sign is this page's own
            self.shared.weak_signs.note_false_alarm(result)
            result = await self._attempt(task, expected=result)
        if isinstance(result, Sign):
            raise Postponed
        return result

    async def lifts_nofollow(self) -> bool:
        """For a seed that is marked nofollow, which from now on no page of the crawl counts as.

        Such a site marks all of its pages, for search engines that get in by mistake.
        """
        crawl = self._sender.crawl
        if not self._credentials.expects_login or crawl.options.obey_rel_nofollow:
            return False
        await crawls.change_options(self._database, crawl.id, lambda _: {"ignore_nofollow": True})
        return True

    def _is_first_use(self) -> bool:
        """Of the credentials that `start` or `resume` gave. One page tries them, alone."""
        row = self.shared.row
        return row.made is None and (row.number > 0 or self._credentials.expects_login)

    @property
    def _credentials(self) -> Credentials:
        return self._sender.crawl.scope.credentials

    @asynccontextmanager
    async def _turn(self, task: Task[T], number: int) -> AsyncIterator[Turn]:
        """The other visits wait. A refusal within it stops the crawl."""
        async with self.shared.turn(number) as turn:
            task.on_turn()
            try:
                if turn.refusal:
                    raise Refused(turn.refusal)
                yield turn
            except Refused as refused:
                if not turn.refusal:
                    log.warning("%s", refused, extra=self._sender.crawl.log_fields())
                await self.shared.refuse(str(refused))
                raise

    def _watch(self, expected: Sign | None = None) -> Watch:
        made, weak_signs = self.shared.row.made or {}, self.shared.weak_signs
        return Watch(self._sender.crawl, made, self._reader, weak_signs, expected)

    async def _attempt(self, task: Task[T], expected: Sign | None = None) -> T | Sign:
        watch = self._watch(expected)
        try:
            result = await task.attempt(watch)
        except LoggedOut as logged_out:
            return logged_out.sign
        self._probe.note_good(watch.good_urls)
        await self.shared.save_clean_page()
        return result

    async def _needs_login(self, task: Task[T], sign: Sign, turn: Turn) -> bool:
        """Raises if it does, and the crawl cannot log in or that would not help."""
        verdict = await self._verdict(task, sign, turn)
        if verdict is Verdict.HOLDS:
            return False
        if verdict is Verdict.UNKNOWN and self._is_other_login(task, sign):
            detail = "It asks for a login of its own, which the crawl's credentials do not open."
            raise AttemptsExhausted(Reason.LOGIN_REQUIRED, detail)
        # The last login opened nothing, so its password may be a wrong one.
        is_futile = verdict is Verdict.UNKNOWN and turn.shut_out
        if self._credentials.can_log_in and not is_futile:
            return True
        if verdict is Verdict.ENDED:
            raise Refused(
                f"The login has ended: {shown(task.url)} {sign.words}, "
                "as do pages that opened before."
            )
        raise await self._shut_out(task, sign, turn)

    def _is_other_login(self, task: Task[T], sign: Sign) -> bool:
        """A site that is in scope beside the seeds' says nothing about the login to those."""
        return sign is not Sign.LOGIN_PAGE and not self._sender.crawl.scope.is_seed_site(task.url)

    async def _log_in_and_attempt(self, task: Task[T], turn: Turn) -> T | Sign:
        """A sign is returned only if it is the page's own."""
        await self._log_in(task.observer, turn)
        if not isinstance(result := await self._attempt(task), Sign):
            turn.shut_out = 0
        elif (verdict := await self._verdict(task, result, turn)) is Verdict.ENDED:
            raise self._not_logged_in(task, result)
        elif verdict is Verdict.UNKNOWN:
            raise await self._shut_out(task, result, turn)
        return result

    async def _verdict(self, task: Task[T], sign: Sign, turn: Turn) -> Verdict:
        try:
            verdict = await self._probe.judge(sign, task.observer.origin, self._watch())
        except TransientFailure as failure:
            raise Postponed(task.observer.hold(failure, escalate=True)) from None
        if verdict is Verdict.HOLDS:
            turn.shut_out = 0
        if verdict is not Verdict.UNKNOWN:
            return verdict
        is_telling = self._credentials.expects_login and not sign.is_weak
        return Verdict.UNKNOWN if is_telling or await self._is_only_way_in(task) else Verdict.HOLDS

    async def _is_only_way_in(self, task: Task[T]) -> bool:
        return (
            task.is_seed
            and self.shared.weak_signs.clean_page is None
            and await seeds.count(self._database, self._sender.crawl.id) == 1
        )

    async def _shut_out(self, task: Task[T], sign: Sign, turn: Turn) -> Exception:
        """Nothing tells whether the login fails, or the page is just closed to the account."""
        turn.shut_out += 1
        may_go_on = self._credentials.can_log_in and turn.shut_out < MAX_SHUT_OUT
        if may_go_on and not await self._is_only_way_in(task):
            detail = "It leads to the login page, and logging in again did not help."
            return AttemptsExhausted(Reason.LOGIN_REQUIRED, detail)
        return self._not_logged_in(task, sign)

    def _not_logged_in(self, task: Task[T], sign: Sign) -> Refused:
        fix = f"Check {self._credentials.flag.split()[0]}."
        if is_downgrade(self._sender.crawl, task.url):
            fix = NOT_DOWN_TO_HTTP
        elif not task.is_seed:
            fix += " If that page logs out, or is closed to this account, --exclude it."
        elif sign is Sign.LOGIN_LIKE:
            fix += " If members see that too, add --logged-out-when never."
        return Refused(f"The crawl is not logged in: {shown(task.url)} {sign.words}. {fix}")

    async def _log_in(self, observer: OriginObserver, turn: Turn) -> None:
        crawl = self._sender.crawl
        client = LoginClient(self._sender, observer.origin, await self._given_cookies())
        made = MadeLogin()
        # Cookies that were given are tried first: with them, the login page may have no form.
        if self._credentials.can_log_in and not (self._is_first_use() and crawl.options.cookies):
            try:
                made = await self._get_in(client)
            except TransientFailure as failure:
                turn.failures += client.has_posted
                if turn.failures >= MAX_FAILURES:
                    raise Refused(f"The login kept failing. {failure.detail}") from None
                failure.detail = f"The login failed. {failure.detail}"
                raise Postponed(observer.hold(failure, escalate=True)) from None
            except VisitError as failure:
                raise Refused(f"The login failed. {failure.detail}") from None
            log.info("Logged in.", extra=crawl.log_fields())
        turn.failures = 0
        await self.shared.replace(made, client.cookies)

    async def _get_in(self, client: LoginClient) -> MadeLogin:
        if not client.crawl.scope.credentials.spider_logs_in:
            return await submit_form(client, self._reader)
        first_seed = await seeds.first(self._database, client.crawl.id)
        return await run_login(client, f"{origin_of(first_seed)}/")

    async def _given_cookies(self) -> list[Cookie]:
        """Those of --cookies. A recrawl takes them as the site has since renewed them."""
        crawl = self._sender.crawl
        given = [Cookie(*fields) for fields in given_state(crawl.options.cookies).cookies]
        if not (given and crawl.previous_id) or self.shared.row.number:
            return given
        earlier = await crawls.by_id(self._database, crawl.previous_id)
        if earlier is None or earlier.options.cookies != crawl.options.cookies:
            return given
        rows = await cookies.load(self._database, earlier.id, [*{c.domain for c in given}])
        return [*given, *map(Cookie._make, rows)]
