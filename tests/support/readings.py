"""What the pool's tests have its children do. A child imports this module by name."""

import os
import re
import signal
import time
from pathlib import Path


def spin():
    re.match("(a+)+$", "a" * 100 + "b")


def crash(number=signal.SIGSEGV):
    os.kill(os.getpid(), number)


def wait_at(started, release):
    Path(started).write_text(f"{os.getpid()}\n")
    while not os.path.exists(release):
        time.sleep(0.01)
    return os.getpid()


def be_killed_once(marker):
    if not os.path.exists(marker):
        Path(marker).touch()
        crash(signal.SIGKILL)
    return "read"


def chatter():
    print("x" * 1_000_000)
    os.write(2, b"\0" * 1_000_000)
    return "read"


def keep(size, kept=[]):  # noqa: B006
    kept.append(bytearray(size))
    return os.getpid()


def environment():
    return dict(os.environ)
