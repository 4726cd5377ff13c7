"""What a batch knows of one origin: its pace, its robots.txt and its health."""

import logging

from crawlctl.activities.gates import Postponed
from crawlctl.activities.journal import Journal
from crawlctl.activities.robots import RobotsKeeper
from crawlctl.activities.sending import Sender
from crawlctl.rules.errors import TransientFailure
from crawlctl.rules.pace import Pace, backoff
from crawlctl.rules.robots import MAX_CRAWL_DELAY
from crawlctl.rules.units import format_duration
from crawlctl.store.database import Database
from crawlctl.store.records import LaneRow

log = logging.getLogger(__name__)


class Origin:
    def __init__(self, database: Database, journal: Journal, sender: Sender, lane: LaneRow) -> None:
        self.name = lane.origin
        self.robots = RobotsKeeper(database, journal, lane.origin)
        self._journal = journal
        self._sender = sender
        self._lane_id = lane.id
        self._failures = lane.failures
        self._crawl_delay = lane.crawl_delay

    def pace(self) -> Pace:
        options = self._journal.crawl.options
        return Pace(max(options.delay, min(self._crawl_delay, MAX_CRAWL_DELAY)), options.per_origin)

    def set_crawl_delay(self, seconds: float) -> None:
        if seconds != self._crawl_delay:
            self._crawl_delay = self._journal.news_of(self._lane_id).crawl_delay = seconds

    def answered(self, seconds: float, *, earns_patience: bool = True) -> None:
        news = self._journal.news_of(self._lane_id)
        news.answered = news.answered or earns_patience
        news.requests += 1
        news.total_ms += round(seconds * 1000)

    def is_well(self) -> None:
        """A good answer during a hold does not lift it, but shows that the origin still serves."""
        news = self._journal.news_of(self._lane_id)
        news.recovered = True
        self._failures = news.failures = 0
        if not self._sender.gate(self.name).held_for:
            news.trouble = None

    def hold(self, failure: TransientFailure, *, escalate: bool) -> float:
        """Hold the origin for every worker, and return for how long."""
        gate, news = self._sender.gate(self.name), self._journal.news_of(self._lane_id)
        seconds = failure.retry_after or 0.0
        if not gate.held_for:  # requests that fail together count once
            seconds = seconds or backoff(
                self._failures, self._journal.crawl.options.origin_patience
            )
            self._failures += escalate
            news.failures += escalate
            log.warning(
                "Holding %s for %s. %s",
                *(self.name, format_duration(seconds), failure.detail),
                extra=self._journal.log_fields(),
            )
        detail = failure.detail
        if failure.retry_after:
            detail += f" It asked for a pause of {format_duration(failure.retry_after)}."
        gate.hold(seconds, detail)
        news.trouble, news.trouble_outcome = detail, failure.reason.outcome
        news.held_for = gate.held_for
        return news.held_for

    def found_held(self, postponed: Postponed) -> None:
        """Another worker's hold, or another crawl's, tries this crawl's patience too."""
        if postponed.hold_reason is not None:
            news = self._journal.news_of(self._lane_id)
            news.trouble = news.trouble or postponed.hold_reason
            news.held_for = max(news.held_for, postponed.wait)
