"""What a batch knows of one origin: its pace, its robots.txt and its health."""

import logging
import time

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.politeness.health import RUN, Evidence, Health, Verdict
from crawlctl.engine.politeness.lease_sync import LeaseSync
from crawlctl.engine.politeness.limiter import Postponed
from crawlctl.engine.politeness.robots import RobotsCache
from crawlctl.rules.errors import TransientFailure
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.outcomes import Reason
from crawlctl.rules.pace import Pace, backoff
from crawlctl.rules.robots import MAX_CRAWL_DELAY
from crawlctl.rules.units import format_duration
from crawlctl.store.records import GoodUrl, Hold, OriginReport, QueueRow

log = logging.getLogger(__name__)


class Origin:
    def __init__(
        self, name: str, robots: RobotsCache, leases: LeaseSync, stored: QueueRow | None
    ) -> None:
        self.name = name
        self.robots = robots
        self.leases = leases
        self.health = Health(stored.failures, stored.good_url, stored.doubt) if stored else Health()
        self.crawl_delay = stored.crawl_delay if stored else 0.0  # as asked, before the cap

    @property
    def next_slot_in(self) -> float:
        return self.leases.next_slot_in(self.name)

    def pace(self, options: CrawlOptions) -> Pace:
        delay = 0.0 if self.name == options.folder_origin else options.delay
        return Pace(max(delay, min(self.crawl_delay, MAX_CRAWL_DELAY)), options.per_origin)


class OriginObserver:
    """What one visit learns of an origin. It takes effect at once, and `report` is to be stored."""

    def __init__(self, origin: Origin, crawl: CrawlContext) -> None:
        self.origin = origin
        self.report = OriginReport()
        self._crawl = crawl
        self._moves_at_start = origin.health.moves
        self._ai_signals: str | None = None

    def note_response(self, elapsed_ms: int, *, earns_patience: bool = True) -> None:
        self._add(
            OriginReport(
                requests=1,
                total_ms=elapsed_ms,
                answered=earns_patience,
                ai_signals=self._ai_signals,
            )
        )

    def note_recovery(self, good_url: GoodUrl | None = None) -> None:
        """A good answer lifts no hold, but the next one starts short again."""
        self.origin.health.note_answer(good_url)
        good_url_id = good_url.id if good_url else None
        self._add(OriginReport(recovered_at=time.monotonic(), good_url_id=good_url_id))

    def note_failure(self, failure: TransientFailure, evidence: Evidence) -> bool:
        """True if it shows that the origin, and not just the page, is in trouble."""
        health = self.origin.health
        if failure.holds_origin:
            return True
        if self._moves_at_start < health.moves:  # a neighbour of those that raised the doubt
            return False
        self._add(OriginReport(doubt=evidence.value / RUN))
        return (
            health.note_failure(evidence, timed_out=failure.reason is Reason.TIMEOUT)
            is Verdict.DOWN
        )

    def note_crawl_delay(self, seconds: float) -> None:
        self.origin.crawl_delay = seconds
        self._add(OriginReport(crawl_delay=seconds))

    def note_ai_signals(self, signals: str) -> None:
        """They go with each response, so that no page is committed before them."""
        self._ai_signals = signals

    def note_postponement(self, postponed: Postponed) -> None:
        """Another worker's hold, or another crawl's, tries this crawl's patience too."""
        if postponed.hold_reason is not None:
            hold = Hold(postponed.hold_reason, time.monotonic() + postponed.wait)
            self._add(OriginReport(hold=hold))

    def hold(self, failure: TransientFailure, *, escalate: bool) -> float:
        """Hold the origin for every worker. Returns for how long; `escalate` lengthens the next."""
        origin = self.origin
        limiter = origin.leases.open_limiter(origin.name)
        seconds, failures = failure.retry_after or 0.0, 0
        if not limiter.held_for:  # requests that fail together count once
            seconds = seconds or backoff(origin.health.holds, self._crawl.options.origin_patience)
            failures = int(escalate)
            log.warning(
                "Holding %s for %s. %s",
                *(origin.name, format_duration(seconds), failure.detail),
                extra=self._crawl.log_fields(),
            )
        origin.health.holds += failures
        reason = failure.detail
        if failure.retry_after:
            reason += f" It asked for a pause of {format_duration(failure.retry_after)}."
        limiter.hold(seconds, reason)
        hold = Hold(reason, time.monotonic() + limiter.held_for, failure.reason.outcome)
        self._add(OriginReport(failures=failures, hold=hold))
        return limiter.held_for

    def _add(self, report: OriginReport) -> None:
        self.report = self.report.then(report)
