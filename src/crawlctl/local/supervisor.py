"""Starting and stopping the supervisor, the process that runs `supervising.py`."""

import os
import signal
import sys
from collections.abc import Sequence

from crawlctl.local import processes
from crawlctl.local.home import Home, Settings
from crawlctl.local.programs import cache_folder
from crawlctl.local.workers import setup_digest

STOP_SECONDS = 5


class Supervisor:
    """It runs only in a stack that has workers. Without any, nothing goes on unattended."""

    def __init__(self, home: Home, worker_command: Sequence[str]) -> None:
        self._home = home
        self._worker_command = worker_command
        self._pid_file = processes.PidFile(home.run / "supervisor.json")

    def is_this_process(self) -> bool:
        process = self._pid_file.alive()
        return process is not None and process.pid == os.getpid()

    def is_running(self, settings: Settings) -> bool:
        return self._pid_file.serving(setup_digest(settings)) is not None

    def is_as_wanted(self, settings: Settings) -> bool:
        return self.is_running(settings) or not _is_needed(settings)

    def start(self, settings: Settings) -> None:
        if not _is_needed(settings):
            return
        program = [sys.executable, "-P", "-m", "crawlctl.local.supervising"]
        process = self._pid_file.spawn(
            [*program, str(self._home.path), *self._worker_command],
            cwd=self._home.path,
            env=os.environ | {"CRAWLCTL_CACHE": str(cache_folder().absolute())},
            log=self._home.logs / "supervisor.log",
        )
        self._pid_file.mark_ready(process, setup_digest(settings))

    def stop(self) -> bool:
        """True if it ran. Hold the stack's lock, so that it is not halfway through a restart."""
        return processes.stop([self._pid_file], signal.SIGTERM, STOP_SECONDS)


def _is_needed(settings: Settings) -> bool:
    return settings.workers != 0 or settings.browser
