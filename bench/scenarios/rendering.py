"""--render always against a bare Playwright loop. Each must keep every page as it was rendered."""

import asyncio
import json
import re
import statistics
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from bench import Unavailable, nginx
from bench.app import READY, app_site, title_of
from bench.contenders import CRAWL, CRAWLCTL, PLAYWRIGHT, PLAYWRIGHT_SELECTOR, crawl_on, run_peer
from bench.measuring import COMMAND, NGINX, WORKER, TreeWatch, own_children, proportional_size
from bench.peers import TABS
from bench.plan import Plan
from bench.results import Figure, Measurement, Run
from bench.sites import Site
from bench.stack import fresh_stack
from crawlctl.rules.errors import UsageError
from crawlctl.web.browser.chromium import find_chromium

FLAGS = ["--render", "always", "--per-origin", str(TABS)]
# Like crawlctl, the first knows nothing of the site.
WAITS = {PLAYWRIGHT: [], PLAYWRIGHT_SELECTOR: [READY]}


def rendering(plan: Plan) -> Run:
    """An app of 500 pages, each a script of 240 KB and one data request, in Chromium."""
    try:
        asyncio.run(find_chromium())
    except UsageError as missing:
        raise Unavailable(str(missing)) from None
    site = app_site(plan.folder, plan.scaled(500, least=6))
    runs = {name: _peer(plan, site, name) for name in WAITS if name in plan.contenders}
    ratios = []
    if CRAWLCTL in plan.contenders:
        ours = _ours(plan, site)
        for name, theirs in runs.items():
            ratio = ours.measurements[0].pace / theirs.measurements[0].pace
            target = 1 if name == PLAYWRIGHT else None
            ratios.append(Figure(f"against {name}", ratio, "x", target))
        runs = {CRAWLCTL: ours} | runs
    return Run(
        [row for run in runs.values() for row in run.measurements],
        ratios + [figure for run in runs.values() for figure in run.figures],
    )


def _ours(plan: Plan, site: Site) -> Run:
    with fresh_stack(plan.folder) as stack:
        small = app_site(plan.folder, 2)
        with nginx.serve(small.root) as server:  # this starts the browser worker
            stack.run(
                "start", server.url(small.seed), "--name", "warm-up-2", "--delay", "0", *FLAGS
            )
        workers = json.loads(stack.run("up", "--json").output)["pids"]["workers"]
        others = [pid for pids in stack.pids.values() for pid in pids]
        browser_worker = [pid for pid in workers if pid not in others]
        stack = replace(stack, pids={**stack.pids, WORKER: workers})
        with TreeWatch(lambda: browser_worker) as tree:
            row, _ = crawl_on(stack, site, CRAWLCTL, FLAGS)
        rest = proportional_size(others)
        pages = map(json.loads, stack.run("export", CRAWL).output.splitlines())
        _judge_titles(row, site, (page["title"] for page in pages))
    figures = _costs(row, tree, most_growth=1.2)
    return Run([row], [*figures, Figure(f"{CRAWLCTL}: PSS of its other servers", rest / 1e6, "MB")])


def _peer(plan: Plan, site: Site, name: str) -> Run:
    with tempfile.TemporaryDirectory(dir=plan.folder) as folder:
        arguments = [folder, *WAITS[name]]
        run_peer("playwright_loop", app_site(plan.folder, 2), "warm-up", arguments)
        with TreeWatch(lambda: own_children(but=NGINX)) as tree:
            row = run_peer("playwright_loop", site, name, arguments)
        saved = (file.read_text() for file in Path(folder).iterdir())
        _judge_titles(row, site, (h1 for page in saved for h1 in re.findall("<h1>(.*?)<", page)))
    # The kernel's count lacks those of Chromium's processes that outlive their parent.
    row.usage.cpu_seconds[COMMAND] = max(row.usage.cpu_seconds[COMMAND], tree.cpu_seconds)
    return Run([row], _costs(row, tree))


def _judge_titles(row: Measurement, site: Site, titles: Iterable[str]) -> None:
    if missing := set(map(title_of, range(len(site.pages)))) - set(titles):
        row.faults.append(f"{len(missing):,} not kept as rendered, such as {min(missing)!r}")


def _costs(row: Measurement, tree: TreeWatch, most_growth: float | None = None) -> list[Figure]:
    """Early and late are the second and the last fifth of the run."""
    fifth = max(len(tree.sizes) // 5, 1)
    early = statistics.median(tree.sizes[fifth : 2 * fifth] or tree.sizes)
    late = statistics.median(tree.sizes[-fifth:])
    cpu = sum(seconds for part, seconds in row.usage.cpu_seconds.items() if part != NGINX)
    return [
        Figure(f"{row.label}: CPU a page, in all", 1000 * cpu / row.pages, "ms"),
        Figure(f"{row.label}: PSS with its browser, early", early / 1e6, "MB"),
        Figure(f"{row.label}: the same, late", late / 1e6, "MB"),
        Figure(f"{row.label}: late against early", late / early, "x", at_most=most_growth),
    ]
