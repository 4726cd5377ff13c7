"""The local stack with real servers. Most tests share one, and each begins by mending it."""

import asyncio
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest
from temporalio.client import Client

from crawlctl.local import logs, workers
from crawlctl.local.processes import wait_until
from crawlctl.local.stack import LocalStack
from crawlctl.rules.errors import ServerUnreachable, UsageError


@pytest.fixture(scope="module")
def stack(make_stack):
    return make_stack()


@pytest.fixture
def info(stack):
    info = stack.up(1)
    started(stack, info.worker_pids[0])
    return info


def started(stack, pid):
    report = stack.home / f"{pid}.started"
    assert wait_until(report.exists, 30)
    return json.loads(report.read_text())


def query(info, statement):
    with psycopg.connect(info.database_url) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def start_workflow(info, name):
    client = await Client.connect(info.temporal_address)
    await client.start_workflow("Any", id=name, task_queue="nobody")


async def workflow_id(info, name):
    client = await Client.connect(info.temporal_address)
    return (await client.get_workflow_handle(name).describe()).id


def test_an_unused_home_is_left_untouched(tmp_path):
    stack = LocalStack(tmp_path / "home")
    assert (stack.info(), stack.mend(), stack.is_wanted(), stack.down()) == (None, None, 0, 0)
    assert not stack.home.exists()


def test_simultaneous_ups_clear_half_finished_work_and_start_one_stack(make_stack):
    stack = make_stack()
    for name in ("postgres.new/PG_VERSION", "temporal/unfinished", "temporal/temporal.db"):
        (stack.home / name).parent.mkdir(parents=True, exist_ok=True)
        (stack.home / name).write_text("half")
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: make_stack(stack.home).up(), range(2))
    assert first == second
    assert len(first.worker_pids) == workers.default_count()
    assert query(first, "SELECT current_database()") == "crawlctl"
    assert stack.down()


def test_the_database_is_utf8_and_durable(info):
    assert query(info, "SHOW server_encoding") == "UTF8"
    assert query(info, "SHOW fsync") == query(info, "SHOW synchronous_commit") == "on"
    assert query(info, "SHOW max_connections") == "200"


def test_servers_listen_on_loopback_only(info):
    sockets = psutil.Process(info.temporal_pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert query(info, "SHOW listen_addresses") == "127.0.0.1"
    assert query(info, "SHOW unix_socket_directories") == ""


def test_the_password_is_needed_and_kept_private(stack, info):
    with pytest.raises(psycopg.OperationalError, match="authentication failed"):
        psycopg.connect(info.database_url, password="wrong")
    assert (stack.home / "stack.json").stat().st_mode & 0o777 == 0o600
    visible = [repr(info), *(log.read_text() for log in (stack.home / "logs").iterdir())]
    for pid in (info.postgres_pid, info.temporal_pid, *info.worker_pids):
        visible += psutil.Process(pid).cmdline()
    assert urlsplit(info.database_url).password not in "".join(visible)


def test_a_running_stack_is_found_without_heavy_imports(stack, info):
    script = (
        "import sys; from crawlctl.local.stack import LocalStack;"
        "print(LocalStack().up().postgres_pid,"
        "*{'psycopg', 'temporalio', 'rattler', 'psutil', 'filelock'} & set(sys.modules))"
    )
    environment = os.environ | {"CRAWLCTL_HOME": str(stack.home)}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.split() == [str(info.postgres_pid)]


def test_workers_scale_and_the_number_is_remembered(stack, info):
    three = stack.up(3).worker_pids
    assert three[:1] == info.worker_pids
    started(stack, three[2])
    os.kill(three[1], signal.SIGKILL)
    assert wait_until(lambda: is_gone(three[1]), 10)
    mended = stack.up().worker_pids
    assert [pid in three for pid in mended] == [True, False, True]
    assert stack.up(0).worker_pids == stack.up().worker_pids == []
    assert all(map(is_gone, mended))
    assert "asked to stop" in (stack.home / "logs/worker-3.log").read_text()


def test_a_browser_worker_is_remembered_and_ignores_the_users_temporal(stack, info, monkeypatch):
    monkeypatch.setenv("TEMPORAL_API_KEY", "for another server")
    pids = stack.up(browser=True).browser_worker_pids
    assert stack.up().browser_worker_pids == pids
    report = started(stack, *pids)
    assert report["arguments"] == ["--allow-code", "--browser"]
    assert report["environment"]["CRAWLCTL_DATABASE_URL"] == info.database_url
    assert {k: v for k, v in report["environment"].items() if k.startswith("TEMPORAL_")} == {
        "TEMPORAL_ADDRESS": info.temporal_address,
        "TEMPORAL_NAMESPACE": "default",
        "TEMPORAL_CONFIG_FILE": os.devnull,
    }


def test_killed_servers_return_with_their_data_and_addresses(stack, info):
    query(info, "CREATE TABLE kept AS SELECT 7 AS value")
    asyncio.run(start_workflow(info, "kept"))
    with psycopg.connect(info.database_url) as connection:
        lingering = connection.info.backend_pid
        os.kill(lingering, signal.SIGSTOP)
        os.kill(info.postgres_pid, signal.SIGKILL)
        os.kill(info.temporal_pid, signal.SIGKILL)
        assert wait_until(lambda: stack.info().postgres_pid is stack.info().temporal_pid, 10)
        after = stack.mend()
    assert is_gone(lingering)
    assert (after.database_url, after.web_ui) == (info.database_url, info.web_ui)
    assert (after.temporal_address, after.worker_pids) == (info.temporal_address, info.worker_pids)
    assert query(after, "SELECT value FROM kept") == 7
    assert asyncio.run(workflow_id(after, "kept")) == "kept"


def test_a_taken_port_is_replaced_and_workers_follow(stack, info):
    os.kill(info.temporal_pid, signal.SIGKILL)
    assert wait_until(lambda: not psutil.pid_exists(info.temporal_pid), 10)
    with socket.create_server(("127.0.0.1", int(info.temporal_address.split(":")[1]))):
        after = stack.up()
    assert after.temporal_address != info.temporal_address
    assert is_gone(info.worker_pids[0])
    environment = started(stack, after.worker_pids[0])["environment"]
    assert environment["TEMPORAL_ADDRESS"] == after.temporal_address


def test_temporal_starts_afresh_when_its_file_is_deleted(stack, info):
    asyncio.run(start_workflow(info, "lost"))
    (stack.home / "temporal/temporal.db").unlink()
    after = stack.up()
    assert is_gone(info.temporal_pid)
    asyncio.run(start_workflow(after, "lost"))  # refused if the first still existed


def test_lost_settings_and_server_records_cost_no_data(stack, info):
    query(info, "CREATE TABLE survivor AS SELECT 8 AS value")
    (stack.home / "stack.json").write_text("{")
    for name in ("postgres", "temporal"):
        (stack.home / "run" / f"{name}.json").unlink()
    after = stack.up(1)
    assert all(map(is_gone, [info.postgres_pid, info.temporal_pid, *info.worker_pids]))
    assert query(after, "SELECT value FROM survivor") == 8


def test_a_large_log_is_rotated_under_its_writer(stack, info):
    log = stack.home / "logs/worker-1.log"
    os.truncate(log, logs.MAX_LOG_BYTES + 5)
    assert stack.up() == info
    stack.up(0)
    assert log.read_text() == "asked to stop\n"
    assert log.with_suffix(".log.1").stat().st_size == logs.MAX_LOG_BYTES


def test_down_ends_even_frozen_processes_and_only_up_undoes_it(stack, info):
    pids = [info.postgres_pid, info.temporal_pid, *info.worker_pids]
    (stack.home / "logs/worker-1.log").write_text("")
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    assert stack.is_wanted()
    assert stack.down()
    assert all(map(is_gone, pids))
    assert (stack.home / "logs/worker-1.log").read_text() == "asked to stop\n"
    assert not stack.down()
    assert stack.mend() is None

    alone = stack.up_database()
    assert query(alone, "SELECT 1") == 1
    assert (alone.temporal_pid, alone.temporal_address, alone.worker_pids) == (None, None, [])
    assert not stack.is_wanted()


def test_a_server_that_cannot_start_says_why_and_where_its_log_is(stack):
    stack.up_database()
    stack.down()
    overrides = stack.home / "postgres/postgresql.auto.conf"
    overrides.write_text("shared_buffers = 'plenty'\n")
    with pytest.raises(ServerUnreachable, match=r"contains errors.*logs/postgres\.log"):
        stack.up_database()
    overrides.write_text("")
    assert stack.up_database().postgres_pid


def test_workers_are_replaced_along_with_a_deleted_database(stack, info):
    shutil.move(stack.home / "postgres", stack.home / "discarded")
    os.kill(info.postgres_pid, signal.SIGQUIT)
    after = stack.up()
    assert is_gone(info.worker_pids[0])
    assert query(after, "SELECT count(*) FROM pg_stat_user_tables") == 0


def test_a_damaged_data_folder_is_never_overwritten(tmp_path):
    (tmp_path / "postgres/base").mkdir(parents=True)
    with pytest.raises(ServerUnreachable, match="PG_VERSION is missing"):
        LocalStack(tmp_path).up_database()
    assert (tmp_path / "postgres/base").exists()


def test_a_home_that_is_a_file_is_a_clear_error(tmp_path):
    (tmp_path / "home").touch()
    with pytest.raises(ServerUnreachable, match="CRAWLCTL_HOME"):
        LocalStack(tmp_path / "home").up()


@pytest.mark.parametrize("count", [-1, workers.MAX_WORKERS + 1])
def test_an_impossible_number_of_workers_is_refused(tmp_path, count):
    with pytest.raises(UsageError, match="0 to 16 workers"):
        LocalStack(tmp_path).up(count)
