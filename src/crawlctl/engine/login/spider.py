"""A spider's `login(client)`. It runs in a child process, and the worker sends its requests."""

import re
from functools import partial
from urllib.parse import quote, quote_plus

from crawlctl.engine.login.client import LoginClient, Refused
from crawlctl.reading.pool.child import Child
from crawlctl.reading.pool.jobs import Limits, PageUnreadable
from crawlctl.reading.spiders import failures, jobs, login
from crawlctl.reading.spiders.messages import Failure
from crawlctl.rules import values
from crawlctl.rules.access.credentials import login_fields
from crawlctl.rules.header_text import readable
from crawlctl.rules.options import MASK
from crawlctl.rules.urls import resolve, without_fragment
from crawlctl.store.queries.logins import MadeLogin
from crawlctl.web.http.cookies import Cookie

_LIMITS = Limits(jobs.SECONDS, jobs.MEMORY, result=10_000_000)  # from one request to the next
# These describe the bytes on the wire, which are the worker's business.
_FRAMING = (
    "host", "connection", "content-length", "transfer-encoding", "accept-encoding",
    "content-encoding",
)  # fmt: skip
_QUERY = re.compile(r"(https?://[^\s?]*+)\?[^\s'\"]*+")
_MIN_SECRET = 4  # characters


async def run_login(client: LoginClient, base_url: str) -> MadeLogin:
    """Raises Refused, Postponed or a VisitError."""
    crawl, options = client.crawl, client.crawl.options
    assert crawl.spider
    cookies = list(map(_for_child, client.cookies))
    setup = login.Setup(base_url, options.user_agent, cookies, login_fields(options))
    child = Child(crawl.spider)
    try:
        step = await child.run(partial(login.begin, crawl.spider, setup), _LIMITS)
        while isinstance(step, login.Asked):
            step = await child.run(partial(login.go_on, await _send(client, step)), _LIMITS)
    except PageUnreadable as error:
        step = failures.lost(error, crawl.spider.name)
    finally:
        child.end()
    if isinstance(step, Failure):
        raise Refused(f"The spider's login failed. {_masked(step.detail, client)}")
    for cookie in step.cookies:
        _set_cookie(client, cookie, base_url)
    made = MadeLogin(headers=_kept_headers(step.headers))
    return made | MadeLogin(form_url=options.login) if options.login else made


async def _send(client: LoginClient, asked: login.Asked) -> login.Answered:
    if (url := resolve(asked.url)) is None:
        raise Refused("The spider's login asked for a URL that is not http(s).")
    headers = [header for header in asked.headers if header[0] not in _FRAMING]
    body = None if asked.method in ("GET", "HEAD") and not asked.body else asked.body
    response = await client.send(asked.method, without_fragment(url), headers, body)
    headers = [(name, readable(value)) for name, value in response.headers if name not in _FRAMING]
    return login.Answered(response.status, headers, response.body)


def _for_child(cookie: Cookie) -> login.ClientCookie:
    domain = cookie.domain if cookie.host_only else f".{cookie.domain}"
    return login.ClientCookie(cookie.name, cookie.value, domain, cookie.path)


def _set_cookie(client: LoginClient, cookie: login.ClientCookie, base_url: str) -> None:
    """As if its host had set it, so that the jar's rules hold."""
    name, value, domain, path = cookie
    url = resolve(f"https://{domain.removeprefix('.')}/") if domain else base_url
    text = f"{name}={value}; Path={path}" + (f"; Domain={domain}" if domain else "")
    client.receive(url or base_url, [("set-cookie", text)])


def _kept_headers(headers: login.Headers) -> list[str]:
    kept = [f"{n}: {value}" for n, value in headers if n not in (*_FRAMING, "user-agent")]
    try:
        return list(map(values.HEADER.parse, kept))
    except ValueError:
        raise Refused("The spider's login left a header that cannot be sent.") from None


def _masked(text: str, client: LoginClient) -> str:
    """An error may quote a URL with a token, a field or a cookie."""
    text = _QUERY.sub(rf"\1?{MASK}", text)
    secrets = {*login_fields(client.crawl.options).values(), *(c.value for c in client.cookies)}
    for value in sorted(secrets, key=len, reverse=True):
        for spelling in (value, quote(value), quote(value, ""), quote_plus(value), repr(value)):
            # A short one, such as the 1 of `remember=1`, only where it is a whole word in quotes.
            if len(value) >= _MIN_SECRET or spelling == repr(value):
                text = text.replace(spelling, MASK)
    return text
