"""Connections to PostgreSQL, and what becomes of their errors."""

import asyncio
import time
from urllib.parse import urlsplit

import psycopg
import pytest

from crawlctl.rules.errors import StorageUnavailable, TransactionConflict
from crawlctl.store import database as module
from crawlctl.store.database import MAX_TRIES, Database, UnstorableData
from crawlctl.store.uploads import LARGE, Link
from tests.support.relay import Relay


def raising(condition):
    return f"DO $$ BEGIN RAISE {condition} USING MESSAGE = 'the cause'; END $$"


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


async def test_the_loser_of_a_deadlock_is_tried_again(database):
    await database.rows("CREATE SEQUENCE public.begun")
    count = "pg_sequence_last_value('public.begun')"

    def crossing(first, second):
        return database.atomically(
            ("SET LOCAL deadlock_timeout = '50ms'", None),
            (f"SELECT pg_advisory_xact_lock(9, {first})", None),
            ("SELECT nextval('public.begun')", None),
            (f"DO $$ BEGIN WHILE {count} < 2 LOOP END LOOP; END $$", None),
            (f"SELECT pg_advisory_xact_lock(9, {second})", None),
        )

    await asyncio.gather(crossing(1, 2), crossing(2, 1))
    assert await database.value("SELECT last_value FROM public.begun") >= 3


@pytest.mark.parametrize("condition", ["deadlock_detected", "serialization_failure"])
async def test_a_conflict_that_never_ends_is_no_outage(database, monkeypatch, condition):
    monkeypatch.setattr(module, "CONFLICT_PAUSE", 0)
    await database.rows(f"CREATE SEQUENCE public.{condition}")
    with pytest.raises(TransactionConflict, match="in favour of another"):
        await database.atomically(
            (f"SELECT nextval('public.{condition}')", None), (raising(condition), None)
        )
    assert await database.value(f"SELECT last_value FROM public.{condition}") == MAX_TRIES


@pytest.mark.parametrize(
    "query",
    [
        "SELECT misspelt FROM robots",
        "SELECT misspelt()",
        "SELECT (SELECT generate_series(1, 2))",
        "SELECT count(*) FROM crawl FOR UPDATE",
        "SELECT 1 / 0",
        "SELECT currval('url_seq')",
        "INSERT INTO origin DEFAULT VALUES",
        "FETCH absent",
        "DO $$ BEGIN ASSERT false; END $$",
        "DO $$ BEGIN CASE 1 WHEN 2 THEN END CASE; END $$",
    ],
)
async def test_a_fault_of_ours_is_neither_an_outage_nor_a_pages(database, query):
    with pytest.raises(psycopg.Error):
        await database.rows(query)
    with pytest.raises(psycopg.Error):
        await database.atomically((query, None))


@pytest.mark.parametrize("value", ["\0", '"\\u0000"', "{", "[" * 200_000], ids=range(4))
async def test_a_refused_value_is_unstorable_only_in_a_commit(database, value):
    statement = "SELECT %(value)s::jsonb", {"value": value}
    with pytest.raises(UnstorableData):
        await database.atomically(("SELECT", None), statement)
    with pytest.raises(psycopg.Error):
        await database.rows(*statement)


@pytest.mark.parametrize(
    ("query", "sentence"),
    [
        ("SET statement_timeout = 1; SELECT pg_sleep(60)", "cancelled a .* statement_timeout"),
        (raising("lock_not_available"), r"for a lock \(the cause\); raise lock_timeout"),
        (raising("disk_full"), "has a full disk"),
        (raising("out_of_memory"), "is short of resources"),
        (raising("data_corrupted"), "has a fault"),
        ("BEGIN READ ONLY; DELETE FROM origin", "refuses writes"),
        ("SET ROLE pg_monitor; TABLE crawlctl.crawl", "denied a permission"),
        ("SELECT pg_terminate_backend(pg_backend_pid())", "is unavailable"),
    ],
)
async def test_what_an_operator_can_mend_has_its_own_sentence(database, query, sentence):
    with pytest.raises(StorageUnavailable, match=sentence):
        await database.rows(query)


async def test_a_refused_connection_has_its_own_sentence(database, closed_port):
    await database.rows("CREATE ROLE crowded LOGIN PASSWORD 'secret' CONNECTION LIMIT 0")
    url = urlsplit(database.url)
    crowded = url._replace(netloc=f"crowded:secret@{url.hostname}:{url.port}")
    for changed, sentence in [
        (crowded, "has no connection to spare"),
        (crowded._replace(netloc=crowded.netloc.replace("secret", "secret2")), "refused the login"),
        (url._replace(path="/absent"), "has no such database"),
        (url._replace(netloc=f"127.0.0.1:{closed_port}"), r"is unavailable \(Connection refused"),
    ]:
        with pytest.raises(StorageUnavailable, match=sentence) as raised:
            await Database(changed.geturl()).rows("SELECT")
        assert "secret" not in str(raised.value)
    await database.rows("DROP ROLE crowded")


async def test_large_values_arrive_whole_and_before_the_first_statement(database):
    values = {
        "text": "é'\"\\%s" * LARGE,
        "texts": ["", "NULL", None, '{"a\\",b}' * LARGE],
        "blobs": [b"", None, bytes(range(256)) * 1000],
        "uncast": b"\0" * 2 * LARGE,
    }
    before, rows, name = await database.atomically(
        ("SELECT current_setting('crawlctl.upload_2') > ''", None),
        ("SELECT %(text)s::text a, %(texts)b::text[] b, %(blobs)b::bytea[] c, %(uncast)b", values),
        ("SHOW application_name", None),
    )
    assert (before, rows) == ([(True,)], [tuple(values.values())])
    assert name == [("crawlctl worker",)]
    assert await database.value("SELECT current_setting('crawlctl.upload_2')") == ""


def test_values_are_sent_ahead_unless_the_link_has_proved_quick(monkeypatch):
    link, statements = Link(), [("SELECT %(value)s::text", {"value": "x" * 1_000_000})]

    def is_sent_ahead_after(seconds):
        with monkeypatch.context() as patch:
            patch.setattr(time, "perf_counter", iter([0, seconds]).__next__)
            with link.timing(statements):
                pass
        return bool(link.sent_ahead(statements)[0])

    assert link.sent_ahead(statements)[0]
    assert [is_sent_ahead_after(seconds) for seconds in (0.1, 4, 0.1)] == [False, True, False]
    with pytest.raises(StorageUnavailable), link.timing(statements):
        raise StorageUnavailable
    assert link.sent_ahead(statements)[0]
