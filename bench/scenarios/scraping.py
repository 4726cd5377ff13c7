"""A spider against the same one on Scrapy. Each must leave every product in a file, once."""

import json
from pathlib import Path

from bench import sites
from bench.contenders import CRAWL, CRAWLCTL, SCRAPY_TUNED, crawl_on, run_peer
from bench.measuring import WORKER, FamilyWatch
from bench.plan import Plan
from bench.results import Figure, Measurement, Run
from bench.sites import Site
from bench.stack import fresh_stack

SPIDER = Path(__file__).parents[1] / "catalogue_spider.py"


def spider(plan: Plan) -> Run:
    """A spider that yields 20 items a page, on 10,000 pages of 25 KB, and on a third of them."""
    pages = plan.scaled(10_000, least=6)
    site, feed = sites.catalogue(plan.folder, pages), plan.folder / "items.jsonl"
    run = Run([], [])
    if SCRAPY_TUNED in plan.contenders:
        for crawled in sites.catalogue(plan.folder, 2), site:  # the first compiles its modules
            theirs = run_peer("scrapy_catalogue", crawled, SCRAPY_TUNED, [str(feed)])
        run.measurements.append(_with_items_judged(theirs, site, feed))
    if CRAWLCTL not in plan.contenders:
        return run

    small, small_peak, _ = _scrape(plan, sites.catalogue(plan.folder, pages // 3), feed, "a third")
    ours, peak, export_seconds = _scrape(plan, site, feed, CRAWLCTL)
    run.measurements.extend([ours, small])
    if SCRAPY_TUNED in plan.contenders:
        with_export = theirs.seconds / (ours.seconds + export_seconds)
        run.figures.append(Figure("against scrapy-tuned", ours.pace / theirs.pace, "x", 1.5))
        run.figures.append(Figure("the same, with `export --items`", with_export, "x"))
    run.figures.append(Figure("a worker with its children", peak / 1e6, "MB", at_most=500))
    run.figures.append(Figure("the same, against a third", peak / small_peak, "x", at_most=1.2))
    return run


def _scrape(plan: Plan, site: Site, feed: Path, label: str) -> tuple[Measurement, int, float]:
    """The crawl, a worker's peak memory, and the seconds that the export took."""
    with fresh_stack(plan.folder) as stack:
        with FamilyWatch(stack.pids[WORKER]) as memory:
            measurement, _ = crawl_on(stack, site, label, ["--spider", str(SPIDER)])
        export = stack.run("export", CRAWL, "--items", "-o", str(feed))
        peak = memory.peak(stack.pids[WORKER])
    return _with_items_judged(measurement, site, feed), peak, export.seconds


def _with_items_judged(measurement: Measurement, site: Site, feed: Path) -> Measurement:
    with feed.open() as lines:
        items = [item for item in map(json.loads, lines) if item["name"] and item["price"]]
    products = len(site.pages) * sites.PRODUCTS
    if sorted(int(item["sku"]) for item in items) != list(range(products)):
        measurement.faults.append(f"{len(items):,} items are not the {products:,} products")
    return measurement
