"""Connections to PostgreSQL, and what becomes of their errors."""

import pytest

from crawlctl.rules.errors import StorageUnavailable
from crawlctl.store.database import Database
from tests.support.relay import Relay


async def test_a_commit_whose_answer_is_lost_is_an_outage_and_is_not_sent_again(database):
    await database.rows("CREATE TABLE public.sent (word text)")
    adding = "INSERT INTO public.sent VALUES (%(word)s)"
    with Relay(database.url, megabits=10, latency=0.001) as link:
        far = Database(link.url)
        link.lose_commit_answer(carrying=b"second")
        await far.atomically((adding, {"word": "first"}))
        with pytest.raises(StorageUnavailable):
            await far.atomically((adding, {"word": "second"}))
        await far.atomically((adding, {"word": "third"}))
        await far.close()
    assert link.answers_lost == 1
    assert await database.rows("TABLE public.sent") == [("first",), ("second",), ("third",)]
