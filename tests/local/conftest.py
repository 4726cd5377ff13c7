import sys

import pytest

from crawlctl.local.stack import LocalStack

# Says how it was started, in a file named for its pid, once it is ready for SIGTERM.
STAND_IN = """
import json, os, signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit("asked to stop"))
with open(f"{os.getpid()}.new", "w") as file:
    json.dump({"arguments": sys.argv[1:], "environment": dict(os.environ)}, file)
os.rename(file.name, f"{os.getpid()}.started")
signal.pause()
"""


@pytest.fixture(scope="module")
def make_stack(tmp_path_factory):
    """Makes stacks of real servers and stand-in workers, in homes with awkward names."""
    stacks = []

    def make(home=None):
        home = home or tmp_path_factory.mktemp("stack") / ("a long home é #?% " * 7).strip()
        stacks.append(LocalStack(home, worker_command=[sys.executable, "-S", "-c", STAND_IN]))
        return stacks[-1]

    yield make
    for stack in stacks:
        stack.down()
