"""Real workers that reach PostgreSQL over a slow link."""

import random

import psycopg

from tests.support.relay import Relay
from tests.support.site import Reply


def test_a_page_of_9_mb_is_stored_once_at_10_mbit(stack, make_database, site):
    body = random.Random(1).randbytes(9_000_000)
    site.route("/", Reply(body=body, headers={"Content-Type": "application/octet-stream"}))
    url = make_database()
    settings = stack.own_servers() | {"CRAWLCTL_DATABASE_URL": url}
    with Relay(url, megabits=10, latency=0.005) as link:
        stack.spawn("worker", **settings | {"CRAWLCTL_DATABASE_URL": link.url})
        status = stack.json("start", site.url("/"), **settings)
        stack.end_processes()
    assert (status["counts"]["fetched"], site.count("/")) == (1, 1)
    assert len(body) < link.bytes_uploaded < 1.1 * len(body)
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT count(*) FROM crawlctl.worker").fetchone() == (1,)
