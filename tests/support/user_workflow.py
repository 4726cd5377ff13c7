"""A user's workflow. It is a module of its own, since Temporal's sandbox imports it anew."""

from temporalio import workflow

from crawlctl import CrawlEnd, crawl_as_child


@workflow.defn
class UserWorkflow:
    @workflow.run
    async def run(self, urls: list[str], keywords: dict) -> CrawlEnd:
        return await crawl_as_child(*urls, **keywords)
