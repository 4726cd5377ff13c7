"""Ends a worker whose event loop is stuck, with a trace of where, so that it can be replaced.

It never goes by the wall clock: a worker that was frozen, or whose machine slept, is to carry on.
"""

import asyncio
import ctypes
import faulthandler
import os
import signal
import threading
import time

PATIENCE = 30  # seconds


async def keep_watch() -> None:
    if os.getpid() == 1:
        # A container's first process ignores a signal that it has no handler for, and a handler in
        # Python would wait for the stuck interpreter. So the handler is the C library's _exit.
        libc = ctypes.CDLL(None)
        libc.signal(signal.SIGPROF, libc["_exit"])
    # A loop that spins may never let a thread run, so the kernel counts its CPU time.
    faulthandler.register(signal.SIGPROF, chain=True)
    beat = threading.Event()
    threading.Thread(target=_watch_for_blocking, args=[beat], daemon=True).start()
    try:
        while True:
            signal.setitimer(signal.ITIMER_PROF, PATIENCE)
            beat.set()
            await asyncio.sleep(1)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _watch_for_blocking(beat: threading.Event) -> None:
    missed = 0
    while missed < PATIENCE:
        time.sleep(1)
        missed = 0 if beat.is_set() else missed + 1
        beat.clear()
    # To this thread, which would otherwise end while its stack is being printed.
    signal.raise_signal(signal.SIGPROF)
