"""The stack's PostgreSQL server."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from crawlctl.local import processes, programs
from crawlctl.local.account import Account, choose_account
from crawlctl.local.home import DATABASE, LOOPBACK, ROLE, Home, Say, Settings, private
from crawlctl.local.installed import InstalledFiles
from crawlctl.local.server import await_start, digest, failure
from crawlctl.rules.errors import ServerUnreachable

START_SECONDS = 600  # recovery after a crash may have gigabytes to replay
STOP_SECONDS = 60
PROGRAMS = ("postgres", "initdb")

ACCESS = f"host all all {LOOPBACK}/32 scram-sha-256\n"
TUNING = """\
# crawlctl writes this file at each start. Override a value with ALTER SYSTEM.
max_connections = 200
fsync = on
synchronous_commit = on
shared_buffers = {shared_buffers}MB
work_mem = 16MB
maintenance_work_mem = 128MB
# Rare checkpoints, since each makes every index page be logged whole again.
max_wal_size = 2GB
checkpoint_timeout = 15min
# A queue leaves dead rows quickly, and its statistics age as quickly.
autovacuum_naptime = 10s
autovacuum_vacuum_scale_factor = 0.05
autovacuum_vacuum_cost_limit = 2000
random_page_cost = 1.1
# Both cost more to start than these short statements take.
jit = off
max_parallel_workers_per_gather = 0
# Loaded now, since the copy that a package upgrade leaves may not fit the running server.
shared_preload_libraries = 'plpgsql'
timezone = 'UTC'
log_timezone = 'UTC'
log_checkpoints = off
# A failed statement may hold a crawl's headers.
log_min_error_statement = panic
log_error_verbosity = terse
"""


class Postgres:
    def __init__(self, home: Home, say: Say) -> None:
        self._home = home
        self._say = say
        self._data = home.postgres
        self._draft = home.path / "postgres.new"
        self._log = home.logs / "postgres.log"
        self._pid_file = processes.PidFile(home.run / "postgres.json")
        self._files = InstalledFiles(home.run / "postgres-files.json")
        self._has_warned = False

    def pid(self, settings: Settings) -> int | None:
        process = self._pid_file.serving(digest(settings.database_url))
        return process.pid if process and self._data.exists() else None

    def warn_if_upgraded(self, settings: Settings) -> None:
        """Only a warning, given once, since the server mostly goes on working."""
        if not self._has_warned and (file := self._files.changed()) and self.pid(settings):
            self._has_warned = True
            self._say(
                f"PostgreSQL was upgraded or removed while it ran ({file} has changed), and may "
                "fail until you restart the local stack: run `crawlctl down`, then `crawlctl up`."
            )

    def start(self, settings: Settings) -> None:
        """Start the server, which `stop` has cleared away, and wait until it takes connections."""
        install_log = self._home.logs / "install-postgres.log"
        program = programs.find_postgres(self._major(), install_log, self._say)
        account = choose_account(self._home.path, program)
        self._say("Starting PostgreSQL.")
        if not (self._data / "PG_VERSION").exists():
            self._create(program, account, settings.password)
        account.give(self._data)
        # PostgreSQL would take a zombie, or a stranger with the old pid, for a running server.
        (self._data / "postmaster.pid").unlink(missing_ok=True)
        _write(self._data / "crawlctl.conf", _tuning(), account)
        self._ensure_password(self._data, program, account, settings.password)
        self._files.record(program)
        address = ["-h", LOOPBACK, "-p", str(settings.postgres_port), "-k", ""]
        process = self._pid_file.spawn(
            [*account.prefix, str(program), "-D", str(self._data), *address],
            cwd=self._data,
            env=_environment(),
            log=self._log,
        )
        await_start("PostgreSQL", process, self._is_ready, START_SECONDS, self._log)
        self._pid_file.mark_ready(process, digest(settings.database_url))

    def stop(self) -> bool:
        """Shut down fast, then kill what a crash left behind. True if anything ran."""
        for process in processes.working_in(self._data, PROGRAMS):
            process.send(signal.SIGCONT)  # shutdown waits for every backend
        ran = processes.stop([self._pid_file], signal.SIGINT, STOP_SECONDS)
        self._files.forget()
        for folder in (self._data, self._draft):
            # Again and again, since an unrecorded server forks while we look.
            for _ in range(3):
                if not (strays := processes.working_in(folder, PROGRAMS)):
                    break
                processes.kill(strays)
                ran = True
        if left := processes.working_in(self._data, PROGRAMS):
            raise ServerUnreachable(
                f"PostgreSQL's process {left[0].pid} cannot be ended, so the disk under "
                f"{self._data} may be stuck. Check it, then try again. Log: {self._log}"
            )
        return ran

    def _major(self) -> int | None:
        """The major version that made the data folder, which no other can read."""
        try:
            return int((self._data / "PG_VERSION").read_text())
        except (FileNotFoundError, ValueError):
            if not self._data.exists() or not any(self._data.iterdir()):
                return None
        raise ServerUnreachable(
            f"{self._data} is not a PostgreSQL data folder, as its PG_VERSION is missing or "
            "damaged. Restore it from a backup, or move it away to start with an empty database."
        )

    def _create(self, program: Path, account: Account, password: str) -> None:
        """Build the data folder under another name, so that it is there whole or not at all."""
        draft = self._draft
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        account.give(draft)
        options = ["-U", ROLE, "--auth=reject", "--encoding=UTF8", "--locale=C"]
        self._run(draft, account, [str(program.with_name("initdb")), "-D", str(draft), *options])
        self._execute(draft, program, account, f"CREATE DATABASE {DATABASE}")
        self._ensure_password(draft, program, account, password)
        _write(draft / "pg_hba.conf", ACCESS, account)
        with open(draft / "postgresql.conf", "a") as config:
            config.write("include 'crawlctl.conf'\n")
        draft.rename(self._data)

    def _ensure_password(self, data: Path, program: Path, account: Account, password: str) -> None:
        """Set the password unless it is set: the home's settings may be newer than its data."""
        mark = data / "crawlctl.password-digest"
        if not mark.exists() or mark.read_text() != digest(password):
            literal = password.replace("'", "''")
            self._execute(data, program, account, f"ALTER ROLE {ROLE} PASSWORD '{literal}'")
            _write(mark, digest(password), account)

    def _execute(self, data: Path, program: Path, account: Account, statement: str) -> None:
        """Run a statement with no server listening. It goes by pipe, and into no log."""
        options = ["-c", "exit_on_error=on", "-c", "log_min_error_statement=panic"]
        command = [str(program), "--single", "-D", str(data), *options, "postgres"]
        self._run(data, account, command, statement + "\n")

    def _run(self, data: Path, account: Account, command: list[str], text: str = "") -> None:
        with open(self._log, "ab", opener=private) as log:
            result = subprocess.run(
                [*account.prefix, *command],
                input=text.encode(),
                cwd=data,
                env=_environment(),
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
        if result.returncode:
            raise failure("PostgreSQL's data folder could not be prepared", self._log)

    def _is_ready(self) -> bool:
        # The eighth line is the server's own word on it, which pg_ctl reads too.
        try:
            lines = (self._data / "postmaster.pid").read_bytes().splitlines()
        except FileNotFoundError:
            return False
        return len(lines) >= 8 and lines[7].strip() == b"ready"


def _tuning() -> str:
    import psutil

    an_eighth_of_memory = psutil.virtual_memory().total // 2**20 // 8
    return TUNING.format(shared_buffers=max(128, min(512, an_eighth_of_memory)))


def _environment() -> dict[str, str]:
    """None of the user's, which may hold secrets or settings meant for another server."""
    libraries = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
    return {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", **libraries}


def _write(path: Path, text: str, account: Account) -> None:
    # The folder is another user's when we are root, so no link in it is followed.
    path.unlink(missing_ok=True)
    with open(path, "x", opener=private) as file:
        file.write(text)
        if account.owner:
            os.fchown(file.fileno(), *account.owner)
