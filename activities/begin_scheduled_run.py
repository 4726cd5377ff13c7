"""begin_scheduled_run: create the crawl for one turn of a schedule."""

from temporalio import activity

from crawlctl.activities.failures import final_usage_errors, typed_failures
from crawlctl.activities.heartbeats import heartbeating
from crawlctl.engine.runs import CrawlStarter
from crawlctl.engine.services import Services
from crawlctl.workflows.messages import CrawlRef


class BeginScheduledRun:
    def __init__(self, services: Services) -> None:
        self._services = services

    @activity.defn
    async def begin_scheduled_run(self, scheduled: CrawlRef) -> CrawlRef | None:
        info = activity.info()
        starter = CrawlStarter(self._services.database, str(info.workflow_run_id))
        with heartbeating(), typed_failures(), final_usage_errors():
            return await starter.begin_scheduled(scheduled, info.scheduled_time)
