"""begin_child_crawl: create the crawl that a user's own workflow asks for."""

from temporalio import activity

from crawlctl.activities.failures import final_usage_errors, typed_failures
from crawlctl.activities.heartbeats import heartbeating
from crawlctl.engine.runs import CrawlStarter
from crawlctl.engine.services import Services
from crawlctl.workflows.messages import CrawlRef
from crawlctl.workflows.run_messages import ChildRequest


class BeginChildCrawl:
    def __init__(self, services: Services) -> None:
        self._services = services

    @activity.defn
    async def begin_child_crawl(self, request: ChildRequest) -> CrawlRef:
        starter = CrawlStarter(self._services.database, str(activity.info().workflow_run_id))
        with heartbeating(), typed_failures(), final_usage_errors():
            return await starter.begin_child(request)
