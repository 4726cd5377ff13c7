"""Behind a real PgBouncer."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

import psycopg
import pytest

from crawlctl.local.home import free_port
from crawlctl.rules.errors import StorageUnavailable
from crawlctl.store import pooler
from crawlctl.store.database import Database
from tests.support.crawling import until

SENTENCE = r"PgBouncer .*; set pool_mode = session, or connect to PostgreSQL directly\."

pytestmark = pytest.mark.skipif(not shutil.which("pgbouncer"), reason="pgbouncer is not installed")


@contextmanager
def pgbouncer(database_url, **settings):
    """Gives the URL of the same database through it."""
    url, port = urlsplit(database_url), free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        settings |= {
            "listen_addr": "127.0.0.1",
            "listen_port": port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": folder / "users",
        }
        lines = [f"{key} = {value}" for key, value in settings.items()]
        lines = ["[databases]", f"* = host={url.hostname} port={url.port}", "[pgbouncer]", *lines]
        (folder / "ini").write_text("\n".join(lines))
        (folder / "users").write_text(f'"{url.username}" "{unquote(url.password)}"\n')
        user = None
        if os.getuid() == 0:  # it refuses to run as root
            shutil.chown(folder, user := "nobody")
        pooled = database_url.replace(f":{url.port}/", f":{port}/")
        with subprocess.Popen(["pgbouncer", "--quiet", folder / "ini"], user=user) as process:
            try:
                until(lambda: _answers(pooled))
                yield pooled
            finally:
                process.kill()


def _answers(url):
    with suppress(psycopg.OperationalError), psycopg.connect(url, autocommit=True) as connection:
        return connection.execute("SELECT 1").fetchone()


@pytest.mark.parametrize(
    ("idle", "settings"),
    [
        (1, {}),
        (1, {"default_pool_size": 1}),
        (4, {}),
        (4, {"server_round_robin": 1}),
        (1, {"pool_mode": "statement"}),
    ],
    ids=str,
)
async def test_transaction_mode_is_refused_and_no_setting_stays(database_url, idle, settings):
    with pgbouncer(database_url, **{"pool_mode": "transaction"} | settings) as url:
        with ExitStack() as transactions:
            for _ in range(idle if idle > 1 else 0):
                transactions.enter_context(psycopg.connect(url)).execute("SELECT")
        for _ in range(3):
            with pytest.raises(StorageUnavailable, match=SENTENCE):
                await Database(url).rows("SELECT")
        with psycopg.connect(url, autocommit=True) as other:
            assert "crawlctl" not in other.execute("SHOW search_path").fetchone()[0]


async def test_a_pool_of_sessions_with_none_to_spare_is_not_mistaken(database_url, monkeypatch):
    monkeypatch.setattr(pooler, "PATIENCE", 0.2)
    with pgbouncer(database_url, pool_mode="session", default_pool_size=1) as url:
        database = Database(url)
        assert await database.value("SELECT count(*) FROM crawl") == 0
        await database.close()


@pytest.mark.parametrize("command", ["status", "worker"])
def test_commands_and_workers_name_the_pooler_and_the_fix(stack, command):
    with pgbouncer(stack.info.database_url, pool_mode="transaction") as url:
        settings = stack.own_servers() | {"CRAWLCTL_DATABASE_URL": url}
        assert re.search(SENTENCE, stack.run(command, status=3, **settings).stderr)


def test_a_crawl_works_in_session_mode(stack, make_database, site):
    site.page("/", ["/a"])
    site.page("/a")
    with pgbouncer(make_database(), pool_mode="session") as url:
        settings = stack.own_servers() | {"CRAWLCTL_DATABASE_URL": url}
        stack.spawn("worker", **settings)
        status = stack.json("start", site.url("/"), "--delay", 0, **settings)
    assert status["counts"]["fetched"] == 2
