"""The past releases, and installing one from this repository's history."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.browsing import WHY_NO_BROWSER

# Every test in this folder runs once for each. Add a line with each release.
RELEASES = {
    "0.1.0": "075c11b5a8ef38885eb2563bc0b6c3e4ddf3c484",
}

ROOT = Path(__file__).parents[2]


def skip_outside_ci(reason):
    """CI must run all of these tests, so there a missing tool is a failure."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must run the upgrade tests, but: {reason}", pytrace=False)
    pytest.skip(reason)


def require_browser():
    if WHY_NO_BROWSER:
        skip_outside_ci(WHY_NO_BROWSER)


class Checkout:
    """A release's files, installed with its locked dependencies as the README says."""

    def __init__(self, version, folder):
        self.version = version
        self.folder = folder
        self.python = folder / ".venv" / "bin" / "python"

    def install(self):
        commit = RELEASES[self.version]
        for program in ("git", "uv"):
            if not shutil.which(program):
                skip_outside_ci(f"{program} is not on PATH")
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
        if archive.returncode:
            skip_outside_ci(f"the history lacks {commit}; run `git fetch --unshallow`")
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=self.folder, check=True)
        self._sync()
        return self

    def upgrade_in_place(self):
        """As `git pull && uv sync` would, to the working tree: files and packages come and go."""
        for path in self.folder.iterdir():
            if path.is_file():
                path.unlink()
            elif path.name != ".venv":
                shutil.rmtree(path)
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]:
            if os.path.lexists(ROOT / name):  # the index may list a deleted file
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.folder / name, follow_symlinks=False)
        self._sync()

    def _sync(self):
        settings = {
            "UV_PROJECT_ENVIRONMENT": str(self.folder / ".venv"),
            "UV_COMPILE_BYTECODE": "false",  # most of the modules are never imported
        }
        done = subprocess.run(
            ["uv", "sync", "--frozen", "--no-dev", "--all-extras", "--python", sys.executable],
            cwd=self.folder,
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
