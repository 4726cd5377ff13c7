"""What a status says of origins."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from crawlctl.store.queries.progress import AskedPace


@dataclass(frozen=True)
class OriginPace:
    """The pace in force on an origin, which is the strictest of all running crawls."""

    origin: str
    pending: int
    delay: float
    delay_set_by: str
    per_origin: int
    per_origin_set_by: str


@dataclass(frozen=True)
class HeldOrigin:
    origin: str
    pending: int
    reason: str
    until: datetime


OWN_DELAY, OWN_PER_ORIGIN = "--delay", "--per-origin"


def pace_of(crawls: Sequence[AskedPace]) -> OriginPace:
    """From what each crawl asks for on one origin. The crawl whose status it is comes first."""
    own = crawls[0]
    slowest = max(crawls, key=lambda row: max(row.delay, row.capped_delay))
    narrowest = min(crawls, key=lambda row: row.per_origin)
    if slowest.capped_delay <= slowest.delay:
        set_by = OWN_DELAY if slowest is own else f"--delay of the crawl {slowest.crawl}"
    elif slowest.crawl_delay > slowest.capped_delay:
        set_by = (
            f"Crawl-delay: {slowest.crawl_delay:g} in robots.txt, "
            f"capped at {slowest.capped_delay:g} s"
        )
    else:
        set_by = "Crawl-delay in robots.txt"
    return OriginPace(
        origin=own.origin,
        pending=own.pending,
        delay=max(slowest.delay, slowest.capped_delay),
        delay_set_by=set_by,
        per_origin=narrowest.per_origin,
        per_origin_set_by=OWN_PER_ORIGIN
        if narrowest is own
        else f"--per-origin of the crawl {narrowest.crawl}",
    )
