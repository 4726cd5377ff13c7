"""The credentials that `start` and `resume` are given, and waiting to see that they work."""

import asyncio
import json
import time
from collections.abc import Iterable, Iterator
from typing import Any

from crawlctl.rules.access.credentials import Credentials, is_cookie_header, merged_auth, split_auth
from crawlctl.rules.access.given_state import GivenState, is_stored
from crawlctl.rules.errors import UsageError
from crawlctl.rules.options import CrawlOptions, flag_of
from crawlctl.rules.requests import Spider
from crawlctl.rules.states import State
from crawlctl.rules.urls import host_of, origin_of
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls, logins, progress, runs
from crawlctl.store.queue import workers
from crawlctl.store.records import CrawlRow

NAMES = frozenset({"login", "login_field", "cookies", "auth", "header"})  # which `resume` takes
FIRST_LOGIN_SECONDS = 60  # after which a crawl's start no longer waits for it
MAX_STORAGE_CHARACTERS = 5_000_000


class SeedPasswords:
    """Takes the user names and passwords out of seeds, which show in every export."""

    def __init__(self) -> None:
        self.found: tuple[str, ...] = ()  # as values of --auth

    def strip(self, urls: Iterable[str]) -> Iterator[str]:
        for url in urls:
            bare, auth = split_auth(url)
            if auth and auth not in self.found:
                self.found = merged_auth(self.found, [auth])
            yield bare

    def added_to(self, options: CrawlOptions) -> dict[str, Any]:
        return {"auth": merged_auth(options.auth, self.found)}


def check_login(options: CrawlOptions, spider: Spider | None) -> None:
    if Credentials(options, spider).spider_logs_in:
        return
    if options.login and not options.login_field:
        raise UsageError("--login needs the form's fields; add --login-field NAME=VALUE for each.")
    if options.login_field and not options.login:
        raise UsageError("--login-field needs --login URL, or a spider with a login(client).")


def check_they_stay_home(
    earlier: CrawlRow, named: Iterable[str], changes: dict[str, Any], fix: str
) -> None:
    """These go to the seeds' origins, so new seeds must not inherit them unasked."""
    options = earlier.options
    strangers = {origin_of(split_auth(url)[0]) for url in named} - set(earlier.named_origins)
    inherited = {
        "header": options.header,
        "auth": not all(entry.startswith(("http://", "https://")) for entry in options.auth),
        "client_cert": options.client_cert,
        "login_field": options.login_field and options.spider,
    }
    for name, is_set in inherited.items():
        if is_set and strangers and name not in changes:
            flag = flag_of(name)
            raise UsageError(
                f"{earlier.name}'s {flag} was not meant for {min(strangers)}; {fix.format(flag)}."
            )


def has_cookie_file(options: CrawlOptions) -> bool:
    """One that is still to be read."""
    return bool(options.cookies and not is_stored(options.cookies))


def with_cookies(options: CrawlOptions, seeds: Iterable[str]) -> CrawlOptions:
    """Only those of the crawl's sites: a browser's file has the user's every other login too."""
    from crawlctl.client.files.cookies import check_room, read_cookies
    from crawlctl.web.http.cookies import cookie_domains

    assert options.cookies
    others = [f"http://{site}/" for site in options.allow_host + options.header_host]
    urls = [*seeds, *others, *filter(None, [options.login])]
    sites = {cookie_domains(host)[-1] for host in set(map(host_of, urls))}

    def is_ours(host: str) -> bool:
        return options.any_host or cookie_domains(host)[-1] in sites

    file = read_cookies(options.cookies)
    cookies = [cookie for cookie in file.cookies if is_ours(cookie.domain)]
    storage = [each for each in file.storage if is_ours(host_of(each["origin"]))]
    if storage and not (cookies or options.render):
        raise UsageError(
            "The storage state has no cookies for the seeds, only storage that their scripts read; "
            "add --render always."
        )
    if len(json.dumps(storage)) > MAX_STORAGE_CHARACTERS:
        raise UsageError(
            f"The storage state has over {MAX_STORAGE_CHARACTERS:,} characters in its origins; "
            "remove what the login does not need."
        )
    if not (cookies or storage):
        raise UsageError(
            f"The cookie file has none for {min(sites, default='the seeds')}; "
            "log in there, and export the cookies again."
        )
    check_room(cookies)
    state = GivenState(cookies, storage)
    return options.replace(cookies=state.stored(is_rendered=bool(options.render)))


def renewed(old: CrawlOptions, new: CrawlOptions, changes: Iterable[str]) -> CrawlOptions:
    """A header, field or password replaces its namesake, and the others stay."""
    headers = _by_name(old.header, new.header, separator=":")
    cookies = new.cookies
    # The two ways to give cookies replace each other, or the dead session would be sent too.
    if "header" in changes and any(map(is_cookie_header, new.header)):
        cookies = cookies if "cookies" in changes else None
    elif "cookies" in changes and cookies:
        headers.pop("cookie", None)
    return new.replace(
        header=tuple(headers.values()),
        login_field=fields_after(old, new, changes),
        auth=merged_auth(old.auth, new.auth if "auth" in changes else ()),
        cookies=cookies,
    )


def fields_after(old: CrawlOptions, new: CrawlOptions, changes: Iterable[str]) -> tuple[str, ...]:
    """A new password goes with the old user name, but neither goes to another origin's form."""
    has_moved = old.login and new.login and origin_of(old.login) != origin_of(new.login)
    given = new.login_field if "login_field" in changes else ()
    return tuple(_by_name(() if has_moved else old.login_field, given, separator="=").values())


def drops_session(old: CrawlOptions, new: CrawlOptions) -> bool:
    """Whether `resume` begins anew with the credentials."""
    changed = {name for name in NAMES if getattr(old, name) != getattr(new, name)}
    # The site may have renewed a file's cookies, and the crawl could not get those again.
    return bool(changed - {"header", "auth"} if new.cookies else changed)


async def pass_to_schedule(database: Database, crawl_id: int, options: CrawlOptions) -> None:
    """Credentials that a scheduled run is given serve the runs after it too."""
    if pattern_id := await runs.repeated_by(database, crawl_id):
        given = {name: getattr(options, name) for name in NAMES}
        await crawls.change_options(database, pattern_id, lambda _: given)


def _by_name(*lists: Iterable[str], separator: str) -> dict[str, str]:
    return {line.partition(separator)[0].lower(): line for lines in lists for line in lines}


async def first_refusal(database: Database, crawl: CrawlRow) -> str | None:
    """Wait for the crawl's first page, or until something else than the login keeps it back."""
    deadline = time.monotonic() + FIRST_LOGIN_SECONDS
    while time.monotonic() < deadline:
        now = await crawls.by_id(database, crawl.id)
        login = await logins.read(database, crawl.id)
        if now is None or now.state is not State.RUNNING:
            return login.refusal if now and now.state is State.FAILED else None
        if (
            (login.made is not None and not login.holder and not login.refusal)
            or await progress.held_origins(database, crawl.id)
            or not await workers.count_visiting(database, crawl.options)
        ):
            break
        await asyncio.sleep(0.05)
    return None
