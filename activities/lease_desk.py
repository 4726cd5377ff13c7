"""Keeps a worker's gates in step with the leases and holds in PostgreSQL."""

import asyncio
import itertools
import time

from crawlctl.activities.gates import Gate
from crawlctl.activities.waiting import wait_for
from crawlctl.rules.errors import StorageUnavailable
from crawlctl.store.database import Database
from crawlctl.store.politeness import leases

TICK = 0.1  # how soon a worker hears of another's hold
ORIGINS_AT_ONCE = 200  # each takes an advisory lock, from a table of limited size


class LeaseDesk:
    def __init__(self, database: Database, worker_id: int) -> None:
        self._database = database
        self._worker_id = worker_id
        self._gates: dict[str, Gate] = {}
        self._to_ask: dict[str, Gate] = {}
        self._has_asks = asyncio.Event()
        self._running_crawls = ""

    def gate(self, origin: str) -> Gate:
        """Use it at once: a gate that nobody is at is thrown away."""
        if (gate := self._gates.get(origin)) is None:
            gate = self._gates[origin] = Gate(origin, self._note)
        return gate

    async def run(self) -> None:
        next_tick = 0.0
        while True:
            await wait_for(self._has_asks, next_tick - time.monotonic() if self._gates else None)
            try:
                if time.monotonic() >= next_tick:
                    next_tick = time.monotonic() + TICK
                    await self._look_around()
                await self.exchange()
            except StorageUnavailable:  # the worker's presence reports it
                await asyncio.sleep(0.25)

    async def exchange(self) -> None:
        gates = list(itertools.islice(self._to_ask.values(), ORIGINS_AT_ONCE))
        for gate in gates:
            del self._to_ask[gate.origin]
        if not self._to_ask:
            self._has_asks.clear()
        if asks := {gate.origin: gate.ask() for gate in gates}:
            grants = await leases.exchange(self._database, self._worker_id, asks)
            for gate in gates:
                gate.receive(asks[gate.origin], grants[gate.origin])

    def _note(self, gate: Gate) -> None:
        self._to_ask[gate.origin] = gate
        self._has_asks.set()

    async def _look_around(self) -> None:
        poked, running_crawls = await leases.news(self._database, self._worker_id)
        # Any wish may have changed some origin's strictest pace.
        everything = running_crawls != self._running_crawls
        self._running_crawls = running_crawls
        now = time.monotonic()
        for origin, gate in list(self._gates.items()):
            if gate.is_unused(now) and origin not in self._to_ask:
                del self._gates[origin]
            elif everything or gate.has_news(now):
                self._note(gate)
        for origin in poked:
            self._note(self.gate(origin))
