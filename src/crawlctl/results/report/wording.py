"""Codes and crawled text, as a site's owner is to read them."""

import re
from http import HTTPStatus
from urllib.parse import unquote

from crawlctl.results.report.findings import Findings
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.rules.states import State, StopReason
from crawlctl.rules.units import plural
from crawlctl.store.queries.links import Hop

MAX_SHOWN = 200

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_PROBLEMS: dict[str | None, str] = {
    Reason.REDIRECT_LOOP: "Redirect loop",
    Reason.REDIRECT_LIMIT: "Too many redirects",
    Reason.BOT_CHALLENGE: "Bot check",
    Reason.LOGIN_REQUIRED: "Login page",
    Reason.ROBOTS: "Denied by robots.txt",
    Reason.DNS: "Unknown host",
    Reason.CONNECTION: "No connection",
    Reason.TLS: "TLS failure",
    Reason.PROXY: "Proxy failure",
    Reason.ORIGIN_GIVEN_UP: "Server unavailable",
    Reason.SOFT_404: "Soft 404",
}
_TOLD_BY_STATUS = (
    Reason.MISSING,
    Reason.CLIENT_ERROR,
    Reason.RATE_LIMITED,
    Reason.SERVER_ERROR,
    Reason.ODD_STATUS,
)
_STOPS: dict[str | None, str] = {
    StopReason.MAX_PAGES: "reached its limit of pages",
    StopReason.MAX_TIME: "reached its time limit",
    StopReason.MAX_BYTES: "reached its limit of bytes",
}
_STATES: dict[str, str] = {
    State.RUNNING: "is still running",
    State.PAUSED: "is paused",
    State.CANCELLED: "was cancelled",
}
# Control characters, and those that reorder text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ESCAPED_LETTERS = re.compile("(?:%[89A-Fa-f][0-9A-Fa-f])+")


def problem(hop: Hop) -> str:
    return f"{_problem(hop)}, to a POST" if hop.is_post else _problem(hop)


def _problem(hop: Hop) -> str:
    if hop.reason in _TOLD_BY_STATUS:
        return f"{hop.status} {_PHRASES.get(hop.status or 0, '')}".rstrip()
    return _PROBLEMS.get(hop.reason) or label(hop.reason or hop.outcome)


def explanation(hop: Hop) -> str | None:
    """What `problem` leaves unsaid."""
    return None if hop.reason in _TOLD_BY_STATUS else hop.detail


def label(code: str) -> str:
    return re.sub(r"\b(Http|Url)\b", lambda w: w[0].upper(), code.replace("_", " ").capitalize())


def caveat(findings: Findings) -> str | None:
    """Why the findings do not cover the whole site, if they do not."""
    if not (pending := findings.counts[Outcome.PENDING]):
        return None
    why = _STOPS.get(findings.stop_reason) or _STATES.get(findings.state, findings.state)
    return f"The crawl {why}, with {plural(pending, 'URL')} not yet visited. There may be more."


def shown(text: str) -> str:
    text = _UNSAFE.sub("\ufffd", text)
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}…"


def without_folder(text: str, findings: Findings) -> str:
    """A folder's port differs at each run, and is closed afterwards. Its paths stay true."""
    origin = findings.folder_origin
    return text.replace(f"{origin}/", "/") if origin else text


def shown_url(url: str, home: str) -> str:
    """Without the site's own origin, and with letters beyond ASCII as letters."""
    if url.startswith(f"{home}/") and not url.startswith(f"{home}//"):
        url = url.removeprefix(home)
    return shown(_ESCAPED_LETTERS.sub(_as_letters, url))


def _as_letters(escaped: re.Match[str]) -> str:
    letters = unquote(escaped[0])
    return letters if letters.isprintable() and "\ufffd" not in letters else escaped[0]
