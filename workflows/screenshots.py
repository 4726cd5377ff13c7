"""Takes batches of a crawl's screenshots until PostgreSQL has none pending."""

import asyncio

from temporalio import workflow

with workflow.unsafe.imports_passed_through():
    from crawlctl.workflows import policies
    from crawlctl.workflows.messages import SCREENSHOT_WORKFLOW, WAKE, CrawlRef, ScreenshotReport

MAX_HISTORY_EVENTS = 2000
IDLE_SECONDS = 1  # while a dead worker's claims run out


@workflow.defn(name=SCREENSHOT_WORKFLOW)
class ScreenshotWorkflow:
    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        """More screenshots have been asked for."""
        self._woken = True

    @workflow.run
    async def run(self, crawl: CrawlRef) -> None:
        workers = 1
        while workflow.info().get_current_history_length() < MAX_HISTORY_EVENTS:
            self._woken = False
            reports = await asyncio.gather(*(_batch(crawl) for _ in range(workers)))
            pending = min(report.pending for report in reports)
            if not pending and not self._woken:
                return
            workers = max(1, reports[0].workers)
            workflow.set_current_details(f"{pending:,} pending")
            if pending and not any(report.done for report in reports):
                await workflow.sleep(IDLE_SECONDS)
        workflow.continue_as_new(crawl)


async def _batch(crawl: CrawlRef) -> ScreenshotReport:
    report: ScreenshotReport = await workflow.execute_activity(
        "take_screenshots", crawl, result_type=ScreenshotReport, **policies.TAKE_SCREENSHOTS
    )
    return report
