"""The hardware and versions that the figures belong to."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import psutil

from bench.contenders import PACKAGES
from bench.plan import Plan


def describe(plan: Plan) -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = {"crawlctl", *(PACKAGES[name] for name in plan.contenders if name in PACKAGES)}
    return {
        "cpu": f"{len(os.sched_getaffinity(0))} x {model[1] if model else platform.machine()}",
        "memory": f"{psutil.virtual_memory().total / 1e9:.0f} GB",
        "file system": _file_system(plan.folder),  # on tmpfs, fsync is free
        "load at the start": f"{os.getloadavg()[0]:.2f}",
        "python": platform.python_version(),
        **{package: version(package) for package in sorted(packages)},
    }


def _file_system(folder: Path) -> str:
    mounts = psutil.disk_partitions(all=True)
    above = [mount for mount in mounts if folder.resolve().is_relative_to(mount.mountpoint)]
    return max(reversed(above), key=lambda mount: len(mount.mountpoint)).fstype
