"""A warning, and the sentence that each code stands for."""

from dataclasses import dataclass
from enum import StrEnum

from crawlctl.rules.units import plural

MAX_EXAMPLE = 200  # characters of it in a sentence


class Code(StrEnum):
    """A documented code, with what it counts and what it says of them."""

    unit: str
    meaning: str

    def __new__(cls, code: str, unit: str = "", meaning: str = "") -> "Code":
        member = str.__new__(cls, code)
        member._value_ = code
        member.unit = unit
        member.meaning = meaning
        return member

    STOPPED = "stopped", "URL", "left pending when the crawl was cancelled, paused or failed"
    MAX_PAGES = "max_pages", "URL", "left pending when --max-pages was spent"
    MAX_TIME = "max_time", "URL", "left pending when --max-time was spent"
    MAX_BYTES = "max_bytes", "URL", "left pending when --max-bytes was spent"
    MAX_DEPTH = "max_depth", "URL", "left out as deeper than --max-depth"
    MAX_LINKS = "max_links", "page", "had more links than are followed"
    MAX_PAGE_SIZE = "max_page_size", "URL", "gave more than --max-page-size"
    TRAP_QUERY_SPACE = "trap_query_space", "URL", "left out by --max-query-variants"
    TRAP_COPIES = "trap_copies", "URL", "left out below endless copies of one page"
    NO_PAGES = "no_pages", "seed", "gave no page"
    OUT_OF_SCOPE = "out_of_scope", "seed", "led only to another site"
    OUTSIDE_PATH = "outside_path", "URL", "left out by --same-path"
    NOT_INCLUDED = "not_included", "URL", "left out by --include"
    NOFOLLOW = "nofollow", "URL", "left out for nofollow"
    ROBOTS = "robots", "URL", "denied by robots.txt"
    LOGIN_PAGE = "login_page", "URL", "asked for a login"
    BOT_CHALLENGE = "bot_challenge", "URL", "gave a bot check in place of the page"
    SOFT_404 = "soft_404", "page", 'said "not found" under a good status'
    FORBIDDEN = "forbidden", "URL", "answered 403 Forbidden"
    REDIRECTS = "redirects_to_one_place", "URL", "redirected to one and the same place"
    ORIGIN_GIVEN_UP = "origin_given_up", "URL", "never requested, as the origin was given up"
    DEAD_LETTERS = "dead_letters", "URL", "failed at every attempt"
    SCRIPT_SHELLS = "script_shells", "page", "came empty, to be filled by scripts"
    HASH_ROUTES = "hash_routes", "page", "led to #/ routes that were not followed"
    POST_REFUSED = "post_refused", "page", "asked for data by POST, which was not sent"
    LOAD_MORE = "load_more", "page", "had a button that loads more, which was not clicked"
    MAX_ACTIONS = "max_actions", "page", "had more to scroll or click for after --max-actions"
    PARTLY_RENDERED = (
        "partly_rendered",
        "page",
        "stayed empty in the browser, or had its list cut short",
    )
    OFFSITE_ASSETS = "offsite_assets", "asset", "left out for being on another host"
    MISSING_ASSETS = "missing_assets", "asset", "denied, failed or left out by a limit"
    SELECTOR = "selector", "page", "gave no match for a selector"
    NO_ITEMS = "no_items", "page", "gave no item"


@dataclass(frozen=True)
class CrawlWarning:
    code: Code
    count: int
    example: str | None  # a URL
    fix: str

    @property
    def finding(self) -> str:
        """Without the example, for those who show that as a link."""
        return f"{plural(self.count, self.code.unit)} {self.code.meaning}"

    def __str__(self) -> str:
        example = self.example or ""
        cut = "..." if len(example) > MAX_EXAMPLE else ""
        such_as = f", such as {example[:MAX_EXAMPLE]}{cut}" if example else ""
        return f"{self.finding}{such_as}"
