"""What a crawl adds to PostgreSQL, for the sizing model."""

from collections.abc import Mapping
from typing import NamedTuple

import psycopg
from psycopg import sql

from bench import BenchError

TABLES = ("url", "page", "attempt", "body")
DURABILITY = ("fsync", "synchronous_commit", "full_page_writes")


class Size(NamedTuple):
    rows: int
    bytes: int  # with indexes, TOAST and dead rows


def table_sizes(database_url: str) -> dict[str, Size]:
    query = sql.SQL("SELECT count(*), pg_total_relation_size(%s) FROM crawlctl.{}")
    with psycopg.connect(database_url) as connection:
        return {
            table: Size(*row)
            for table in TABLES
            for row in connection.execute(
                query.format(sql.Identifier(table)), [f"crawlctl.{table}"]
            )
        }


def all_bytes(database_url: str) -> int:
    """Of every table that crawlctl has, with indexes, TOAST and dead rows."""
    query = (
        "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class "
        "WHERE relnamespace = 'crawlctl'::regnamespace AND relkind = 'r'"
    )
    with psycopg.connect(database_url) as connection:
        return sum(size for (size,) in connection.execute(query))


def growth(before: Mapping[str, Size], after: Mapping[str, Size]) -> dict[str, Size]:
    return {
        table: Size(size.rows - before[table].rows, size.bytes - before[table].bytes)
        for table, size in after.items()
    }


def require_durability(database_url: str) -> None:
    query = "SELECT name FROM pg_settings WHERE name = ANY(%s) AND setting = 'off'"
    with psycopg.connect(database_url) as connection:
        if off := [name for (name,) in connection.execute(query, [list(DURABILITY)])]:
            raise BenchError(f"PostgreSQL is not durable: {', '.join(off)} is off.")


def settle(database_url: str) -> None:
    """Do now the upkeep that a bulk load leaves for the following minutes."""
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE")
        connection.execute("CHECKPOINT")


def inbox_rows(database_url: str) -> int:
    """How many have been written, each a group of links that one worker passed to another."""
    query = "SELECT pg_sequence_last_value(pg_get_serial_sequence('crawlctl.inbox', 'id'))"
    with psycopg.connect(database_url) as connection:
        return sum(last or 0 for (last,) in connection.execute(query))
