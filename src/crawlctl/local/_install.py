"""A script: `_install.py CHANNEL SPEC PREFIX CACHE` installs one conda package into PREFIX.

It is a process of its own so that it can be given a deadline, and so that the installer's
threads and event loop stay out of the caller's program.
"""

import asyncio
import os
import sys
from pathlib import Path


async def install(channel: str, spec: str, prefix: Path, cache: Path) -> None:
    import rattler
    from rattler.exceptions import SolverError

    try:
        records = await rattler.solve(
            [channel],
            [spec],
            gateway=rattler.Gateway(cache_dir=cache / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    except SolverError:
        # Whoever names a mirror does not expect a download from elsewhere.
        if channel != "conda-forge" or not spec.startswith("temporalio-cli"):
            raise
        await download_temporal(prefix / "bin")
    else:
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


async def download_temporal(folder: Path) -> None:
    """For platforms with no conda build. The SDK only downloads the server in order to run it."""
    from temporalio.testing import WorkflowEnvironment

    folder.mkdir(parents=True)
    server = await WorkflowEnvironment.start_local(download_dest_dir=str(folder))
    await server.shutdown()
    next(folder.glob("temporal*")).rename(folder / "temporal")


if __name__ == "__main__":
    status = 0
    try:
        asyncio.run(install(sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4])))
    except Exception as error:
        print("error:", *str(error).split(), flush=True)
        status = 1
    os._exit(status)  # the installer's native threads need not survive the interpreter's shutdown
