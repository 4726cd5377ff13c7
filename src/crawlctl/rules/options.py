"""Every option of a crawl, defined once. Flags, config keys, the API and the docs come from it."""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal, Self

from crawlctl.rules import values
from crawlctl.rules.access import proxies
from crawlctl.rules.errors import UsageError
from crawlctl.rules.option_specs import Spec, option
from crawlctl.rules.values import FLAG, choice, count, duration, many, size, text
from crawlctl.rules.version import VERSION

MASK = "***"
NO_DEPTH_LIMIT = 10**9
MOST_ACTIONS = 10_000

# The headings under which `--help` and the docs list the options.
SCOPE = "Scope"
BUDGETS = "Budgets"
IDENTITY = "URL identity and traps"
PACE = "Pace"
REQUESTS = "Requests"
LOGIN = "Logging in"
BROWSER = "Browser"
RESULTS = "Results"


class Edition(IntEnum):
    """Of the rules that no option sets. A crawl keeps the one that it began with."""

    FIRST = 1
    # The www twin, a seed's new folder, links in heads and Markdown, past events, endless copies,
    # soft 404s, and all that is recorded for warnings and the audit.
    WHOLE_SITE = 2
    # All that a browser would load is an asset, and the bodies of errors and redirects are kept.
    ARCHIVES = 3


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class CrawlOptions:
    """How a crawl behaves. Durations are seconds and sizes bytes; text such as "10m" works too."""

    allow_host: tuple[str, ...] = option(SCOPE, (), many(values.HOST), "Also crawl this host.")
    subdomains: bool = option(SCOPE, False, FLAG, "Also crawl the subdomains of the allowed hosts.")
    any_host: bool = option(SCOPE, False, FLAG, "Follow links to every host.")
    same_path: bool = option(SCOPE, False, FLAG, "Stay under the seed's folder.")
    include: tuple[str, ...] = option(
        SCOPE, (), many(values.GLOB), "Crawl only URLs whose path and query match. * crosses /."
    )
    exclude: tuple[str, ...] = option(
        SCOPE, (), many(values.GLOB), "Leave out URLs whose path and query match.", adjustable=True
    )
    prefer: tuple[str, ...] = option(
        SCOPE, (), many(values.GLOB), "Request URLs whose path and query match before others."
    )
    allow_private: bool = option(SCOPE, False, FLAG, "Let any host be at a private address.")
    sitemaps: bool = option(SCOPE, False, FLAG, "Also read the sitemaps of the seeds' origins.")
    assets: bool = option(
        SCOPE, False, FLAG, "Also fetch in-scope images, scripts and style sheets."
    )
    offsite_assets: bool = option(
        SCOPE, False, FLAG, "Like --assets, but from any host, such as a CDN."
    )
    check_links: bool = option(
        SCOPE, False, FLAG, "Request each off-site link once, and go no further."
    )

    max_depth: int = option(
        BUDGETS,
        20,
        count(0, NO_DEPTH_LIMIT),
        "Links to follow from a seed; with --spider, no limit unless given.",
        adjustable=True,
    )
    max_pages: int | None = option(
        BUDGETS, None, count(1, 10**12), "Request this many pages, then stop.", adjustable=True
    )
    max_time: float | None = option(
        BUDGETS, None, duration(0.001), "Stop after this much running time.", adjustable=True
    )
    max_bytes: int | None = option(
        BUDGETS, None, size(10**18), "Stop after this many bytes of bodies.", adjustable=True
    )

    query: Literal["keep", "drop"] = option(
        IDENTITY,
        "keep",
        choice("keep", "drop"),
        "Keep queries, less tracking parameters, or drop them.",
    )
    drop_param: tuple[str, ...] = option(
        IDENTITY, (), many(text("NAME")), "Also drop this query parameter. * is a wildcard."
    )
    trailing_slash: Literal["keep", "merge"] = option(
        IDENTITY, "keep", choice("keep", "merge"), "Treat /a and /a/ as two URLs or as one."
    )
    keep_session_ids: bool = option(IDENTITY, False, FLAG, "Leave session ids in URLs.")
    max_repeats: int = option(
        IDENTITY, 3, count(0), "Times that a part of a URL may repeat; 0 for no limit."
    )
    calendar_years: int = option(
        IDENTITY, 2, count(0), "Years ahead that a date in a URL may lie; 0 for no limit."
    )
    max_query_variants: int = option(
        IDENTITY,
        10_000,
        count(0),
        "Different queries to follow on one path; 0 for no limit.",
        adjustable=True,
    )
    max_url_length: int = option(IDENTITY, 4096, count(32, 65_536), "Longest URL to follow.")

    delay: float = option(
        PACE, 1.0, duration(0, 3600), "Time between requests to one origin.", adjustable=True
    )
    per_origin: int = option(
        PACE, 2, count(1, 1024), "Requests open at once to one origin.", adjustable=True
    )
    concurrency: int | None = option(
        PACE, None, count(1, 10**6), "Requests open at once in the whole crawl.", adjustable=True
    )
    ignore_robots: bool = option(PACE, False, FLAG, "Do not obey robots.txt. For your own sites.")
    ignore_nofollow: bool = option(PACE, False, FLAG, "Follow links on pages marked nofollow.")
    obey_rel_nofollow: bool = option(PACE, False, FLAG, "Leave out links that have rel=nofollow.")

    timeout: float = option(
        REQUESTS,
        20.0,
        duration(0.01, 3600),
        "Time allowed for one whole response.",
        adjustable=True,
    )
    max_attempts: int = option(
        REQUESTS, 3, count(1, 100), "Tries before a URL becomes a dead letter.", adjustable=True
    )
    origin_patience: float = option(
        REQUESTS,
        600.0,
        duration(0.01),
        "Time to wait for a failing origin to recover.",
        adjustable=True,
    )
    max_page_size: int = option(
        REQUESTS,
        10_000_000,
        size(200_000_000),
        "Largest body, after decompression.",
        adjustable=True,
    )
    max_links: int = option(REQUESTS, 50_000, count(1, 10**6), "Links to take from one page.")
    user_agent: str = option(REQUESTS, f"crawlctl/{VERSION}", values.LINE, "The User-Agent header.")
    proxy: str | tuple[str, ...] | None = option(
        REQUESTS,
        None,
        proxies.PROXIES,
        "Go through this HTTP or SOCKS5 proxy; `env` takes it from HTTPS_PROXY and the like.",
        secret=True,
    )
    ca_cert: str | None = option(
        REQUESTS, None, values.PATH, "Also trust the CAs in this PEM file."
    )
    insecure: bool = option(REQUESTS, False, FLAG, "Accept any certificate from a site.")

    login: str | None = option(
        LOGIN, None, values.URL, "Log in with the form on this page.", adjustable=True
    )
    login_field: tuple[str, ...] = option(
        LOGIN, (), many(values.FIELD), "Fill in this field of it.", adjustable=True, secret=True
    )
    cookies: str | None = option(
        LOGIN,
        None,
        values.PATH,
        "Begin with those of a cookies.txt or a Playwright storage state.",
        adjustable=True,
        secret=True,
    )
    auth: tuple[str, ...] = option(
        LOGIN,
        (),
        many(values.AUTH),
        "Answer the seeds' origins with Basic or Digest auth.",
        adjustable=True,
        secret=True,
    )
    header: tuple[str, ...] = option(
        LOGIN,
        (),
        many(values.HEADER),
        "Send this header to the seeds' origins.",
        adjustable=True,
        secret=True,
    )
    client_cert: str | None = option(
        LOGIN, None, values.PATH, "Show this PEM certificate to the seeds' origins.", secret=True
    )
    client_key: str | None = option(
        LOGIN, None, values.PATH, "Its private key, if that is not in the same file.", secret=True
    )
    header_host: tuple[str, ...] = option(
        LOGIN, (), many(values.HOST), "Also send --header, and the other credentials, to this host."
    )
    logged_out_when: tuple[str, ...] = option(
        LOGIN,
        (),
        many(values.LOGOUT_SIGN),
        "The session has ended if a page redirects to this, or has a match of this selector.",
        adjustable=True,
    )
    allow_unsafe_links: bool = option(
        LOGIN,
        False,
        FLAG,
        "With credentials, follow links that look like actions.",
        adjustable=True,
    )

    render: Literal["always", "auto"] | None = option(
        BROWSER,
        None,
        choice("always", "auto"),
        "Run scripts in Chromium: on every page, or on those that look like an empty shell.",
    )
    wait_for: str | None = option(
        BROWSER, None, text("CSS"), "With --render, read a page only once this selector matches."
    )
    allow_post: tuple[str, ...] = option(
        BROWSER, (), many(values.GLOB), "Send a page's own POSTs to paths that match."
    )
    hash_routes: bool = option(BROWSER, False, FLAG, "Crawl each #/ or #! route as a page.")
    scroll: bool = option(BROWSER, False, FLAG, "Scroll each page until nothing new comes.")
    click: tuple[str, ...] = option(
        BROWSER, (), many(text("CSS")), "Click what matches until nothing new comes."
    )
    max_actions: int = option(
        BROWSER, 50, count(1, MOST_ACTIONS), "Scrolls and clicks on one page.", adjustable=True
    )

    spider: str | None = option(
        RESULTS, None, values.PATH, "A Python file that yields items and says what to follow."
    )
    keep: Literal["body", "metadata", "status"] = option(
        RESULTS, "body", choice("body", "metadata", "status"), "How much of each page to store."
    )
    extract: tuple[str, ...] = option(
        RESULTS,
        (),
        many(text("NAME=SELECTOR")),
        "Fill a field: NAME=CSS, NAME=CSS@attr, NAME[]=CSS for a list; or xpath:..., json:...",
    )
    each: str | None = option(
        RESULTS, None, text("SELECTOR"), "Make an item of each match, with --extract's fields."
    )

    # These two are no options: users neither set nor see them.
    edition: Edition = dataclasses.field(default=max(Edition), repr=False, compare=False)
    # Where `check` serves a folder. It is reached with no proxy, and at no pace.
    folder_origin: str | None = dataclasses.field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name, spec in SPECS.items():
            value = getattr(self, name)
            if DEFAULTS[name] is None and value in (None, "none"):
                object.__setattr__(self, name, None)
                continue
            try:
                object.__setattr__(self, name, spec.kind.parse(value))
            except ValueError as problem:
                is_secret = spec.secret or name == "login"  # its URL may hold a password
                shown = "" if is_secret else f" {_as_typed(value)}"
                raise UsageError(f"{flag_of(name)}{shown} {problem}.") from None

    @property
    def takes_assets(self) -> bool:
        return self.assets or self.offsite_assets

    @property
    def keeps_exchanges(self) -> bool:
        """For archives: the bodies of errors and redirects, and what rendered pages receive."""
        return self.keep == "body" and self.edition >= Edition.ARCHIVES

    @property
    def is_archive(self) -> bool:
        """An audit such as `check` takes assets too, but keeps no bodies."""
        return self.takes_assets and self.keeps_exchanges

    def replace(self, **changes: Any) -> Self:
        """A copy with these changes. An unknown name is an error that suggests the right one."""
        check_names(changes)
        return dataclasses.replace(self, **changes)


def without_default_depth(options: CrawlOptions) -> CrawlOptions:
    """For a crawl with a spider, whose hundredth page of results is a hundred links deep."""
    is_default = options.max_depth == DEFAULTS["max_depth"]
    return options.replace(max_depth=NO_DEPTH_LIMIT) if is_default else options


def check_names(names: Iterable[str], also: Iterable[str] = (), where: str = "") -> None:
    known = [*SPECS, *also]
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name.lower(), known, n=1)
            fix = f"did you mean {close[0]!r}?" if close else "see `crawlctl start --help`."
            raise UsageError(f"There is no option {name!r}{where}; {fix}")


def _as_typed(value: object) -> str:
    return ", ".join(map(repr, value)) if isinstance(value, list | tuple) else repr(value)


_OPTIONS = [field for field in dataclasses.fields(CrawlOptions) if field.metadata]
SPECS: dict[str, Spec] = {field.name: field.metadata["spec"] for field in _OPTIONS}
DEFAULTS: dict[str, Any] = {field.name: field.default for field in _OPTIONS}


def stored_options(stored: Mapping[str, Any]) -> CrawlOptions:
    """Read a crawl's row. Keys of a later release are passed over, so upgrades can roll."""
    return CrawlOptions(
        **{name: value for name, value in stored.items() if name in SPECS},
        edition=Edition(min(stored.get("edition", Edition.FIRST), max(Edition))),
        folder_origin=stored.get("folder_origin"),
    )


def with_edition(options: CrawlOptions, edition: Edition) -> CrawlOptions:
    return dataclasses.replace(options, edition=edition)


def masked_options(options: CrawlOptions) -> dict[str, Any]:
    """The options as JSON values that are safe to show."""
    whole = "proxy", "cookies", "client_cert", "client_key", "ca_cert"  # the last is only long
    return (
        {name: getattr(options, name) for name in SPECS}
        | {name: getattr(options, name) and MASK for name in whole}
        | {
            "header": [f"{line.partition(':')[0]}: {MASK}" for line in options.header],
            "login_field": [f"{field.partition('=')[0]}={MASK}" for field in options.login_field],
            "auth": [MASK for _ in options.auth],
        }
    )
