"""A worker's session, when its renewals are slow and when its lease sync has a bug."""

import asyncio

import psycopg
import pytest

from crawlctl.engine.heartbeat import RENEW_EVERY
from crawlctl.store.politeness import leases
from crawlctl.store.queue import workers


@pytest.mark.parametrize("round_trip", [1.9, 2.5, 3.2])
def test_a_session_outlasts_slow_round_trips(world, monkeypatch, round_trip):
    def slowed(ask):
        async def asking(*args, **kwargs):
            await asyncio.sleep(round_trip / 2)
            answer = await ask(*args, **kwargs)
            await asyncio.sleep(round_trip / 2)
            return answer

        return asking

    async def test():
        heartbeat = (await world.worker()).heartbeat
        session = heartbeat.session()
        monkeypatch.setattr(workers, "renew", slowed(workers.renew))
        await asyncio.sleep(workers.TIME_TO_LIVE)
        monkeypatch.setattr(
            workers, "end_stalled_transactions", slowed(workers.end_stalled_transactions)
        )
        await asyncio.sleep(60)
        assert heartbeat.session() is session

    world.run(test)


def test_a_bug_in_the_lease_sync_fails_the_batch_and_costs_no_url(world, monkeypatch):
    async def test():
        await world.create("/")
        worker = await world.worker()
        with monkeypatch.context() as patch, pytest.raises(psycopg.errors.UndefinedColumn):
            patch.setattr(leases, "_READ", "SELECT misspelt FROM origin")
            await world.run_batch(worker=worker)
        assert (world.urls(), world.urls("attempts")) == ({"/": "pending"}, {"/": 0})

        await asyncio.sleep(2 * RENEW_EVERY)
        await world.run_batch(worker=worker)
        assert world.urls() == {"/": "fetched"}

    world.run(test)
