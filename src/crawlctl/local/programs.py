"""Finds PostgreSQL and Temporal on this machine, or installs them into the shared cache."""

import glob
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from crawlctl.local import logs
from crawlctl.local.home import Say, private
from crawlctl.rules.errors import ServerUnreachable

OLDEST_POSTGRES = 15
INSTALLED_POSTGRES = 18
OLDEST_TEMPORAL_SERVER = (1, 29)
TEMPORAL_SPEC = "temporalio-cli >=1.7,<2"
INSTALL_SECONDS = 900
VERSION_SECONDS = 20
COMPLETE = ".complete"

POSTGRES_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/usr/local/pgsql/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
)
TEMPORAL_FOLDERS = ("~/.temporalio/bin", "/opt/homebrew/bin", "/usr/local/bin")


def cache_folder() -> Path:
    import platformdirs

    chosen = os.environ.get("CRAWLCTL_CACHE")
    return (Path(chosen) if chosen else platformdirs.user_cache_path("crawlctl")).expanduser()


def find_postgres(major: int | None, log: Path, say: Say) -> Path:
    """The `postgres` program, beside its `initdb`: of that major version, or of any fit one."""
    for program in _candidates("postgres", POSTGRES_FOLDERS):
        version = _version(program, r"\(PostgreSQL\) (\d+)")
        fits = version == (major,) if major else version >= (OLDEST_POSTGRES,)
        if fits and program.with_name("initdb").exists():
            return program
    major = major or INSTALLED_POSTGRES
    prefix = _install(f"PostgreSQL {major}", f"postgresql {major}.*", log, say)
    return prefix / "bin" / "postgres"


def find_temporal(log: Path, say: Say) -> Path:
    for program in _candidates("temporal", TEMPORAL_FOLDERS):
        if _version(program, r"Server (\d+)\.(\d+)") >= OLDEST_TEMPORAL_SERVER:
            return program
    return _install("Temporal CLI", TEMPORAL_SPEC, log, say) / "bin" / "temporal"


def _candidates(name: str, patterns: tuple[str, ...]) -> Iterator[Path]:
    folders = os.get_exec_path()
    for pattern in patterns:
        folders += sorted(glob.glob(os.path.expanduser(pattern)), reverse=True)
    for folder in folders:
        if os.path.isabs(folder) and (found := shutil.which(name, path=folder)):
            yield Path(found).resolve()


def _version(program: Path, pattern: str) -> tuple[int, ...]:
    """The program's version, which is empty if it does not run."""
    try:
        result = subprocess.run(
            [program, "--version"], capture_output=True, timeout=VERSION_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ()
    match = re.search(pattern, result.stdout.decode(errors="replace"))
    return tuple(map(int, match.groups())) if match else ()


def _install(title: str, spec: str, log: Path, say: Say) -> Path:
    from filelock import FileLock

    cache = cache_folder().resolve()
    # Packages have their prefix written into them, so they cannot be moved into place once
    # whole. A mark says that they are.
    prefix = cache / title.lower().replace(" ", "-")
    if (prefix / COMPLETE).exists():
        return prefix
    say(f"Installing {title} into {cache}. This happens once.")
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not (prefix / COMPLETE).exists():
            shutil.rmtree(prefix, ignore_errors=True)
            if problem := _run_installer(spec, prefix, log):
                raise ServerUnreachable(
                    f"{title} is not on this machine and could not be installed ({problem}). "
                    f"Check the network and try again, or install {title} on PATH, or set "
                    f"CRAWLCTL_DATABASE_URL and TEMPORAL_ADDRESS to your own servers. Log: {log}"
                )
            (prefix / COMPLETE).touch()
            say(f"Installed {title}.")
    return prefix


def _run_installer(spec: str, prefix: Path, log: Path) -> str | None:
    """What went wrong, if anything."""
    channel = os.environ.get("CRAWLCTL_CONDA_CHANNEL") or "conda-forge"
    script = Path(__file__).with_name("_install.py")
    with open(log, "ab", opener=private) as output:
        try:
            result = subprocess.run(
                [sys.executable, "-P", script, channel, spec, prefix, prefix.parent],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=INSTALL_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return f"not done after {INSTALL_SECONDS} s"
    return logs.last_words(log) if result.returncode else None
