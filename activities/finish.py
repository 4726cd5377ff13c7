"""finish: record the crawl's final state, unless a command has come since the survey."""

from temporalio import activity

from crawlctl.activities.failures import typed_failures
from crawlctl.engine.services import Services
from crawlctl.engine.survey import finish_crawl
from crawlctl.workflows.messages import Finish, Survey


class FinishCrawl:
    def __init__(self, services: Services) -> None:
        self._services = services

    @activity.defn
    async def finish(self, finish: Finish) -> Survey:
        with typed_failures():
            return await finish_crawl(self._services.database, finish)
