"""Bring a database up to this release's schema, safely when several processes start at once."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crawlctl.rules.errors import CrawlctlError
from crawlctl.store.database import (
    Database,
    connect_blocking,
    repeated_on_conflict,
    translated_errors,
)
from crawlctl.store.schema.revisions import VERSIONS, latest_revision

if TYPE_CHECKING:
    import sqlalchemy

MIGRATION_LOCK = "SELECT pg_advisory_xact_lock(2, 0)"

# Running workers and exports use the tables in any order. To wait long for one while holding
# another would hold up everyone, so an upgrade takes all at its start, or lets all go and tries
# again. Heartbeats begin at `worker` and commits at `batch`: with those held, no new ones come.
LOCK_TABLES = """
DO $$
DECLARE
    tables text := (
        SELECT string_agg(
            quote_ident(tablename), ', ' ORDER BY tablename <> 'worker', tablename <> 'batch'
        )
        FROM pg_tables WHERE schemaname = 'crawlctl' AND pg_has_role(tableowner, 'USAGE')
    );
BEGIN
    SET LOCAL lock_timeout = '300 ms';
    LOOP
        BEGIN
            EXECUTE 'LOCK TABLE ' || tables;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            PERFORM pg_sleep(0.3);
        END;
    END LOOP;
    SET LOCAL lock_timeout TO DEFAULT;
END $$
"""


@repeated_on_conflict  # a migration can deadlock with the workers that are running
async def ensure_schema(database: Database) -> str:
    """Migrate if need be, and return the database's id."""
    revision = None
    if await database.value("SELECT to_regclass('crawlctl.alembic_version') IS NOT NULL"):
        revision = await database.value("SELECT version_num FROM alembic_version")
    if revision is None or revision < latest_revision():
        await asyncio.to_thread(upgrade, database.url)
    elif revision > latest_revision():
        raise CrawlctlError(
            f"The database has schema {revision}, from a later release; upgrade crawlctl."
        )
    return str(await database.value("SELECT id FROM installation"))


def upgrade(url: str, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.migration import MigrationContext

    config = Config()
    config.set_main_option("script_location", str(VERSIONS.parent).replace("%", "%%"))
    with changing_schema(url) as connection:
        current = MigrationContext.configure(connection).get_current_revision()
        if current is not None and current < latest_revision():
            connection.exec_driver_sql(LOCK_TABLES)
        config.attributes["connection"] = connection
        command.upgrade(config, revision)


@contextmanager
def changing_schema(url: str) -> Iterator["sqlalchemy.Connection"]:
    """A transaction in the schema `crawlctl`, which one process has at a time."""
    import sqlalchemy

    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=lambda: connect_blocking(url),
        poolclass=sqlalchemy.NullPool,
    )
    with translated_errors(url):
        try:
            with engine.begin() as connection:
                connection.exec_driver_sql(MIGRATION_LOCK)
                if not sqlalchemy.inspect(connection).has_schema("crawlctl"):
                    connection.exec_driver_sql("CREATE SCHEMA crawlctl")
                connection.exec_driver_sql("SET search_path = crawlctl")
                yield connection
        except sqlalchemy.exc.DBAPIError as error:
            raise error.orig or error from None
