"""The worker as a process: its event loop, limits, signals and watchdog."""

import asyncio
import logging
import os
import resource
import signal
from contextlib import suppress

import uvloop

from crawlctl.client.servers import Servers
from crawlctl.worker.logs import set_up_logs
from crawlctl.worker.watchdog import keep_watch
from crawlctl.worker.wiring import WorkerSettings, serve

log = logging.getLogger(__name__)


def run_worker(settings: WorkerSettings, log_level: str) -> None:
    set_up_logs(log_level)
    _allow_many_files()
    uvloop.run(_main(settings))


async def _main(settings: WorkerSettings) -> None:
    stopping = asyncio.Event()

    def on_signal(number: signal.Signals) -> None:
        if stopping.is_set() and number is signal.SIGINT:
            os._exit(130)
        log.info("Stopping once the requests in flight are stored.")
        stopping.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
    watchdog = asyncio.create_task(keep_watch())
    servers = Servers(say=log.info)
    try:
        await serve(servers, settings, stopping)
    finally:
        watchdog.cancel()
        await servers.close()
    log.info("Stopped.")


def _allow_many_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (65_536, 10_240):  # macOS allows no more than the second
        with suppress(ValueError, OSError):
            most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, most), hard))
            return
