"""What the workflows that begin a crawl are given. As in `messages`, none may be renamed."""

from dataclasses import dataclass
from typing import Any

SCHEDULED_RUN_WORKFLOW = "ScheduledRunWorkflow"
CHILD_CRAWL_WORKFLOW = "ChildCrawlWorkflow"


@dataclass(frozen=True)
class ChildRequest:
    name: str
    urls: list[str]
    recrawl: str | None
    options: dict[str, Any]  # only those that were given, and never a secret
