"""Whether a page may be used for search or AI: what it says itself, and what its site says."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from crawlctl.reading.metadata.signals import header_ai_use
from crawlctl.rules.admission import identity_of
from crawlctl.rules.ai_use import AiUse, Signal, Use, ai_use_of
from crawlctl.rules.outcomes import Outcome
from crawlctl.rules.robots_signals import (
    TDMREP_PATH,
    PathRule,
    preferences_at,
    robots_path_rules,
    tdmrep_path_rules,
)
from crawlctl.rules.urls import origin_of
from crawlctl.store.database import Connection
from crawlctl.store.queries import ai_signals, bodies
from crawlctl.store.queries.pages import PageRow
from crawlctl.store.records import CrawlRow


class SiteSignals(NamedTuple):
    """The rules of some origins."""

    robots: Mapping[str, list[PathRule]]
    tdmrep: Mapping[str, list[PathRule]]
    user_agent: str

    def ai_use(self, url: str, declared: AiUse) -> AiUse:
        """`declared` is what the page and its headers say, as `source_metadata` gives it."""
        origin, signals = _origin(url), dict(declared["signals"])
        signals[Signal.ROBOTS_TXT] = preferences_at(self.robots.get(origin, []), url)
        if Signal.TDM_RESERVATION not in signals:  # which supersedes the file
            signals[Signal.TDMREP_JSON] = preferences_at(self.tdmrep.get(origin, []), url)
        return ai_use_of(signals)

    def ai_use_by_headers(self, url: str, headers: Sequence[tuple[str, str]]) -> AiUse:
        """For a URL that has no body to read."""
        return self.ai_use(url, header_ai_use(headers, self.user_agent))


class SignalLoader:
    """Loads the signals for one group of rows at a time, and notes what it could not know."""

    def __init__(self, connection: Connection, crawl: CrawlRow) -> None:
        self._connection = connection
        self._crawl = crawl
        # Each names the first origin that it holds for.
        self._without_robots: str | None = None
        self._without_tdmrep: str | None = None
        self._unreadable_tdmrep: str | None = None

    async def load(self, rows: Sequence[PageRow]) -> SiteSignals:
        origins = dict.fromkeys(_origin(row.url) for row in rows)
        recorded = await ai_signals.of_robots(self._connection, self._crawl.id, origins)
        tdmrep = await self._load_tdmrep(origins)
        for origin in (_origin(row.url) for row in rows if row.sha256):
            if origin not in recorded:
                self._without_robots = self._without_robots or origin
            if origin not in tdmrep:
                self._without_tdmrep = self._without_tdmrep or origin
        robots = {origin: robots_path_rules(lines) for origin, lines in recorded.items() if lines}
        return SiteSignals(robots, tdmrep, self._crawl.options.user_agent)

    def caveats(self, use: str) -> list[str]:
        """Why some of the rows loaded so far may refuse this use, and not be known to."""
        options, name, caveats = self._crawl.options, self._crawl.name, []
        if self._without_robots:
            why = (
                "the crawl ran with --ignore-robots; crawl without it"
                if options.ignore_robots
                else f"an earlier release crawled it; run `crawlctl recrawl {name}`"
            )
            caveats.append(
                f"What {self._without_robots}/robots.txt says of AI use is not known, since {why}."
            )
        if options.keep != "body":
            lost = "headers and meta tags" if options.keep == "status" else "meta tags"
            caveats.append(
                f"What the pages' {lost} say of AI use is not known, since the crawl ran with "
                f"--keep {options.keep}."
            )
        elif use != Use.SEARCH:
            if self._unreadable_tdmrep:
                caveats.append(self._unreadable_tdmrep)
            if self._without_tdmrep:
                url = self._without_tdmrep + TDMREP_PATH
                caveats.append(
                    "A site's tdmrep.json counts only if the crawl has fetched it, "
                    f"as after `crawlctl add {name} {url}`."
                )
        return caveats

    async def _load_tdmrep(self, origins: Collection[str]) -> dict[str, list[PathRule]]:
        """An origin is left out unless the crawl has asked for its file."""
        identity = identity_of(self._crawl.options)
        by_key = {identity.key(origin + TDMREP_PATH): origin for origin in origins}
        rules: dict[str, list[PathRule]] = {}
        for file in await ai_signals.files(self._connection, self._crawl.id, by_key):
            origin = by_key[file.key]
            rules[origin] = []
            if file.outcome == Outcome.NOT_FOUND:
                continue
            body = await bodies.load_one(self._connection, self._crawl.id, file.sha256 or b"")
            try:
                if body is None:
                    raise ValueError("it was not fetched, and `crawlctl why` has the reason")
                rules[origin] = tdmrep_path_rules(body)
            except ValueError as fault:
                caveat = f"What {origin}{TDMREP_PATH} says of AI use is not known: {fault}."
                self._unreadable_tdmrep = self._unreadable_tdmrep or caveat
        return rules


def _origin(url: str) -> str:
    """A URL that was skipped for its length may have been cut off before its path."""
    return origin_of(f"{url}/")
