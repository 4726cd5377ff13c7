"""Who PostgreSQL runs as. It refuses to run as root."""

import contextlib
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from crawlctl.rules.errors import ServerUnreachable

# Least privilege first. All but the first can pass through folders that only root may enter,
# so no folder's permissions ever need to change.
WAYS = ("plain", "read-search", "override", "namespace") if sys.platform == "linux" else ("plain",)
USERS = ("postgres", "nobody")
NOBODY = 65534


@dataclass(frozen=True)
class Account:
    """`prefix` goes before a command to run it so, and `owner` must own its files."""

    prefix: tuple[str, ...] = ()
    owner: tuple[int, int] | None = None

    def give(self, folder: Path) -> None:
        """Hand over a folder and all in it. The top goes last, as the mark that all is done."""
        if self.owner is None or folder.stat().st_uid == self.owner[0]:
            return
        for _, folders, files, parent in os.fwalk(folder):
            for name in folders + files:
                os.chown(name, *self.owner, dir_fd=parent, follow_symlinks=False)
        os.chown(folder, *self.owner)


def choose_account(home: Path, postgres: Path) -> Account:
    """The least privileged account that can reach both the home and the program."""
    if os.geteuid() != 0:
        return Account()
    uid, gid = _unprivileged_user()
    script = str(Path(__file__).with_name("_as_user.py"))
    check = ["/bin/sh", "-c", 'cd "$1" && exec "$2" --version', "sh", str(home), str(postgres)]
    for way in WAYS:
        prefix = (sys.executable, "-I", "-S", script, way, str(uid), str(gid))
        if subprocess.run([*prefix, *check], capture_output=True, cwd="/").returncode == 0:
            return Account(prefix, (0, os.getegid()) if way == "namespace" else (uid, gid))
    raise ServerUnreachable(
        f"PostgreSQL refuses to run as root, and no other user can reach both {home} and "
        f"{postgres}. Run crawlctl as an ordinary user, or set CRAWLCTL_HOME and CRAWLCTL_CACHE "
        "to folders that every user may enter, such as /var/lib/crawlctl and /var/cache/crawlctl."
    )


def _unprivileged_user() -> tuple[int, int]:
    import pwd

    for name in USERS:
        with contextlib.suppress(KeyError):
            user = pwd.getpwnam(name)
            return user.pw_uid, user.pw_gid
    return NOBODY, NOBODY
