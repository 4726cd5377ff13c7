import pytest

from crawlctl.store.database import connect_blocking
from crawlctl.store.schema.declared import create_declared
from crawlctl.store.schema.migrate import changing_schema, upgrade
from tests.store.catalog import catalog

# A change that a migration might make alone, and the object in which it must show.
DRIFT = [
    ("CREATE TABLE extra ()", "relation extra"),
    ("ALTER TABLE robots SET UNLOGGED", "relation robots"),
    ("ALTER TABLE tally SET (fillfactor = 21)", "relation tally"),
    ("ALTER TABLE body SET (toast.autovacuum_enabled = off)", "relation body"),
    ("ALTER VIEW v_crawls SET (security_invoker = on)", "relation v_crawls"),
    ("GRANT SELECT ON crawl TO PUBLIC", "relation crawl"),
    ("ALTER TABLE seed ADD extra text", "column seed.extra"),
    ("ALTER TABLE seed DROP site, ADD site text NOT NULL", "column seed.site"),  # its place
    ("ALTER TABLE seed ALTER number TYPE bigint", "column seed.number"),
    ('ALTER TABLE seed ALTER site TYPE text COLLATE "C"', "column seed.site"),
    ("ALTER TABLE seed ALTER site DROP NOT NULL", "column seed.site"),
    ("ALTER TABLE url ALTER found_at SET DEFAULT now()", "column url.found_at"),
    ("ALTER TABLE lane ALTER ready DROP EXPRESSION", "column lane.ready"),
    ("ALTER TABLE batch ALTER id SET GENERATED ALWAYS", "column batch.id"),
    ("ALTER TABLE body ALTER zstd SET STORAGE EXTENDED", "column body.zstd"),
    ("ALTER TABLE page ALTER head SET COMPRESSION pglz", "column page.head"),
    ("ALTER TABLE url ALTER depth SET (n_distinct = 10)", "column url.depth"),
    ("ALTER TABLE url DROP CONSTRAINT url_state_is_known", "constraint url.url_state_is_known"),
    (
        "ALTER TABLE schedule DROP CONSTRAINT schedule_has_one_timing,"
        "ADD CONSTRAINT schedule_has_one_timing CHECK (every IS NULL OR cron IS NULL)",
        "constraint schedule.schedule_has_one_timing",
    ),
    (
        "ALTER TABLE run DROP CONSTRAINT run_crawl_id_fkey,"
        "ADD FOREIGN KEY (crawl_id) REFERENCES crawl",  # with no cascade
        "constraint run.run_crawl_id_fkey",
    ),
    (
        "DROP INDEX url_done; CREATE INDEX url_done ON url (crawl_id, seq) WHERE seq > 0",
        "index url_done",
    ),
    (
        "DROP INDEX run_of_crawl; CREATE INDEX run_of_crawl ON run (repeats DESC)",
        "index run_of_crawl",
    ),
    ("ALTER SEQUENCE url_seq CACHE 10", "sequence url_seq"),
    ("ALTER TABLE url ALTER id SET INCREMENT BY 2", "sequence url_id_seq"),
    ("ALTER FUNCTION redirect_chain VOLATILE", "function redirect_chain(bigint)"),
    (
        "CREATE OR REPLACE FUNCTION count_insert() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN RETURN NULL; END'",
        "function count_insert()",
    ),
    ("DROP TRIGGER count_insert ON url", "trigger url.count_insert"),
    ("ALTER TABLE url DISABLE TRIGGER count_update", "trigger url.count_update"),
    (
        "CREATE OR REPLACE VIEW v_crawls AS "
        "SELECT name AS crawl, state, stop_reason, created_at, finished_at FROM crawl",
        "view v_crawls",
    ),
    ("CREATE TYPE mood AS ENUM ('calm')", "other type mood"),
]


@pytest.fixture(scope="module")
def declared(make_database):
    url = make_database()
    with changing_schema(url) as connection:
        create_declared(connection)
    with connect_blocking(url) as connection:
        return catalog(connection)


@pytest.fixture(scope="module")
def migrated(make_database):
    url = make_database()
    upgrade(url)
    with connect_blocking(url) as connection:
        yield connection


def test_the_migrated_schema_equals_the_declared_one(migrated, declared):
    assert catalog(migrated) == declared


@pytest.mark.parametrize(("change", "name"), DRIFT, ids=[name for _, name in DRIFT])
def test_drift_is_caught(migrated, declared, change, name):
    before = catalog(migrated)
    with migrated.transaction(force_rollback=True):
        migrated.execute(change)
        assert before.get(name) == declared.get(name) != catalog(migrated).get(name)
