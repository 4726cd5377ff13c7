"""Background processes that outlive the command that started them."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from crawlctl.local.home import private, read_json, write_json

POLL_SECONDS = 0.02
KILL_WAIT_SECONDS = 10


@dataclass(frozen=True)
class Process:
    """One process. `birth` tells it from a later one that was given the same pid."""

    pid: int
    birth: str | None
    serves: str = ""  # a digest of the settings that it was started with
    ready: bool = False

    def exists(self) -> bool:
        """Whether it still holds its files and ports, which a zombie does not."""
        return self.birth is not None and _birth(self.pid) == self.birth

    def is_alive(self) -> bool:
        """Whether it exists and has not been killed: dying takes a moment."""
        return not _was_killed(self.pid) and self.exists()

    def send(self, number: int) -> None:
        if self.exists():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)


class PidFile:
    """The record of one part of the stack."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> Process | None:
        try:
            return Process(**read_json(self.path))
        except TypeError:
            return None

    def alive(self) -> Process | None:
        process = self.read()
        return process if process and process.is_alive() else None

    def serving(self, digest: str) -> Process | None:
        """The process, if it finished starting, with these settings, and is alive."""
        process = self.alive()
        return process if process and process.ready and process.serves == digest else None

    def spawn(
        self, command: Sequence[str], *, cwd: Path, env: Mapping[str, str], log: Path
    ) -> Process:
        """Start a command in a session of its own, out of reach of the terminal's Ctrl-C."""
        with open(log, "ab", opener=private) as output:
            child = subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process = Process(child.pid, _birth(child.pid))
        write_json(self.path, asdict(process))
        # A starter that lives on would otherwise collect zombies.
        threading.Thread(target=child.wait, name=f"reap-{child.pid}", daemon=True).start()
        return process

    def mark_ready(self, process: Process, digest: str) -> None:
        write_json(self.path, asdict(replace(process, serves=digest, ready=True)))


def stop(pid_files: Sequence[PidFile], number: int, patience: float) -> bool:
    """Signal the processes, and kill those that outlast `patience`. True if any was alive."""
    processes = [process for file in pid_files if (process := file.read())]
    any_alive = any(process.is_alive() for process in processes)
    for process in processes:
        process.send(number)
        process.send(signal.SIGCONT)  # a frozen process handles no signal
    if not wait_until(lambda: not any(process.exists() for process in processes), patience):
        kill(processes)
    for file in pid_files:
        file.path.unlink(missing_ok=True)
    return any_alive


def kill(processes: Sequence[Process]) -> None:
    for process in processes:
        process.send(signal.SIGKILL)
    wait_until(lambda: not any(process.exists() for process in processes), KILL_WAIT_SECONDS)


def working_in(folder: Path, programs: tuple[str, ...]) -> list[Process]:
    """The processes of these programs whose working folder this is, recorded or not."""
    import psutil

    # Linux marks the name of a folder that was removed under a process.
    names = {str(folder.resolve()), f"{folder.resolve()} (deleted)"}
    found = []
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            candidate = psutil.Process(pid)
            if candidate.name() in programs and candidate.cwd() in names:
                found.append(Process(pid, _birth(pid)))
    return found


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def environment_without(*prefixes: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


def _birth(pid: int) -> str | None:
    """When the process with this pid began, or None if there is none."""
    if sys.platform != "linux":
        import psutil

        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                return str(process.create_time())
        return None
    # Ticks since boot, because psutil's time of creation moves whenever the clock is set.
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    state, threads, ticks = fields[0], int(fields[17]), int(fields[19])
    if state in (b"Z", b"X") and threads <= 1:
        return None
    return f"{_boot_id()}/{ticks}"


@functools.cache
def _boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""


def _was_killed(pid: int) -> bool:
    """Whether SIGKILL is pending, where the system tells."""
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_bytes().splitlines():
            if line.startswith(b"ShdPnd:"):
                return bool(int(line.split()[1], 16) & 1 << (signal.SIGKILL - 1))
    return False
