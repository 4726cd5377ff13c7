"""The stack's worker processes."""

import os
import signal
from collections.abc import Collection, Sequence

from crawlctl.local import processes
from crawlctl.local.home import Home, Say, Settings
from crawlctl.local.processes import PidFile
from crawlctl.local.server import digest
from crawlctl.local.temporal import NAMESPACE
from crawlctl.reading.pool.cores import usable_cores
from crawlctl.rules import body_store
from crawlctl.rules.version import VERSION
from crawlctl.store.schema.revisions import latest_revision

MAX_DEFAULT_WORKERS = 4
MAX_WORKERS = 16  # ten connections each, of PostgreSQL's 200
STOP_SECONDS = 30

PLAIN = "worker"
BROWSER = "browser-worker"


def default_count() -> int:
    """One for each core that this process may use, up to a limit."""
    return min(usable_cores(), MAX_DEFAULT_WORKERS)


class Workers:
    def __init__(self, home: Home, say: Say, command: Sequence[str]) -> None:
        self._home = home
        self._say = say
        self._command = command

    def pids(self, kind: str) -> list[int]:
        return [process.pid for file in self._recorded(kind) if (process := file.alive())]

    def are_as_wanted(self, settings: Settings) -> bool:
        return not self._unwanted(settings) and not self._missing(settings)

    def dead(self, settings: Settings) -> list[str]:
        """The names, like worker-1, of those that should run and do not."""
        return [file.path.stem for file in self._missing(settings)]

    def adjust(self, settings: Settings) -> None:
        """Stop those that are surplus, or of old settings or an old release. Start the missing."""
        self._stop(self._unwanted(settings))
        if missing := self._missing(settings):
            self._say(f"Starting {_count(missing)}.")
            self.start([file.path.stem for file in missing], settings)

    def start(self, names: Collection[str], settings: Settings) -> None:
        for name in names:
            file = self._pid_file(name)
            process = file.spawn(
                [
                    *self._command,
                    "--allow-code",
                    *(["--browser"] if name.startswith(BROWSER) else []),
                ],
                cwd=self._home.path,
                env=_environment(settings),
                log=self._home.logs / f"{name}.log",
            )
            file.mark_ready(process, setup_digest(settings))

    def stop(self) -> bool:
        """True if any ran."""
        return self._stop(self._recorded(PLAIN) + self._recorded(BROWSER))

    def _stop(self, files: list[PidFile]) -> bool:
        if alive := [file for file in files if file.alive()]:
            self._say(f"Stopping {_count(alive)}.")
        return processes.stop(files, signal.SIGTERM, STOP_SECONDS)

    def _recorded(self, kind: str) -> list[PidFile]:
        return [PidFile(path) for path in sorted(self._home.run.glob(f"{kind}-*.json"))]

    def _wanted(self, settings: Settings) -> list[PidFile]:
        count = default_count() if settings.workers is None else settings.workers
        names = [f"{PLAIN}-{number}" for number in range(1, count + 1)]
        if settings.browser:
            names.append(f"{BROWSER}-1")
        return [self._pid_file(name) for name in names]

    def _pid_file(self, name: str) -> PidFile:
        return PidFile(self._home.run / f"{name}.json")

    def _missing(self, settings: Settings) -> list[PidFile]:
        return [file for file in self._wanted(settings) if not file.alive()]

    def _unwanted(self, settings: Settings) -> list[PidFile]:
        wanted = {file.path for file in self._wanted(settings)}
        return [
            file
            for file in self._recorded(PLAIN) + self._recorded(BROWSER)
            if file.path not in wanted
            or not (process := file.serving(setup_digest(settings)))
            or _lacks_store_settings(process.pid)
        ]


def _lacks_store_settings(pid: int) -> bool:
    """Only a command that names a body store has a say. Asking the process keeps them off disk."""
    if not os.environ.get(body_store.SETTING):
        return False
    import psutil

    try:
        its = psutil.Process(pid).environ()
    except psutil.Error:
        return False
    return body_store.provider_settings(its) != body_store.provider_settings(os.environ)


def setup_digest(settings: Settings) -> str:
    """Stands for the addresses and the release that a process was started with."""
    return digest(settings.database_url, settings.temporal_address, VERSION, latest_revision())


def _environment(settings: Settings) -> dict[str, str]:
    # The user's Temporal and libpq settings are meant for other servers.
    return processes.environment_without("TEMPORAL_", "PG") | {
        "CRAWLCTL_DATABASE_URL": settings.database_url,
        "CRAWLCTL_WEB_UI": settings.web_ui,
        "TEMPORAL_ADDRESS": settings.temporal_address,
        "TEMPORAL_NAMESPACE": NAMESPACE,
        "TEMPORAL_CONFIG_FILE": os.devnull,
    }


def _count(files: list[PidFile]) -> str:
    return "1 worker" if len(files) == 1 else f"{len(files)} workers"
