"""crawlctl against its peers, with nothing to wait for."""

from collections.abc import Callable, Mapping

from bench import sites
from bench.contenders import CONTENDERS, CRAWLCTL, CRAWLEE, SCRAPY, SCRAPY_TUNED, crawl
from bench.plan import Plan
from bench.results import Figure, Measurement, Run

SLOW_PEERS = (SCRAPY, CRAWLEE)


def one_origin(plan: Plan) -> Run:
    """One origin, 20,000 pages of 25 KB and 70 links; 1,000 such pages for scrapy and crawlee."""
    return _linked(plan, lambda site: site, {SCRAPY_TUNED: 4, SCRAPY: 10})


def tls(plan: Plan) -> Run:
    """The pages of one-origin, served as real sites are: over TLS, with gzip."""
    return _linked(plan, sites.over_tls, {})


def _linked(
    plan: Plan, served: Callable[[sites.Site], sites.Site], targets: Mapping[str, float]
) -> Run:
    rows = {}
    for name in _without_browsers(plan):
        pages = plan.scaled(1_000 if name in SLOW_PEERS else 20_000, least=10)
        rows[name] = crawl(name, served(sites.linked_site(plan.folder, pages)), plan.folder, name)
    return Run(list(rows.values()), _ratios(rows, targets))


def docs(plan: Plan) -> Run:
    """Debian's PostgreSQL and Python manuals, whole at any scale."""
    run = Run([], [])
    for package, site in {name: sites.debian_docs(name) for name in sites.DEBIAN_DOCS}.items():
        rows = {
            name: crawl(name, site, plan.folder, f"{package}: {name}")
            for name in _without_browsers(plan)
        }
        run.measurements.extend(rows.values())
        run.figures.extend(_ratios(rows, {SCRAPY_TUNED: 2}))
    return run


def _without_browsers(plan: Plan) -> list[str]:
    return [name for name in plan.contenders if name in CONTENDERS]


def _ratios(rows: Mapping[str, Measurement], targets: Mapping[str, float]) -> list[Figure]:
    if (ours := rows.get(CRAWLCTL)) is None:
        return []
    return [
        Figure(f"{ours.label} against {name}", ours.pace / row.pace, "x", targets.get(name))
        for name, row in rows.items()
        if name != CRAWLCTL
    ]
