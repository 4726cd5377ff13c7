"""The scenarios, by name. The first line of each docstring is printed as its heading."""

from collections.abc import Callable

from bench.plan import Plan
from bench.results import Run
from bench.scenarios import (
    growth,
    latency,
    memory,
    object_storage,
    politeness,
    rendering,
    scraping,
    speed,
    trouble,
    workers,
)

Scenario = Callable[[Plan], Run]

WITH_PEERS: dict[str, Scenario] = {
    "one-origin": speed.one_origin,
    "tls": speed.tls,
    "docs": speed.docs,
    "spider": scraping.spider,
    "rendering": rendering.rendering,
}
SCENARIOS: dict[str, Scenario] = WITH_PEERS | {
    "polite": politeness.polite,
    "skewed": politeness.skewed,
    "short-delay": politeness.short_delay,
    "chain": latency.chain,
    "commands": latency.commands,
    "flaky": trouble.flaky,
    "dead-origins": trouble.dead_origins,
    "heavy-pages": memory.heavy_pages,
    "object-storage": object_storage.object_storage,
    "seeds": growth.seeds,
    "ten-million": growth.ten_million,
    "broad": growth.broad,
    "many-workers": workers.many_workers,
    "shared-locks": workers.shared_locks,
}
