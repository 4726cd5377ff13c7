"""Work too small or too serial for batches to help."""

from bench import judge, sites
from bench.contenders import CRAWL, CRAWLCTL, crawl_on
from bench.plan import Plan
from bench.results import Figure, Run
from bench.stack import fresh_stack


def chain(plan: Plan) -> Run:
    """A chain of 200 pages, each linking only to the next."""
    pages = plan.scaled(200, least=5)
    site = sites.chain_site(plan.folder, pages)
    with fresh_stack(plan.folder) as stack:
        row, hits = crawl_on(stack, site, CRAWLCTL, ["--max-depth", str(pages)])
    steps = judge.gaps(judge.pages_among(hits))
    return Run(
        [row],
        [
            Figure("a page, over the whole command", 1000 * row.seconds / pages, "ms", at_most=30),
            Figure("from one request to the next", 1000 * sum(steps) / (pages - 1), "ms"),
        ],
    )


def commands(plan: Plan) -> Run:
    """A three-page site with the stack up, then `status` and `--help`."""
    with fresh_stack(plan.folder) as stack:
        row, _ = crawl_on(stack, sites.linked_site(plan.folder, 3), CRAWLCTL)
        return Run(
            [row],
            [
                Figure("start", row.seconds, "s", at_most=1.5),
                Figure("status", stack.median_seconds("status", CRAWL), "s", at_most=1),
                Figure("--help", stack.median_seconds("--help"), "s", at_most=0.3),
            ],
        )
