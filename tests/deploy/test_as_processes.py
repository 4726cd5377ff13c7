"""The Compose file's commands and environment, against servers that no local stack started."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import psycopg
import pytest

from crawlctl.local import programs
from crawlctl.local.account import choose_account
from crawlctl.local.home import free_port
from tests.deploy.compose import ROOT
from tests.support.crawling import clean_environment, until


@pytest.fixture
def spawn():
    def stop(process):
        process.send_signal(signal.SIGINT)
        process.wait()

    with ExitStack() as running:

        def spawn(command, **options):
            process = subprocess.Popen([*map(str, command)], **options)
            running.callback(stop, process)
            return process

        yield spawn


@pytest.fixture
def postgres_port(services, spawn, tmp_path):
    settings = services["postgres"]["environment"]
    program = programs.find_postgres(None, tmp_path / "install.log", print)
    account, port, folder = choose_account(tmp_path, program), free_port(), tmp_path / "pg"
    folder.mkdir()
    (folder / "password").write_text(settings["POSTGRES_PASSWORD"])
    account.give(folder)
    login = ["-U", settings["POSTGRES_USER"], "--pwfile", "password", "-A", "scram-sha-256"]
    initdb = [
        *account.prefix,
        program.with_name("initdb"),
        "-D",
        "data",
        "-E",
        "UTF8",
        "--locale=C",
    ]
    subprocess.run([*initdb, "--no-sync", *login], cwd=folder, check=True)
    _, *tuning = services["postgres"]["command"]
    address = ["-h", "127.0.0.1", "-p", port, "-k", ""]
    spawn([*account.prefix, program, "-D", "data", *address, *tuning], cwd=folder)

    def create_database():
        url = f"postgresql://{login[1]}:{settings['POSTGRES_PASSWORD']}@127.0.0.1:{port}/postgres"
        with suppress(psycopg.OperationalError), psycopg.connect(url, autocommit=True) as server:
            return server.execute(f"CREATE DATABASE {settings['POSTGRES_DB']}")

    until(create_database)
    return port


@pytest.fixture
def temporal_port(spawn, tmp_path):
    program, port = programs.find_temporal(tmp_path / "install.log", print), free_port()
    no_news = "--dynamic-config-value=frontend.enableServerVersionCheck=false"
    spawn(
        [program, "server", "start-dev", "--headless", "--ip=127.0.0.1", "-p", port, no_news],
        env=clean_environment(TEMPORAL_VERSION_CHECK_DISABLED="1"),
    )
    health = [program, "operator", "namespace", "describe", "-n", "default"]
    until(lambda: not subprocess.run([*health, "--address", f"127.0.0.1:{port}"]).returncode)
    return port


def entry_point(services):
    """The command service's, without the init process before it and the program after it."""
    words = services["crawlctl"]["entrypoint"][2:-1]
    return [word.replace("/deploy/", f"{ROOT}/deploy/") for word in words]


@pytest.mark.skipif(os.geteuid() != 0, reason="a container starts it as root")
def test_a_command_reads_and_writes_as_the_owner_of_the_hosts_folder(services, tmp_path):
    (tmp_path / "seeds.txt").write_text("private")
    for path in (tmp_path / "seeds.txt", tmp_path):
        os.chown(path, 1234, 4321)
        path.chmod(0o700)
    subprocess.run([*entry_point(services), "cp", "seeds.txt", "export"], cwd=tmp_path, check=True)
    export = tmp_path / "export"
    assert (export.read_text(), export.stat().st_uid, export.stat().st_gid) == (
        "private",
        1234,
        4321,
    )


def test_migrate_workers_and_a_crawl(services, postgres_port, temporal_port, spawn, site, tmp_path):
    def environment(service):
        text = json.dumps(services[service]["environment"])
        text = text.replace("postgres:5432", f"127.0.0.1:{postgres_port}")
        text = text.replace("temporal:7233", f"127.0.0.1:{temporal_port}")
        return clean_environment(CRAWLCTL_HOME=str(tmp_path / "home"), **json.loads(text))

    def is_healthy(port):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as worker:
            worker.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            return b" 200 " in worker.recv(100)

    crawlctl = [sys.executable, "-m", "crawlctl"]
    migrate = [*crawlctl, *services["migrate"]["command"]]
    subprocess.run(migrate, env=environment("migrate"), check=True)
    workers = []
    for _ in range(2):
        port = free_port()  # they share this machine's network, which containers do not
        swaps = {"9090": port, "0.0.0.0": "127.0.0.1"}
        command = [swaps.get(word, word) for word in services["worker"]["command"]]
        workers.append(spawn([*crawlctl, *command], env=environment("worker")))
        until(lambda port=port: is_healthy(port))

    seed = site.page("/", [site.page(f"/{number}") for number in range(50)])
    (tmp_path / "seeds.txt").write_text(seed)

    def run(*arguments):
        command = [*entry_point(services), *crawlctl, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment("crawlctl"))

    status = json.loads(run("start", seed, "--seeds", "seeds.txt", "--delay", "0", "--json"))
    assert (status["counts"]["fetched"], len(site.targets()), status["workers"]) == (51, 51, 2)
    assert status["web_ui"].startswith("http://127.0.0.1:8233/")
    run("export", status["name"], "-o", "pages.parquet")
    assert (tmp_path / "pages.parquet").read_bytes().startswith(b"PAR1")
    assert not (tmp_path / "home").exists()
    for worker in workers:
        worker.terminate()
    assert [worker.wait() for worker in workers] == [0, 0]
