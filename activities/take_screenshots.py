"""take_screenshots: picture some of a crawl's pages, and count those that are left."""

from temporalio import activity

from crawlctl.activities.failures import typed_failures
from crawlctl.activities.heartbeats import heartbeating
from crawlctl.engine.screenshots import take_some
from crawlctl.engine.services import Services
from crawlctl.store.queries import screenshots
from crawlctl.store.queue import workers
from crawlctl.workflows.messages import CrawlRef, ScreenshotReport


class TakeScreenshots:
    def __init__(self, services: Services) -> None:
        self._services = services

    @activity.defn
    async def take_screenshots(self, crawl: CrawlRef) -> ScreenshotReport:
        database = self._services.database
        with heartbeating(), typed_failures():
            return ScreenshotReport(
                done=await take_some(self._services, crawl.id),
                pending=await screenshots.count_pending(database, crawl.id),
                workers=await workers.count_alive(database, browser=True),
            )
