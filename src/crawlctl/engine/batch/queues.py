"""All the origin queues of a batch: handing them their claims, and giving them up."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from crawlctl.engine.batch.origin_queue import OriginQueue, QueueOwner
from crawlctl.engine.politeness.origin import Origin
from crawlctl.store.records import Claim


class OriginQueues:
    def __init__(self, owner: QueueOwner) -> None:
        self.claimed = 0  # URLs, since the batch began
        self._owner = owner
        self._open: dict[int, OriginQueue] = {}
        self._draining: set[OriginQueue] = set()  # released, perhaps with requests in flight

    @property
    def open(self) -> Collection[OriginQueue]:
        return self._open.values()

    @property
    def are_idle(self) -> bool:
        return not self._open and all(queue.is_idle for queue in self._draining)

    def get(self, queue_id: int) -> OriginQueue | None:
        return self._open.get(queue_id)

    def add(self, queue_id: int, origin: Origin) -> None:
        self._open[queue_id] = OriginQueue(queue_id, origin, self._owner)

    def distribute(
        self,
        claims: Sequence[Claim],
        asked_for: Mapping[int, int],
        width_of: Callable[[OriginQueue], int],
    ) -> list[Claim]:
        """Returns the claims whose queue was released while they were being claimed."""
        self.claimed += len(claims)
        by_queue: defaultdict[int, list[Claim]] = defaultdict(list)
        for claim in claims:
            by_queue[claim.queue_id].append(claim)
        for queue in self._open.values():
            own = by_queue.pop(queue.id, [])
            if own or queue.id in asked_for:
                queue.is_dry = len(own) < asked_for.get(queue.id, 0)
            if own or queue.id in asked_for or queue.is_idle:
                queue.feed(own, width_of(queue))
        return [claim for unwanted in by_queue.values() for claim in unwanted]

    def release(self, queue: OriginQueue, due_in: float = 0.0) -> None:
        """Give back a queue and its URLs. No batch takes it for `due_in` seconds."""
        if self._open.get(queue.id) is queue:
            del self._open[queue.id]
            self._draining.add(queue)
            self._owner.on_release(queue, due_in)
            self._owner.on_give_back(queue.take_prefetched())
            queue.call_off(abort=False)

    def release_idle(self, but: Collection[int]) -> None:
        for queue in [queue for queue in self.open if queue.is_idle and queue.id not in but]:
            self.release(queue)
        self._draining = {queue for queue in self._draining if not queue.is_idle}

    def release_all(self, *, abort: bool = False) -> None:
        for queue in list(self.open):
            self.release(queue)
        for queue in self._draining:
            queue.call_off(abort=abort)

    async def wait_for_tasks(self) -> None:
        """Of the queues that have been released."""
        if tasks := [task for queue in self._draining for task in queue.tasks]:
            await asyncio.wait(tasks)
