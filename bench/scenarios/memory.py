"""A worker's memory on the heaviest pages that the default limits allow."""

import gzip
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bench import judge, nginx
from bench.contenders import CRAWL
from bench.measuring import COMMAND, WORKER, FamilyWatch, metered
from bench.plan import Plan
from bench.results import Figure, Measurement, Run
from bench.stack import fresh_stack

LARGEST = 10_000_000
EXTRACT = ["--extract", "heading=h1"]


class Load(NamedTuple):
    origins: int  # with one page each
    file: str
    content: Callable[[], bytes]
    flags: Sequence[str] = ()


def _prose(size: int) -> bytes:
    """Random, so that it stays large once it is compressed for storing."""
    chance = random.Random(0)
    blocks = (f"<div><p>{chance.randbytes(50).hex()}</p></div>" for _ in range(size // 100))
    return f"<h1>Title</h1>{''.join(blocks)}".encode()[:size]


def _links(base: str = "/") -> bytes:
    anchors = "".join(f"<a href=page{number}>Page {number}</a>" for number in range(50_000))
    return f'<base href="{base}">{anchors}'.encode()


LOADS = {
    "470 KB, --extract": Load(600, "a.html", lambda: _prose(470_000), EXTRACT),
    "10 MB": Load(300, "b.html", lambda: _prose(LARGEST)),
    "10 MB, --extract": Load(20, "b.html", lambda: _prose(LARGEST), EXTRACT),
    "10 KB that inflate to 10 MB": Load(300, "c.gz", lambda: gzip.compress(b" " * LARGEST)),
    "50,000 links": Load(20, "d.html", _links),
    "the same, a long <base>": Load(20, "e.html", lambda: _links(f"/{'b' * 3900}/")),
}


def heavy_pages(plan: Plan) -> Run:
    """One worker on many origins that each have a large page, or one full of links."""
    run = Run([], [])
    for label, load in LOADS.items():
        measurement, peak = _crawl(plan, label, load)
        run.measurements.append(measurement)
        run.figures.append(Figure(f"{label}: with its children", peak / 1e6, "MB", at_most=500))
    return run


def _crawl(plan: Plan, label: str, load: Load) -> tuple[Measurement, int]:
    root = plan.folder / "heavy"
    root.mkdir(exist_ok=True)
    (root / load.file).write_bytes(load.content())
    with nginx.serve(root) as server, fresh_stack(plan.folder, workers=1) as stack:
        hosts = (f"origin{n}.localhost" for n in range(plan.scaled(load.origins, least=2)))
        expected = {server.url(f"/{load.file}", host): 200 for host in hosts}
        flags = ["--name", CRAWL, "--delay", "0", "--max-depth", "0", *load.flags]
        with metered(stack.pids) as usage, FamilyWatch(stack.pids[WORKER]) as memory:
            command = stack.run("start", *expected, *flags)
        usage.peak_bytes[COMMAND] = command.peak_bytes
        faults = judge.page_faults(server.hits(), expected, whole=True)
        if (fetched := stack.status(CRAWL)["counts"]["fetched"]) != len(expected):
            faults.append(f"`status` counts {fetched:,} pages fetched, of {len(expected):,}")
    measurement = Measurement(label, len(expected), command.seconds, usage, faults)
    return measurement, memory.peak(stack.pids[WORKER])
