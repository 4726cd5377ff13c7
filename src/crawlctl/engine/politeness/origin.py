"""What a batch knows of one origin: its pace, its robots.txt and its health."""

import logging

from crawlctl.engine.context import CrawlContext
from crawlctl.engine.politeness.lease_sync import LeaseSync
from crawlctl.engine.politeness.robots import RobotsCache
from crawlctl.rules.errors import TransientFailure
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.pace import Pace, backoff
from crawlctl.rules.robots import MAX_CRAWL_DELAY
from crawlctl.rules.units import format_duration
from crawlctl.store.records import OriginReport

log = logging.getLogger(__name__)


class Origin:
    """Its changes of health take effect at once, and are returned as reports to be stored."""

    def __init__(
        self, name: str, robots: RobotsCache, leases: LeaseSync, failures: int, crawl_delay: float
    ) -> None:
        self.name = name
        self.robots = robots
        self.crawl_delay = crawl_delay  # as robots.txt asks, before the cap
        self._leases = leases
        self._failures = failures  # holds since its last good answer

    @property
    def next_slot_in(self) -> float:
        return self._leases.next_slot_in(self.name)

    def pace(self, options: CrawlOptions) -> Pace:
        return Pace(max(options.delay, min(self.crawl_delay, MAX_CRAWL_DELAY)), options.per_origin)

    def recover(self) -> OriginReport:
        """A good answer lifts no hold, but the next one starts short again."""
        self._failures = 0
        return OriginReport(recovered=True)

    def hold(
        self, failure: TransientFailure, crawl: CrawlContext, *, escalate: bool
    ) -> OriginReport:
        """Hold the origin for every worker. With `escalate`, the next hold is longer."""
        limiter = self._leases.open_limiter(self.name)
        seconds, counted = failure.retry_after or 0.0, 0
        if not limiter.held_for:  # requests that fail together count once
            seconds = seconds or backoff(self._failures, crawl.options.origin_patience)
            counted = int(escalate)
            log.warning(
                "Holding %s for %s. %s",
                *(self.name, format_duration(seconds), failure.detail),
                extra=crawl.log_fields(),
            )
        self._failures += counted
        reason = failure.detail
        if failure.retry_after:
            reason += f" It asked for a pause of {format_duration(failure.retry_after)}."
        limiter.hold(seconds, reason)
        return OriginReport(
            failures=counted,
            hold_reason=reason,
            hold_outcome=failure.reason.outcome,
            held_for=limiter.held_for,
        )
