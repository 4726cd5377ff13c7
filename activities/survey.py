"""survey: the crawl's state and budget, and what is due when."""

from temporalio import activity

from crawlctl.activities.failures import typed_failures
from crawlctl.engine.services import Services
from crawlctl.engine.survey import run_survey
from crawlctl.workflows.messages import Survey, SurveyRequest


class SurveyCrawl:
    def __init__(self, services: Services) -> None:
        self._services = services

    @activity.defn
    async def survey(self, request: SurveyRequest) -> Survey:
        with typed_failures():
            return await run_survey(self._services.database, request)
