"""How much of the time a crawl's commits exclude or wait for one another, from pg_locks."""

import random

import psycopg

from bench.measuring import Watch

MEAN_INTERVAL = 0.005  # seconds; at random, so as not to fall in step with the commits

# Advisory locks of class 1 are crawls, and of class 6 their cookies. A wait for a row shows as one
# for a transaction.
_SAMPLE = """
SELECT count(*) FILTER (
           WHERE granted AND locktype = 'advisory' AND objsubid = 2 AND classid IN (1, 6)
             AND mode = 'ExclusiveLock'
       ),
       count(*) FILTER (WHERE NOT granted)
FROM pg_locks
"""


class LockWatch(Watch):
    """For a database with one running crawl."""

    def __init__(self, database_url: str) -> None:
        self._url = database_url
        self._samples: list[tuple[int, int]] = []
        super().__init__()

    @property
    def held(self) -> float:
        """The mean number of crawl-wide locks that someone has alone."""
        return sum(held for held, _ in self._samples) / len(self._samples)

    @property
    def waiting(self) -> float:
        """The mean number of connections that wait for a lock of any kind."""
        return sum(waiting for _, waiting in self._samples) / len(self._samples)

    def _watch(self) -> None:
        with psycopg.connect(self._url, autocommit=True) as connection:
            while not self._done.wait(random.expovariate(1 / MEAN_INTERVAL)):
                self._samples += connection.execute(_SAMPLE)
