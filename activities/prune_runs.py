"""prune_runs: delete a schedule's runs beyond --keep-runs."""

from temporalio import activity

from crawlctl.activities.failures import typed_failures
from crawlctl.activities.heartbeats import heartbeating
from crawlctl.engine.runs import prune
from crawlctl.engine.services import Services
from crawlctl.workflows.messages import CrawlRef


class PruneRuns:
    def __init__(self, services: Services) -> None:
        self._services = services

    @activity.defn
    async def prune_runs(self, scheduled: CrawlRef) -> None:
        with heartbeating(), typed_failures():
            await prune(self._services.database, scheduled)
