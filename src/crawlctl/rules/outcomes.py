"""What became of a URL, and why."""

from enum import IntFlag, StrEnum


class Outcome(StrEnum):
    PENDING = "pending"
    FETCHED = "fetched"
    REDIRECTED = "redirected"
    NOT_FOUND = "not_found"
    HTTP_ERROR = "http_error"
    DISALLOWED = "disallowed"
    NETWORK_ERROR = "network_error"
    TIMEOUT = "timeout"
    PARSE_ERROR = "parse_error"
    TOO_LARGE = "too_large"
    SKIPPED = "skipped"


FAILURES = (
    Outcome.NOT_FOUND,
    Outcome.HTTP_ERROR,
    Outcome.NETWORK_ERROR,
    Outcome.TIMEOUT,
    Outcome.PARSE_ERROR,
    Outcome.TOO_LARGE,
)


class Sign(IntFlag):
    """What a fetched page shows of content that the crawl did not get. Stored as a number."""

    SCRIPT_SHELL = 1
    HASH_ROUTES = 2
    LOGIN_FORM = 4
    REFRESH_ELSEWHERE = 8  # to another site
    POST_REFUSED = 16
    ACTIONS_SPENT = 32
    UNFINISHED = 64  # something failed, and the page stayed empty or its list broke off
    UNCLICKED = 128  # a button that loads more

    IN_MARKUP = SCRIPT_SHELL | HASH_ROUTES | LOGIN_FORM | REFRESH_ELSEWHERE
    IN_BROWSER = POST_REFUSED | ACTIONS_SPENT | UNFINISHED | UNCLICKED


class Reason(StrEnum):
    """A documented code, with the outcome that it leads to and its meaning."""

    outcome: Outcome
    meaning: str

    def __new__(cls, code: str, outcome: Outcome = Outcome.SKIPPED, meaning: str = "") -> "Reason":
        member = str.__new__(cls, code)
        member._value_ = code
        member.outcome = outcome
        member.meaning = meaning
        return member

    NOT_MODIFIED = "not_modified", Outcome.FETCHED, "a 304 confirmed the earlier crawl's copy"
    LINK_CHECKED = "link_checked", Outcome.FETCHED, "an off-site link answered; it was not read"
    TRUNCATED = "truncated", Outcome.FETCHED, "it has more links than are followed from one page"
    PARTLY_RENDERED = "partly_rendered", Outcome.FETCHED, "it was rendered without all it asked for"
    UNPARSED = "unparsed", Outcome.FETCHED, "the spider no longer leads to it, so it has no items"
    SOFT_404 = "soft_404", Outcome.FETCHED, "its status is good, but its text says 'not found'"
    SCRIPT_REDIRECT = "script_redirect", Outcome.REDIRECTED, "a script sent the browser elsewhere"

    REDIRECT_LOOP = "redirect_loop", Outcome.HTTP_ERROR, "its redirects form a loop"
    REDIRECT_LIMIT = "redirect_limit", Outcome.HTTP_ERROR, "the limit of 10 redirects in a row"
    BAD_REDIRECT = "bad_redirect", Outcome.HTTP_ERROR, "a redirect with no http(s) Location"
    MISSING = "missing", Outcome.NOT_FOUND, "404 or 410"
    CLIENT_ERROR = "client_error", Outcome.HTTP_ERROR, "a 4xx with no reason of its own"
    RATE_LIMITED = "rate_limited", Outcome.HTTP_ERROR, "429"
    SERVER_ERROR = "server_error", Outcome.HTTP_ERROR, "a 5xx"
    ODD_STATUS = "odd_status", Outcome.HTTP_ERROR, "a status that is no page, redirect or error"
    BOT_CHALLENGE = "bot_challenge", Outcome.HTTP_ERROR, "a bot check came instead of the page"
    LOGIN_REQUIRED = (
        "login_required",
        Outcome.HTTP_ERROR,
        "the login page came in its place, although the crawl had logged in",
    )

    ROBOTS = "robots", Outcome.DISALLOWED, "robots.txt forbids it"
    PRIVATE_ADDRESS = (
        "private_address",
        Outcome.DISALLOWED,
        "its host is at a private address (see --allow-private)",
    )

    DNS = "dns", Outcome.NETWORK_ERROR, "its host name did not resolve"
    CONNECTION = "connection", Outcome.NETWORK_ERROR, "the connection was refused or dropped"
    BAD_CERTIFICATE = "bad_certificate", Outcome.NETWORK_ERROR, "the certificate is not trusted"
    TLS = "tls", Outcome.NETWORK_ERROR, "the TLS handshake failed"
    PROXY = "proxy", Outcome.NETWORK_ERROR, "the proxy failed or refused"
    BAD_RESPONSE = "bad_response", Outcome.NETWORK_ERROR, "the answer was not HTTP"
    INCOMPLETE_BODY = "incomplete_body", Outcome.NETWORK_ERROR, "the body was cut short"
    ORIGIN_GIVEN_UP = (
        "origin_given_up",
        Outcome.NETWORK_ERROR,
        "its origin kept failing; the outcome is that of the origin's last failure",
    )
    TIMEOUT = "timeout", Outcome.TIMEOUT, "no whole answer within --timeout"
    RENDER_TIMEOUT = "render_timeout", Outcome.TIMEOUT, "its scripts ran past --timeout"

    BAD_ENCODING = "bad_encoding", Outcome.PARSE_ERROR, "its Content-Encoding did not decode"
    UNREADABLE = "unreadable", Outcome.PARSE_ERROR, "reading it failed, crashed or hung"
    SPIDER_ERROR = "spider_error", Outcome.PARSE_ERROR, "the spider, or --each, failed on it"
    BROWSER_FAILED = "browser_failed", Outcome.PARSE_ERROR, "the browser crashed or did not start"
    BODY_TOO_LARGE = "body_too_large", Outcome.TOO_LARGE, "its body is over --max-page-size"
    HEADERS_TOO_LARGE = "headers_too_large", Outcome.TOO_LARGE, "its headers are over the limit"

    OUT_OF_SCOPE = "out_of_scope", Outcome.SKIPPED, "on another host (see --allow-host)"
    OUTSIDE_PATH = "outside_path", Outcome.SKIPPED, "outside the seed's folder (--same-path)"
    WWW_TWIN = "www_twin", Outcome.SKIPPED, "the same page as one with, or without, www."
    EXCLUDED = "excluded", Outcome.SKIPPED, "matches an --exclude"
    NOT_INCLUDED = "not_included", Outcome.SKIPPED, "matches no --include"
    MAX_DEPTH = "max_depth", Outcome.SKIPPED, "deeper than --max-depth"
    NOFOLLOW = (
        "nofollow",
        Outcome.SKIPPED,
        "linked only from nofollow pages (--ignore-nofollow), or as nofollow (--obey-rel-nofollow)",
    )
    UNSAFE_LINK = (
        "unsafe_link",
        Outcome.SKIPPED,
        "looks like an action, such as logging out or deleting (see --allow-unsafe-links)",
    )
    NOT_FOLLOWED = "not_followed", Outcome.SKIPPED, "followed only by an earlier spider"
    URL_TOO_LONG = "url_too_long", Outcome.SKIPPED, "longer than --max-url-length"
    NESTED_TOO_DEEP = (
        "nested_too_deep",
        Outcome.SKIPPED,
        "behind too many sitemap indexes or imports",
    )
    TRAP_REPEATS = (
        "trap_repeats",
        Outcome.SKIPPED,
        "a trap: a part of its path or query repeats (see --max-repeats)",
    )
    TRAP_COPIES = (
        "trap_copies",
        Outcome.SKIPPED,
        "a trap: one page answers at ever longer paths (see --max-repeats)",
    )
    TRAP_CALENDAR = (
        "trap_calendar",
        Outcome.SKIPPED,
        "a trap: a calendar page far from today (see --calendar-years)",
    )
    TRAP_QUERY_SPACE = (
        "trap_query_space",
        Outcome.SKIPPED,
        "a trap: its path has too many queries (see --max-query-variants)",
    )
