"""Builds the apps from the packages in package-lock.json, and again only when a source changes."""

import fcntl
import hashlib
import mimetypes
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from tests.support.site import Reply

HERE = Path(__file__).parent
PACKAGES = HERE / "node_modules"
LOCK_FILE = HERE / "package-lock.json"

needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js and npm")


@cache
def packages():
    """The folder of the installed packages."""
    _once("install", [LOCK_FILE], ["npm", "ci", "--prefer-offline"])
    return PACKAGES


@cache
def bundles():
    """The folder of the shop's builds, `classic` and `modules`."""
    output = packages() / ".cache" / "shop"
    sources = [HERE / "build.js", *sorted((HERE / "shop").glob("*.*"))]
    _once("bundle", sources, ["node", "build.js", output])
    return output


def file_reply(path):
    kind = mimetypes.guess_type(path)[0] or "text/plain"
    return Reply(body=path.read_bytes(), headers={"Content-Type": f"{kind}; charset=utf-8"})


def _once(step, sources, command):
    digest = hashlib.sha256(repr([command, *map(Path.read_bytes, sources)]).encode()).hexdigest()
    stamp = PACKAGES / f".{step}-done"
    with LOCK_FILE.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # against the other processes of xdist
        if not stamp.exists() or stamp.read_text() != digest:
            done = subprocess.run(command, cwd=HERE, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            stamp.write_text(digest)


if __name__ == "__main__":
    bundles()
