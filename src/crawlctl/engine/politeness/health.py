"""Telling an origin that is down from one that has some broken pages.

A failure that comes after the request was sent may be the page's alone, and broken pages often lie
side by side in the queue. So a run of failures only raises doubt. The queue then moves on to URLs
from elsewhere. If those fail too, a page that once answered is asked again, and decides.
"""

import asyncio
from enum import Enum, auto

from crawlctl.store.records import GoodUrl

RUN = 4  # failures in a row that raise doubt. It doubles after each false alarm,
LONGEST_RUN = 64  # up to this
SKIPS = (0, 50, 10_000)  # places down the queue that "elsewhere" is, in turn
ANSWERS_AWAY = 1000  # a queue keeps away from pages that hang for this many good answers


class Evidence(Enum):
    """A failure, by what it adds to a run."""

    STRONG = 1.0  # no answer, or a 503, at a URL's first attempt
    WEAK = 1 / 8  # another status, or a URL that has failed before


class Verdict(Enum):
    UNPROVEN = auto()
    DOWN = auto()


class Health:
    """It lasts while a batch has the origin's queue. The next goes on from what was stored."""

    def __init__(self, holds: int = 0, good_url: GoodUrl | None = None, doubt: float = 0) -> None:
        """`doubt` counts the runs of failures since the last good answer or hold."""
        self.holds = holds  # since its last good answer
        self.good_url = good_url
        # Of `good_url`, before any other request.
        self.needs_probe = good_url is not None and (doubt > 0 if holds else doubt >= 1)
        self.probing = asyncio.Lock()
        self.moves = 0  # how often the queue has moved on
        self.skip = 0  # URLs at the front of the queue that a claim passes over
        self._run = doubt * RUN
        self._tolerance = RUN
        self._moves_in_run = int(doubt)
        self._answers_away = 0

    def note_answer(self, good_url: GoodUrl | None) -> None:
        self.good_url = good_url or self.good_url
        if self._moves_in_run:
            self._tolerance = min(2 * self._tolerance, LONGEST_RUN)
        self.holds = self._run = self._moves_in_run = 0
        self.needs_probe = False
        self._answers_away = max(0, self._answers_away - 1)
        if not self._answers_away:
            self.skip = 0

    def note_failure(self, evidence: Evidence, *, timed_out: bool) -> Verdict:
        """While it is unproven, this may move the queue on, or call for a probe."""
        self._run += evidence.value
        if not self.holds and self._run < self._tolerance:
            return Verdict.UNPROVEN
        places_to_try = 1 if self.good_url else len(SKIPS) - 1
        if not self.holds and self._moves_in_run < places_to_try:
            self._move_on(for_long=timed_out)
        elif self.good_url:
            self.needs_probe = True
        elif evidence is Evidence.STRONG:
            return Verdict.DOWN
        return Verdict.UNPROVEN

    def _move_on(self, *, for_long: bool) -> None:
        """A page that fails quickly costs no more than a good one, so the queue soon returns."""
        self.moves += 1
        self._moves_in_run += 1
        self.skip = SKIPS[(SKIPS.index(self.skip) + 1) % len(SKIPS)]
        self._answers_away = ANSWERS_AWAY if for_long else 0
