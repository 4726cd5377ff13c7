"""/metrics for Prometheus, and /healthz."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import httpx
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from crawlctl.client.servers import Servers
from crawlctl.client.status import Status, read_status
from crawlctl.rules.errors import ServerUnreachable, UsageError
from crawlctl.rules.states import State
from crawlctl.store.queries import crawls
from crawlctl.web.http.transport.default import DefaultTransport
from crawlctl.worker.page_server import Reply, serving_pages

MAX_CRAWLS = 20  # running ones first, then the newest
SCRAPE_SECONDS = 5

_FIGURES = {
    "pending": "URLs that have not ended.",
    "active": "URLs that a worker has claimed.",
    "retries": "Attempts after a URL's first.",
    "dead_letters": "URLs that were given up.",
    "oldest_pending_seconds": "Age of the oldest pending URL.",
    "bytes": "Bytes of bodies.",
}


def loopback_address() -> str:
    """For the SDK's own exporter, whose page is joined to ours."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@asynccontextmanager
async def serving(
    host: str, port: int, servers: Servers, sdk_address: str, ailment: Callable[[], str | None]
) -> AsyncIterator[None]:
    async def healthz() -> Reply:
        problem = ailment()
        return Reply(f"{problem or 'ok'}\n".encode(), 503 if problem else 200)

    async def metrics() -> Reply:
        page = generate_latest()
        with suppress(ServerUnreachable, TimeoutError):  # the storage errors matter most then
            async with asyncio.timeout(SCRAPE_SECONDS):
                page += generate_latest(_Crawls(await _statuses(servers)))
        with suppress(httpx.HTTPError):
            page += (await sdk.get(f"http://{sdk_address}/metrics")).content
        return Reply(page, content_type=CONTENT_TYPE_LATEST)

    async with AsyncExitStack() as stack:
        sdk = httpx.AsyncClient(
            transport=DefaultTransport(), timeout=SCRAPE_SECONDS, trust_env=False
        )
        await stack.enter_async_context(sdk)
        try:
            stack.enter_context(
                serving_pages(host, port, {"/healthz": healthz, "/metrics": metrics})
            )
        except OSError as error:
            raise UsageError(
                f"Cannot serve metrics on {host}:{port} ({error.strerror}); "
                "choose another --metrics-port or --metrics-host."
            ) from None
        yield


async def _statuses(servers: Servers) -> list[Status]:
    rows = reversed(await crawls.every(await servers.database()))
    chosen = sorted(rows, key=lambda row: row.state is not State.RUNNING)[:MAX_CRAWLS]
    return [await read_status(servers, row, ask_temporal=False) for row in chosen]


class _Crawls:
    """Figures of whole crawls. They come from PostgreSQL, so every worker serves the same."""

    def __init__(self, statuses: list[Status]) -> None:
        self._statuses = statuses

    def collect(self) -> Iterator[Metric]:
        for name, meaning in _FIGURES.items():
            family = GaugeMetricFamily(f"crawlctl_crawl_{name}", meaning, labels=["crawl"])
            for status in self._statuses:
                family.add_metric([status.name], getattr(status, name) or 0)
            yield family
        yield self._by("state", "state", "1 for the crawl's state.", lambda s: {s.state: 1})
        yield self._by("urls", "outcome", "URLs by outcome.", lambda s: s.counts)
        yield self._by("responses", "class", "URLs by last status.", lambda s: s.response_classes)
        yield self._by(
            "slow_origin_seconds",
            "rank",
            "Mean response time of the slowest origins, which `status` names.",
            lambda s: {str(n): o.mean_ms / 1000 for n, o in enumerate(s.slowest_origins, start=1)},
        )

    def _by(
        self, name: str, label: str, meaning: str, values: Callable[[Status], Mapping[str, float]]
    ) -> Metric:
        family = GaugeMetricFamily(f"crawlctl_crawl_{name}", meaning, labels=["crawl", label])
        for status in self._statuses:
            for key, value in values(status).items():
                family.add_metric([status.name, str(key)], value)
        return family
