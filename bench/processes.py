"""Running programs, timing them, and leaving none behind."""

import os
import resource
import shlex
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import BenchError
from bench.measuring import MemoryWatch

COMMAND_SECONDS = 900
WAIT_SECONDS = 120
STOP_SECONDS = 30
REPOSITORY = Path(__file__).parent.parent


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def clean_environment() -> dict[str, str]:
    """This process's, less the user's own servers and proxy, and less what stops bytecode
    from being cached: compiling would be timed in every command.
    """
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(
            ("CRAWLCTL_DATABASE_URL", "CRAWLCTL_BODY_STORE", "AWS_", "TEMPORAL_", "PG")
        )
        and not name.lower().endswith("_proxy")
        and name != "PYTHONDONTWRITEBYTECODE"
    }


def run(
    command: Sequence[str],
    environment: Mapping[str, str] | None = None,
    successes: Sequence[int] = (0,),
) -> Finished:
    """Run a command to its end. Raises BenchError unless its status is one of `successes`."""
    with tempfile.NamedTemporaryFile() as errors, tempfile.NamedTemporaryFile() as output:
        before = _cpu_of_ended_children()
        started = time.perf_counter()
        with (
            background(command, Path(errors.name), environment, Path(output.name)) as process,
            MemoryWatch([process.pid]) as memory,
        ):
            # wait(timeout) polls, which would add up to 50 ms to the time.
            deadline = threading.Timer(COMMAND_SECONDS, process.kill)
            deadline.start()
            try:
                status = process.wait()
            finally:
                deadline.cancel()
            seconds = time.perf_counter() - started
        if status not in successes:
            raise BenchError(
                f"`{shlex.join(command)}` ended with status {status} after {seconds:.1f} s:\n"
                + last_lines(Path(errors.name))
            )
        cpu_seconds = _cpu_of_ended_children() - before
        return Finished(output.read().decode(), seconds, cpu_seconds, memory.peak([process.pid]))


@contextmanager
def background(
    command: Sequence[str],
    errors: Path,
    environment: Mapping[str, str] | None = None,
    output: Path = Path(os.devnull),
) -> Iterator[subprocess.Popen[bytes]]:
    with errors.open("wb") as stderr, output.open("wb") as stdout:
        process = subprocess.Popen(
            command,
            cwd=REPOSITORY,
            env=environment or clean_environment(),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def wait_until(condition: Callable[[], object], what: str, interval: float = 0.01) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"Waited {WAIT_SECONDS} s for {what}.")
        time.sleep(interval)


def last_lines(log: Path) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-15:])


def _cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
