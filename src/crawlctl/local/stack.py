"""The local stack: PostgreSQL, Temporal and workers, in the background on this machine."""

import os
import sys
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from crawlctl.local import logs
from crawlctl.local.home import Home, Say, Settings, default_home, free_port
from crawlctl.local.postgres import Postgres
from crawlctl.local.supervisor import Supervisor
from crawlctl.local.temporal import Temporal
from crawlctl.local.workers import BROWSER, MAX_WORKERS, PLAIN, Workers, default_count
from crawlctl.rules.errors import ServerUnreachable, UsageError

WORKER_COMMAND = (sys.executable, "-m", "crawlctl", "worker")
SERVERS = ("postgres", "temporal")
LOCK_QUIET_SECONDS = 1
LOCK_SECONDS = 1800  # longer than the holder's own limits for installing and starting


@dataclass(frozen=True)
class StackInfo:
    """Where the stack's parts are. Temporal's addresses, and any pid, are None while it is down."""

    database_url: str = field(repr=False)  # holds the password
    temporal_address: str | None
    web_ui: str | None
    postgres_pid: int | None
    temporal_pid: int | None
    worker_pids: list[int]
    browser_worker_pids: list[int]


class LocalStack:
    """The stack in one home. Any number of processes and threads may use it at once."""

    def __init__(
        self,
        home: Path | None = None,
        say: Say = lambda sentence: None,
        *,
        worker_command: Sequence[str] = WORKER_COMMAND,
    ) -> None:
        """`say` is given sentences on progress, one at a time, but also from other threads."""
        self.home = Path(os.path.realpath(os.path.expanduser(home or default_home())))
        self._say = say = _one_at_a_time(say)
        self._home = Home(self.home)
        self._postgres = Postgres(self._home, say)
        self._temporal = Temporal(self._home, say)
        self._workers = Workers(self._home, say, worker_command)
        self._supervisor = Supervisor(self._home, worker_command)

    def up(self, workers: int | None = None, *, browser: bool = False) -> StackInfo:
        """Start whatever is not running.

        `workers` is remembered until `down`. `browser` is remembered for good, since a crawl
        that needs it may outlast a `down`.
        """
        if workers is not None and not 0 <= workers <= MAX_WORKERS:
            raise UsageError(
                f"The local stack runs 0 to {MAX_WORKERS} workers, not {workers}. "
                "For more, run `crawlctl worker` against your own servers."
            )
        with self._own_errors():
            known = self._load_and_warn()
            if known and known == _wanted(known, workers, browser) and self._is_whole(known):
                return self._describe(known)
            with self._locked():
                return self._bring_up(_wanted(self._settings(), workers, browser))

    def mend(self) -> StackInfo | None:
        """`up` if the stack is wanted, in one step, so that it never undoes a `down`.

        Dead workers are left to a running supervisor, so that its backoff holds.
        """
        with self._own_errors():
            known = self._load_and_warn()
            if not known or not known.wanted:
                return None
            is_supervised = self._supervisor.is_running(known) and not self._dead_servers(known)
            if is_supervised or self._is_whole(known):
                return self._describe(known)
            with self._locked():
                settings = self._settings()
                return self._bring_up(settings) if settings.wanted else None

    def up_database(self) -> StackInfo:
        """Start PostgreSQL only, and report the rest as it is."""
        with self._own_errors():
            known = self._load_and_warn()
            if known and self._postgres.pid(known):
                return self._describe(known)
            with self._locked():
                settings = self._settings()
                self._start_servers(settings, with_temporal=False)
                return self._describe(settings)

    def info(self) -> StackInfo | None:
        """What runs now, or None if this home was never set up. Starts nothing."""
        with self._own_errors():
            settings = self._home.load()
            return self._describe(settings) if settings else None

    def is_wanted(self) -> bool:
        """True after `up` and False after `down`, whatever has crashed since."""
        with self._own_errors():
            settings = self._home.load()
            return settings is not None and settings.wanted

    def down(self) -> bool:
        """Stop the supervisor, the workers, Temporal and PostgreSQL. True if anything ran."""
        with self._own_errors():
            if not self._home.lock.exists() and not self._home.load():
                return False
            with self._locked():
                if settings := self._home.load():
                    self._home.save(replace(settings, wanted=False, workers=None))
                parts = (self._supervisor, self._workers, self._temporal, self._postgres)
                ran = [part.stop() for part in parts]
                return any(ran)

    def is_supervised_by_this_process(self) -> bool:
        """False once the stack is down, has another supervisor, or has lost its home."""
        with self._own_errors():
            return self.is_wanted() and self._supervisor.is_this_process()

    def dead_parts(self) -> list[str]:
        """The names of what the supervisor is to restart. Workers wait for the servers."""
        with self._own_errors():
            settings = self._home.load()
            # Only a command replaces a missing database with an empty one.
            if not (settings and settings.wanted and self._home.postgres.exists()):
                return []
            return self._dead_servers(settings) or self._workers.dead(settings)

    def restart(self, names: Collection[str]) -> None:
        """For the supervisor: start those of these parts that are still dead, and rotate logs."""
        with self._own_errors():
            if not names and not logs.oversized(self._home.logs):
                return
            with self._locked():
                self._rotate_logs()
                if not (dead := [name for name in self.dead_parts() if name in names]):
                    return
                self._say(f"Restarting {', '.join(dead)}.")
                settings = self._settings()
                if dead[0] in SERVERS:
                    self._start_servers(settings, with_temporal=True)
                    self._workers.adjust(settings)  # a port may have changed
                else:
                    self._workers.start(dead, settings)

    def _load_and_warn(self) -> Settings | None:
        if settings := self._home.load():
            self._postgres.warn_if_upgraded(settings)
        return settings

    def _settings(self) -> Settings:
        return self._home.load() or Settings.fresh()

    def _is_whole(self, settings: Settings) -> bool:
        return (
            not self._dead_servers(settings)
            and self._workers.are_as_wanted(settings)
            and self._supervisor.is_as_wanted(settings)
            and not logs.oversized(self._home.logs)
        )

    def _dead_servers(self, settings: Settings) -> list[str]:
        pids = self._postgres.pid(settings), self._temporal.pid(settings)
        return [name for name, pid in zip(SERVERS, pids, strict=True) if pid is None]

    def _bring_up(self, settings: Settings) -> StackInfo:
        if not self._home.postgres.exists():
            self._workers.stop()  # they migrate only as they start, so cannot serve a new database
        self._start_servers(settings, with_temporal=True)
        self._workers.adjust(settings)
        # A new one each time, so that a worker is restarted with this release and environment.
        self._supervisor.stop()
        self._supervisor.start(settings)
        return self._describe(settings)

    def _start_servers(self, settings: Settings, *, with_temporal: bool) -> None:
        """Start those that are down, on their old ports where those are still free."""
        servers: list[Postgres | Temporal] = []
        if not self._postgres.pid(settings):
            self._postgres.stop()
            settings.postgres_port = free_port(settings.postgres_port, settings.ports)
            servers.append(self._postgres)
        if with_temporal and not self._temporal.pid(settings):
            self._temporal.stop()
            settings.temporal_port = free_port(settings.temporal_port, settings.ports)
            settings.ui_port = free_port(settings.ui_port, settings.ports)
            servers.append(self._temporal)
        self._home.save(settings)
        self._rotate_logs()
        _start_together(servers, settings)

    def _rotate_logs(self) -> None:
        for log in logs.oversized(self._home.logs):
            logs.rotate(log)

    def _describe(self, settings: Settings) -> StackInfo:
        temporal_pid = self._temporal.pid(settings)
        return StackInfo(
            database_url=settings.database_url,
            temporal_address=settings.temporal_address if temporal_pid else None,
            web_ui=settings.web_ui if temporal_pid else None,
            postgres_pid=self._postgres.pid(settings),
            temporal_pid=temporal_pid,
            worker_pids=self._workers.pids(PLAIN),
            browser_worker_pids=self._workers.pids(BROWSER),
        )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        if os.name != "posix":
            raise ServerUnreachable(
                "The local stack needs Linux or macOS. Use WSL, or set CRAWLCTL_DATABASE_URL "
                "and TEMPORAL_ADDRESS to your own servers."
            )
        self._home.create()
        lock = FileLock(self._home.lock, mode=0o600)
        try:
            lock.acquire(timeout=LOCK_QUIET_SECONDS)
        except Timeout:
            self._say("Waiting for another command that is starting or stopping the local stack.")
            try:
                lock.acquire(timeout=LOCK_SECONDS)
            except Timeout:
                raise ServerUnreachable(
                    f"Another command has held {self._home.lock} for {LOCK_SECONDS} s. "
                    "End it, then try again."
                ) from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ServerUnreachable(
                f"The local stack in {self.home} cannot be used ({error}). Check that "
                "CRAWLCTL_HOME and CRAWLCTL_CACHE are folders of yours on a disk with free space. "
                f"Logs: {self._home.logs}"
            ) from error


def _one_at_a_time(say: Say) -> Say:
    lock = threading.Lock()

    def say_in_turn(sentence: str) -> None:
        with lock:
            say(sentence)

    return say_in_turn


def _wanted(settings: Settings, workers: int | None, browser: bool) -> Settings:
    if workers is None:
        workers = default_count() if settings.workers is None else settings.workers
    return replace(settings, wanted=True, workers=workers, browser=browser or settings.browser)


def _start_together(servers: Sequence[Postgres | Temporal], settings: Settings) -> None:
    errors: list[Exception] = []

    def start(server: Postgres | Temporal) -> None:
        try:
            server.start(settings)
        except Exception as error:
            errors.append(error)

    # Daemon threads rather than a pool, so that Ctrl-C does not wait for a download.
    threads = [threading.Thread(target=start, args=[server], daemon=True) for server in servers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
