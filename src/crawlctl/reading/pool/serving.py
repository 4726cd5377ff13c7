"""The child's side: run each call that the parent sends, under limits that the kernel enforces."""

import faulthandler
import fcntl
import mmap
import os
import pickle
import resource
import signal
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from crawlctl.reading.pool.jobs import Limits, PageUnreadable, ReadingBroken
from crawlctl.rules.errors import VisitError
from crawlctl.rules.units import format_size

HEADER = struct.Struct("!Q?")  # an answer's length, and whether the child has grown large


class Answer(NamedTuple):
    result: object = None
    error: Exception | None = None  # for the parent to raise


def serve() -> None:
    """Calls come over a socket of their own, so nothing that is printed can garble them."""
    _die_with_parent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # These print where it was, when it crashes or runs out of time.
    faulthandler.enable()
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    faulthandler.register(signal.SIGPROF, chain=True)
    # Left open, since the parent kills a child that has hung up, which would cut a traceback short.
    parent = socket.socket(fileno=int(sys.argv[1]))
    parent.set_inheritable(False)
    calls = parent.makefile("rb")
    while calls.peek(1):
        call, limits = pickle.load(calls)
        answer = _answer(call, limits)
        del call
        parent.sendall(HEADER.pack(len(answer), _holds(limits.kept)))
        parent.sendall(answer)
        del answer


def _die_with_parent() -> None:
    """Standard input is a pipe that only the parent holds, and never writes to.

    When it closes, the kernel sends SIGIO, which ends even a process that is stuck in C code.
    """
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with suppress(BlockingIOError):
        os.read(sys.stdin.fileno(), 1)
        sys.exit()  # it had closed already


def _answer(call: Callable[[], object], limits: Limits) -> bytes:
    error: Exception
    try:
        with _limited(limits):
            answer = pickle.dumps(Answer(call()))
        if limits.result is None or len(answer) <= limits.result:
            return answer
        error = PageUnreadable(f"gave over {format_size(limits.result)}", "")
    except (VisitError, PageUnreadable) as verdict:
        error = verdict
    except ImportError as missing:
        error = ReadingBroken(str(missing))
    except BaseException as raised:  # a panic in Rust is no Exception
        error = PageUnreadable.raised(raised)
    return pickle.dumps(Answer(error=error))


def _holds(size: int) -> bool:
    """Whether a limit of that size refuses it more. A container's /proc may not list us."""
    try:
        with _limited(Limits(memory=size)), mmap.mmap(-1, 1, mmap.MAP_PRIVATE):
            return False
    except (OSError, MemoryError):
        return True


@contextmanager
def _limited(limits: Limits) -> Iterator[None]:
    before = resource.getrlimit(resource.RLIMIT_DATA)
    with suppress(ValueError):  # the system's own limit is lower
        resource.setrlimit(resource.RLIMIT_DATA, (limits.memory, before[1]))
    signal.setitimer(signal.ITIMER_PROF, limits.seconds)
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
        signal.setitimer(signal.ITIMER_PROF, 0)
