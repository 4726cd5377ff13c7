"""--login: fetch a page, fill in its form, submit it, and see whether it was refused."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode

import httpx

from crawlctl.engine.headers import Headers, is_downgrade
from crawlctl.engine.login.client import NOT_DOWN_TO_HTTP, LoginClient, Refused, shown
from crawlctl.engine.login.watch import Watch
from crawlctl.reading.body import Body
from crawlctl.reading.challenge import challenge_vendor
from crawlctl.reading.encoding import codec_for
from crawlctl.reading.forms import Form
from crawlctl.reading.html import one_line
from crawlctl.reading.login_pages import offers_to_log_out, tells_of_refusal
from crawlctl.reading.reader import Reader
from crawlctl.rules.access.credentials import login_fields, logout_selectors
from crawlctl.rules.admission import MAX_REDIRECTS
from crawlctl.rules.scope import site_of
from crawlctl.rules.statuses import REDIRECT_STATUSES
from crawlctl.rules.urls import origin_of, resolve, without_fragment
from crawlctl.store.queries.logins import MadeLogin
from crawlctl.web.http.client import Response

MAX_NAMES_SHOWN = 300  # characters

_RELAYED = ["SAMLResponse", "wresult", "id_token"]  # of SAML, WS-Federation and OpenID Connect
_OTHER_WAYS = "log in with a spider's login(client), or give --cookies from a browser"


class _Page(NamedTuple):
    url: str
    response: Response
    was_posted_to: bool  # or else a redirect led here


async def submit_form(client: LoginClient, reader: Reader) -> MadeLogin:
    """Raises Refused, Postponed or a VisitError."""
    options = client.crawl.options
    assert options.login
    fields = login_fields(options)
    page = await _open(client, without_fragment(options.login))
    form = await _form_of(page, fields, client, reader)
    cookies_before = _values(client)
    landing = await _relayed(client, reader, await _submit(client, page, form, fields))

    made = MadeLogin(form_url=page.url, form_selector=_selector(form, fields), landing=landing.url)
    has_new_cookie = not _values(client) <= cookies_before
    if refusal := await _refusal(client, reader, made, landing, has_new_cookie):
        fix = "Check the user name and password."
        if offers_to_log_out(landing.response.body) and not options.logged_out_when:
            fix += " If members see the form too, add --logged-out-when css:SELECTOR."
        if any(is_downgrade(client.crawl, f"{seed}/") for seed in client.crawl.scope.named_origins):
            fix += f" {NOT_DOWN_TO_HTTP}"
        raise Refused(f"The login at {shown(page.url)} was refused: {refusal}. {fix}")
    return made


async def _refusal(
    client: LoginClient, reader: Reader, made: MadeLogin, landing: _Page, has_new_cookie: bool
) -> str | None:
    url, response, was_posted_to = landing
    watch, selectors = Watch(client.crawl, made, reader), logout_selectors(client.crawl.options)
    if selectors:
        is_back = await watch.has_match(selectors, url, response)
    else:
        is_back = await watch.has_form(url, response)
    if is_back:
        return "its form came back"
    if response.status >= 400 and was_posted_to:
        return f"it answered {response.status}"
    if not client.cookies:
        return "it set no cookie"
    # No new cookie proves little: many a site keeps the session that its form's page began.
    is_in_doubt = not (selectors or has_new_cookie)
    if is_in_doubt and tells_of_refusal(url, response.body, made["form_url"]):
        return "it asks to log in again"
    return None


async def _submit(client: LoginClient, page: _Page, form: Form, fields: Mapping[str, str]) -> _Page:
    assert form.action
    content_type, body = _encoded(form, fields)
    headers = [("Content-Type", content_type), ("Origin", origin_of(page.url))]
    # Django refuses a form over https without it. Browsers give another origin no more than this.
    is_same_origin = origin_of(form.action) == origin_of(page.url)
    headers.append(("Referer", page.url if is_same_origin else f"{origin_of(page.url)}/"))
    return await _open(client, form.action, headers, body)


async def _relayed(client: LoginClient, reader: Reader, page: _Page) -> _Page:
    """Single sign-on hands its answer to the site in a form that a script sends at once."""
    if not any(name.encode() in page.response.body for name in _RELAYED):
        return page
    form = await _find_form(client, reader, page, _RELAYED)
    if form and form.action and form.method == "POST" and not form.typed_names:
        return await _submit(client, page, form, {})
    return page


def _values(client: LoginClient) -> set[tuple[str, str]]:
    return {(cookie.name, cookie.value) for cookie in client.cookies}


async def _open(
    client: LoginClient, url: str, headers: Headers = (), body: bytes | None = None
) -> _Page:
    """Follow redirects. As in browsers, only 307 and 308 have a POST sent again."""
    for _ in range(MAX_REDIRECTS + 1):
        if body is not None:
            _check_recipient(client, url)
        response = await client.send("GET" if body is None else "POST", url, headers, body)
        is_redirect = response.status in REDIRECT_STATUSES and response.location
        if not (target := is_redirect and resolve(response.location or "", url)):
            return _Page(url, response, body is not None)
        if response.status not in (307, 308):
            headers, body = (), None
        url = without_fragment(target)
    raise Refused(f"The login redirects on past {shown(url)}, over {MAX_REDIRECTS} times in a row.")


def _check_recipient(client: LoginClient, url: str) -> None:
    login, site = client.crawl.options.login, site_of(url)
    is_at_login = login and origin_of(url) in (origin_of(login), f"https://{site_of(login)}")
    if not (is_at_login or client.crawl.scope.gets_headers(url)):
        raise Refused(
            f"The login form would send its fields to {origin_of(url)}, which the crawl does not "
            f"name. If you trust it, start with --header-host {site}."
            if url.startswith("https:") or (login and login.startswith("http:"))
            else f"The login would go from https down to {shown(url)}, in the clear."
        )


async def _find_form(
    client: LoginClient, reader: Reader, page: _Page, names: list[str]
) -> Form | None:
    body = Body(page.url, page.response.headers, page.response.body, False, client.crawl.options)
    return await reader.login_form(body, names, turn=client.crawl.id)


async def _form_of(
    page: _Page, fields: Mapping[str, str], client: LoginClient, reader: Reader
) -> Form:
    """Only if it fits: a form that lacks a field would cost one of the account's tries."""
    url, response, _ = page
    where = f"The login page {shown(url)}"
    if vendor := challenge_vendor(response.status, response.headers, response.body):
        raise Refused(f"{where} is behind a bot check by {vendor}; give --cookies from a browser.")
    form = await _find_form(client, reader, page, list(fields))
    if form is None and response.status >= 400:
        fix = "give --auth" if response.status == 401 else "check --login"
        raise Refused(f"{where} answered {response.status}; {fix}.")
    if form is None:
        raise Refused(f"{where} has no login form. If a script draws it, {_OTHER_WAYS}.")
    # A name that is not the form's goes unsaid, since it may be half of a password.
    names = one_line(", ".join(form.typed_names), MAX_NAMES_SHOWN)
    if not fields.keys() <= set(form.names):
        raise Refused(f"{where} lacks a field that --login-field names; its form has: {names}.")
    if form.passwords and fields.keys().isdisjoint(form.passwords):
        raise Refused(f"{where} asks for a password; give --login-field once for each of: {names}.")
    if form.method != "POST" or not form.action:
        raise Refused(f"{where} leaves sending its form to a script; {_OTHER_WAYS}.")
    return form


def _encoded(form: Form, fields: Mapping[str, str]) -> tuple[str, bytes]:
    """The content type and the body."""

    def encode(text: str) -> bytes:
        return codec_for(form.encoding).encode(text, "xmlcharrefreplace")[0]

    pairs = form.filled(fields)
    if not form.is_multipart:
        query = urlencode([(encode(name), encode(value)) for name, value in pairs])
        return "application/x-www-form-urlencoded", query.encode()
    request = httpx.Request("POST", "/", files=[(n, (None, encode(value))) for n, value in pairs])
    return request.headers["content-type"], request.read()


def _selector(form: Form, fields: Mapping[str, str]) -> str:
    """A page to change one's password may have one of these fields, but seldom all."""

    def named(name: str) -> str:
        return '[name="{}"]'.format("".join(c if c.isalnum() else f"\\{ord(c):x} " for c in name))

    typed = [name for name in form.typed_names if name in fields]
    return "html" + "".join(f":has({named(name)})" for name in typed) if typed else ""
