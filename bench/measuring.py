"""The CPU time and memory of running processes."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Self

import psutil

from bench import BenchError

SAMPLE_SECONDS = 0.05
TREE_SAMPLE_SECONDS = 1  # the kernel walks all of a process's pages to give its PSS

WORKER, POSTGRES, TEMPORAL, COMMAND, NGINX = "worker", "postgres", "temporal", "command", "nginx"


@dataclass
class Usage:
    """By part. The workers' CPU time is their sum, and their memory that of the largest."""

    cpu_seconds: dict[str, float] = field(default_factory=dict)
    peak_bytes: dict[str, int] = field(default_factory=dict)


class Watch(ABC):
    """Samples in a thread of its own, for as long as it is entered."""

    def __init__(self) -> None:
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._done.set()
        self._thread.join()

    @abstractmethod
    def _watch(self) -> None: ...


class MemoryWatch(Watch):
    """Samples resident memory. The kernel's own peak would include the parent's before `exec`."""

    def __init__(self, pids: Iterable[int]) -> None:
        self._peaks = dict.fromkeys(pids, 0)
        super().__init__()

    def peak(self, pids: Iterable[int]) -> int:
        return max(self._peaks[pid] for pid in pids)

    def _watch(self) -> None:
        with suppress(psutil.NoSuchProcess):
            processes = [psutil.Process(pid) for pid in self._peaks]
            while not self._done.is_set():
                for process in processes:
                    self._peaks[process.pid] = max(self._peaks[process.pid], self._size(process))
                self._done.wait(SAMPLE_SECONDS)

    def _size(self, process: psutil.Process) -> int:
        return int(process.memory_info().rss)


class FamilyWatch(MemoryWatch):
    """Each process together with its children."""

    def _size(self, process: psutil.Process) -> int:
        return _memory_with_children([process.pid])


class TreeWatch(Watch):
    """Samples whole process trees, such as a browser's, whose members come and go."""

    def __init__(self, roots: Callable[[], Sequence[int]]) -> None:
        self.sizes: list[int] = []  # proportional set sizes, in order of time
        self.cpu_seconds = 0.0  # since the trees' start
        self._roots = roots
        super().__init__()

    def _watch(self) -> None:
        while not self._done.is_set():
            with suppress(BenchError, psutil.NoSuchProcess):  # a root has just ended
                if size := proportional_size(roots := self._roots()):
                    self.sizes.append(size)
                    self.cpu_seconds = max(self.cpu_seconds, cpu_seconds(roots))
            self._done.wait(TREE_SAMPLE_SECONDS if self.sizes else SAMPLE_SECONDS)


def own_children(*, but: str) -> list[int]:
    """Those of this process, less the program of that name."""
    return [child.pid for child in psutil.Process().children() if child.name() != but]


def proportional_size(pids: Iterable[int]) -> int:
    """The PSS of these processes and their children, in which a shared page is shared out."""
    total = 0
    for process in _with_children(pids):
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            total += process.memory_full_info().pss
    return total


@contextmanager
def metered(parts: Mapping[str, Sequence[int]]) -> Iterator[Usage]:
    """What the parts use during the block. It is filled in when the block ends."""
    usage = Usage()
    before = {part: cpu_seconds(pids) for part, pids in parts.items()}
    with MemoryWatch(pid for pids in parts.values() for pid in pids) as memory:
        yield usage
    for part, pids in parts.items():
        usage.cpu_seconds[part] = cpu_seconds(pids) - before[part]
        usage.peak_bytes[part] = memory.peak(pids)
    if POSTGRES in parts:
        # Only at the end: its buffers never shrink, and sampling all its processes is costly.
        usage.peak_bytes[POSTGRES] = _memory_with_children(parts[POSTGRES])


def cpu_seconds(pids: Iterable[int]) -> float:
    """Of these processes and their children, living or ended."""
    total = 0.0
    for process in _with_children(pids):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def _memory_with_children(pids: Iterable[int]) -> int:
    """Shared memory counts once."""
    own, shared = 0, 0
    for process in _with_children(pids):
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            own += memory.rss - memory.shared
            shared = max(shared, memory.shared)
    return own + shared


def _with_children(pids: Iterable[int]) -> Iterator[psutil.Process]:
    for pid in pids:
        try:
            process = psutil.Process(pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                raise psutil.ZombieProcess(pid)
            yield from [process, *process.children(recursive=True)]
        except psutil.NoSuchProcess:
            raise BenchError(f"Process {pid} ended while it was being measured.") from None
