"""crawlctl in a home of its own, driven only through its command line."""

import asyncio
import json
import statistics
import sysconfig
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from temporalio.client import Client

from bench import BenchError, nginx, sites, storage
from bench.measuring import POSTGRES, TEMPORAL, WORKER, cpu_seconds
from bench.processes import Finished, background, clean_environment, last_lines, run, wait_until

CRAWLCTL = str(Path(sysconfig.get_path("scripts"), "crawlctl"))
WORKERS = 2
TIMINGS = 3
QUIET_SECONDS = 0.3
QUIET_SHARE = 0.2  # of a core


@dataclass(frozen=True)
class Stack:
    environment: Mapping[str, str]
    database_url: str
    temporal_address: str
    pids: Mapping[str, list[int]]

    def run(self, *arguments: str) -> Finished:
        return run([CRAWLCTL, *arguments], self.environment)

    def status(self, name: str) -> Any:
        return json.loads(self.run("status", name, "--json").output)

    def history_bytes(self, name: str) -> int:
        """Of all the runs of a crawl's workflow."""
        workflow_id = unquote(self.status(name)["web_ui"].rpartition("/")[2])
        return asyncio.run(_history_bytes(self.temporal_address, workflow_id))

    def median_seconds(self, *arguments: str) -> float:
        return statistics.median(self.run(*arguments).seconds for _ in range(TIMINGS))


@contextmanager
def fresh_stack(
    folder: Path, workers: int = WORKERS, connections: int = 0, settings: Mapping[str, str] = {}
) -> Iterator[Stack]:
    """A new stack, warmed by one tiny crawl. `connections` limits each of its workers."""
    with ExitStack() as cleanup:
        home = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="home-", dir=folder)))
        environment = clean_environment() | {"CRAWLCTL_HOME": str(home), **settings}
        cleanup.callback(run, [CRAWLCTL, "down"], environment)
        try:
            # `up` cannot pass --connections on, so such workers are started here.
            up = [CRAWLCTL, "up", "--workers", str(0 if connections else workers), "--json"]
            info = json.loads(run(up, environment).output)
            worker_pids = info["pids"]["workers"]
            servers = environment | {
                "CRAWLCTL_DATABASE_URL": info["database_url"],
                "TEMPORAL_ADDRESS": info["temporal_address"],
            }
            for number in range(workers if connections else 0):
                command = [CRAWLCTL, "worker", "--connections", str(connections)]
                log = home / "logs" / f"worker-{number}.log"
                worker_pids.append(cleanup.enter_context(background(command, log, servers)).pid)
            pids = {
                WORKER: worker_pids,
                POSTGRES: [info["pids"]["postgres"]],
                TEMPORAL: [info["pids"]["temporal"]],
            }
            stack = Stack(environment, info["database_url"], info["temporal_address"], pids)
            _warm(stack, folder)
            yield stack
        except BenchError as error:
            for log in sorted(home.glob("logs/worker-*.log")):  # they go with the home
                error.add_note(f"{log.name}:\n{last_lines(log)}")
            raise


async def _history_bytes(address: str, workflow_id: str) -> int:
    client = await Client.connect(address)
    size, run_id = 0, None
    while run_id != "":
        events = (
            await client.get_workflow_handle(workflow_id, run_id=run_id).fetch_history()
        ).events
        size += sum(event.ByteSize() for event in events)
        run_id = events[0].workflow_execution_started_event_attributes.continued_execution_run_id
    return size


def _warm(stack: Stack, folder: Path) -> None:
    storage.require_durability(stack.database_url)
    site = sites.chain_site(folder, 2)
    with nginx.serve(site.root) as server:
        stack.run("start", server.url(site.seed), "--name", "warm-up", "--delay", "0")

    def is_quiet() -> bool:
        before = cpu_seconds(stack.pids[WORKER])
        time.sleep(QUIET_SECONDS)
        return cpu_seconds(stack.pids[WORKER]) - before < QUIET_SECONDS * QUIET_SHARE

    wait_until(is_quiet, "the workers to finish starting")
