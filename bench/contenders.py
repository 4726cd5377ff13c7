"""Each contender's crawl of a whole site, timed from the start of its command to its exit."""

import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path

from bench import judge, nginx, storage
from bench.measuring import COMMAND, NGINX, Usage, metered
from bench.peers import CONNECTIONS, wget2
from bench.processes import Finished, clean_environment, run
from bench.results import Measurement
from bench.sites import ASSETS, Site, chain_site
from bench.stack import Stack, fresh_stack

CRAWLCTL, CEILING = "crawlctl", "ceiling"
SCRAPY_TUNED, SCRAPY, CRAWLEE, WGET2 = "scrapy-tuned", "scrapy", "crawlee", "wget2"
CONTENDERS = (CRAWLCTL, SCRAPY_TUNED, SCRAPY, CRAWLEE, WGET2, CEILING)
PLAYWRIGHT, PLAYWRIGHT_SELECTOR = "playwright", "playwright-selector"
EVERYONE = (*CONTENDERS, PLAYWRIGHT, PLAYWRIGHT_SELECTOR)  # these two only render
CRAWL = "measured"

_MODULES = {
    SCRAPY_TUNED: "scrapy_tuned",
    SCRAPY: "scrapy_link_extractor",
    CRAWLEE: "crawlee_parsel",
    CEILING: "ceiling",
}
PACKAGES = {
    SCRAPY_TUNED: "scrapy",
    SCRAPY: "scrapy",
    CRAWLEE: "crawlee",
    PLAYWRIGHT: "playwright",
    PLAYWRIGHT_SELECTOR: "playwright",
}


def is_installed(contender: str) -> bool:
    if contender == WGET2:
        return shutil.which(WGET2) is not None
    return contender not in PACKAGES or find_spec(PACKAGES[contender]) is not None


def crawl(contender: str, site: Site, folder: Path, label: str) -> Measurement:
    if contender == CRAWLCTL:
        with fresh_stack(folder) as stack:
            return crawl_on(stack, site, label)[0]
    if contender == WGET2:
        return _run_wget2(site, folder, label)
    run_peer(_MODULES[contender], chain_site(folder, 2), "warm-up")  # compiles its modules
    return run_peer(_MODULES[contender], site, label)


def run_peer(
    module: str, site: Site, label: str, more_arguments: Sequence[str] = ()
) -> Measurement:
    with _serve(site) as server, tempfile.NamedTemporaryFile("w") as listing:
        argument = server.url(site.seed)
        if module == _MODULES[CEILING]:  # it reads no links, so it is told every URL
            print(*map(server.url, site.pages), sep="\n", file=listing, flush=True)
            argument = listing.name
        trust = {"SSL_CERT_FILE": str(server.ca_file)} if server.ca_file else {}
        peer = [sys.executable, "-m", f"bench.peers.{module}", argument, *more_arguments]
        with metered({NGINX: [server.pid]}) as usage:
            command = run(peer, clean_environment() | trust)
        return _judged(label, site, server, command, usage)


def _run_wget2(site: Site, folder: Path, label: str) -> Measurement:
    served = sum(status == 200 for status in site.pages.values())
    with _serve(site) as server, tempfile.TemporaryDirectory(dir=folder) as saved:
        peer = wget2.command(server.url(site.seed), saved, server.ca_file)
        with metered({NGINX: [server.pid]}) as usage:
            command = run(peer, successes=(0, wget2.BROKEN_LINK))
        measurement = _judged(label, site, server, command, usage)
        files = sum(f.is_file() and f.name != "robots.txt" for f in Path(saved).rglob("*"))
    if files != served:
        measurement.faults.append(f"it saved {files:,} files, of {served:,}")
    return measurement


def crawl_on(
    stack: Stack, site: Site, label: str, flags: Sequence[str] = ()
) -> tuple[Measurement, list[judge.Hit]]:
    """crawlctl's crawl, and the requests that the server saw."""
    before = storage.table_sizes(stack.database_url)
    with _serve(site) as server:
        start = ["start", server.url(site.seed), "--name", CRAWL, "--delay", "0"]
        start += ["--ca-cert", str(server.ca_file)] if server.ca_file else []
        with metered({**stack.pids, NGINX: [server.pid]}) as usage:
            command = stack.run(*start, "--per-origin", str(CONNECTIONS), *flags)
        measurement, hits = _judged(label, site, server, command, usage), server.hits()
    measurement.stored.update(storage.growth(before, storage.table_sizes(stack.database_url)))
    served = sum(status == 200 for status in site.pages.values())
    if (fetched := stack.status(CRAWL)["counts"]["fetched"]) != served:
        measurement.faults.append(f"`status` counts {fetched:,} pages fetched, of {served:,}")
    return measurement, hits


def _serve(site: Site) -> AbstractContextManager[nginx.Server]:
    return nginx.serve(site.root, secure=site.is_secure)


def _judged(
    label: str, site: Site, server: nginx.Server, command: Finished, usage: Usage
) -> Measurement:
    usage.cpu_seconds[COMMAND] = command.cpu_seconds
    usage.peak_bytes[COMMAND] = command.peak_bytes
    hits = [hit for hit in judge.pages_among(server.hits()) if not hit.path.startswith(ASSETS)]
    statuses = {**site.pages, **dict.fromkeys(site.data, 200)}
    expected = {server.url(path): status for path, status in statuses.items()}
    faults = judge.page_faults(hits, expected, whole=True)
    pages = sum(hit.path not in site.data for hit in hits)
    return Measurement(label, pages, command.seconds, usage, faults)
