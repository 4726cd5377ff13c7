"""What a batch's origin queues have lately been waiting for, so that `status` blames that."""

import itertools
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from crawlctl.engine.batch.backpressure import BufferBackpressure
from crawlctl.engine.batch.origin_queue import OriginQueue
from crawlctl.engine.batch.queues import OriginQueues
from crawlctl.rules.states import Wait

SAMPLES = 8  # the last few seconds
FEWEST_SAMPLES = 3
QUEUES_IN_A_SAMPLE = 50
SLOW_STORAGE = 0.4  # seconds for a commit and its claim


class Bottleneck:
    def __init__(self, queues: OriginQueues, backpressure: BufferBackpressure) -> None:
        self._queues = queues
        self._backpressure = backpressure
        self._samples: deque[Wait] = deque(maxlen=SAMPLES)
        self._storing_since: float | None = None
        self._last_storing_took = 0.0

    @property
    def wait(self) -> Wait | None:
        """None unless one cause has had most of the time."""
        for wait, count in Counter(self._samples).most_common(1):
            if count >= FEWEST_SAMPLES and 2 * count > len(self._samples):
                return wait
        return None

    @contextmanager
    def storing(self) -> Iterator[None]:
        began_at = self._storing_since = time.monotonic()
        try:
            yield
        finally:
            self._storing_since, self._last_storing_took = None, time.monotonic() - began_at

    def sample(self) -> None:
        some = itertools.islice(self._queues.open, QUEUES_IN_A_SAMPLE)
        waits = Counter(map(self._wait_of, some)).most_common(1)
        self._samples.append(waits[0][0] if waits else self._storage_or(Wait.SITE))

    def _wait_of(self, queue: OriginQueue) -> Wait:
        if queue.origin.next_slot_in:  # it is at its full pace, whatever else is slow
            return Wait.POLITENESS
        if self._backpressure.buffer_fullness >= 1:
            return self._storage_or(Wait.SITE)
        if self._backpressure.is_full:
            return Wait.READING
        waits = Counter(visit.wait for visit in queue.visits)
        if not waits:  # until a commit brings it URLs
            return self._storage_or(Wait.SITE)
        if Wait.POLITENESS in waits:  # for a lease, which comes from PostgreSQL too
            return self._storage_or(Wait.POLITENESS)
        return waits.most_common(1)[0][0]

    def _storage_or(self, other: Wait) -> Wait:
        so_far = time.monotonic() - self._storing_since if self._storing_since else 0.0
        return Wait.STORAGE if max(so_far, self._last_storing_took) > SLOW_STORAGE else other
