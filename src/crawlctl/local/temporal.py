"""The stack's Temporal development server, with its Web UI."""

import json
import signal
import subprocess
from pathlib import Path

from crawlctl.local import processes, programs
from crawlctl.local.home import LOOPBACK, Home, Say, Settings
from crawlctl.local.server import await_start, digest

NAMESPACE = "default"
START_SECONDS = 60
STOP_SECONDS = 10
PROBE_SECONDS = 2

DYNAMIC_CONFIG: dict[str, object] = {
    # By default no timer fires sooner than a second after it is set.
    "history.timerProcessorMaxTimeShift": "10ms",
    # The default of 20 a second makes each step of a busy workflow wait 50 ms.
    "history.transferProcessorMaxPollRPS": 500,
    "history.timerProcessorMaxPollRPS": 500,
    # With the default four, a task may wait in a partition that no worker is polling.
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
    "frontend.enableServerVersionCheck": False,
}
# A power cut may cost the last commits, but never the file. The crawls are in PostgreSQL.
PRAGMAS = ("journal_mode=WAL", "synchronous=NORMAL")


class Temporal:
    def __init__(self, home: Home, say: Say) -> None:
        self._home = home
        self._say = say
        self._database = home.temporal / "temporal.db"
        self._log = home.logs / "temporal.log"
        self._pid_file = processes.PidFile(home.run / "temporal.json")

    def pid(self, settings: Settings) -> int | None:
        """None also for a server whose file was deleted, since it saves nothing any more."""
        process = self._pid_file.serving(digest(settings.temporal_address, settings.web_ui))
        return process.pid if process and self._database.exists() else None

    def start(self, settings: Settings) -> None:
        """Start the server, which `stop` has cleared away, and wait until it answers."""
        program = programs.find_temporal(self._home.logs / "install-temporal.log", self._say)
        self._say("Starting Temporal.")
        # The server makes its tables only where there is no file, so half a file is never mended.
        unfinished = self._home.temporal / "unfinished"
        if unfinished.exists() or not self._database.exists() or not self._database.stat().st_size:
            unfinished.touch()
            for file in self._home.temporal.glob(f"{self._database.name}*"):
                file.unlink()
        process = self._pid_file.spawn(
            [str(program), *self._arguments(settings), *_without_news(program)],
            cwd=self._home.temporal,
            env=processes.environment_without("TEMPORAL_", "CRAWLCTL_")
            | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"},
            log=self._log,
        )
        await_start("Temporal", process, lambda: _answers(settings), START_SECONDS, self._log)
        unfinished.unlink(missing_ok=True)
        self._pid_file.mark_ready(process, digest(settings.temporal_address, settings.web_ui))

    def stop(self) -> bool:
        """True if it ran."""
        ran = processes.stop([self._pid_file], signal.SIGTERM, STOP_SECONDS)
        strays = processes.working_in(self._home.temporal, ("temporal",))
        processes.kill(strays)
        return ran or bool(strays)

    def _arguments(self, settings: Settings) -> list[str]:
        return [
            "server",
            "start-dev",
            "--disable-config-file",
            f"--ip={LOOPBACK}",
            f"--port={settings.temporal_port}",
            f"--ui-port={settings.ui_port}",
            # Relative, because the server reads it as a URL, in which ? and % are special.
            f"--db-filename={self._database.name}",
            *(f"--sqlite-pragma={pragma}" for pragma in PRAGMAS),
            *(f"--dynamic-config-value={k}={json.dumps(v)}" for k, v in DYNAMIC_CONFIG.items()),
        ]


def _without_news(program: Path) -> list[str]:
    """Newer Web UIs fetch a news feed unless given this flag, which older servers reject."""
    flag = "--ui-disable-news-fetch"
    usage = subprocess.run([program, "server", "start-dev", "--help"], capture_output=True).stdout
    return [flag] if flag.encode() in usage else []


def _answers(settings: Settings) -> bool:
    """Ask the Web UI, which asks the server, so one request tries both."""
    import http.client

    connection = http.client.HTTPConnection(LOOPBACK, settings.ui_port, timeout=PROBE_SECONDS)
    try:
        connection.request("GET", f"/api/v1/namespaces/{NAMESPACE}")
        return connection.getresponse().status == http.client.OK
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
