"""Running a crawl from a user's own workflow. It is imported in their sandbox."""

from typing import Any

from temporalio import workflow
from temporalio.exceptions import ApplicationError

with workflow.unsafe.imports_passed_through():
    from crawlctl.rules.arguments import check_name, check_url
    from crawlctl.rules.errors import UsageError
    from crawlctl.rules.options import SPECS, CrawlOptions
    from crawlctl.rules.urls import userinfo_of
    from crawlctl.workflows.messages import WORKFLOW_TASK_TIMEOUT, CrawlEnd
    from crawlctl.workflows.run_messages import CHILD_CRAWL_WORKFLOW, ChildRequest


async def crawl_as_child(
    *urls: str, name: str, task_queue: str, recrawl: str | None = None, **options: Any
) -> CrawlEnd:
    """In a Temporal workflow: crawl these URLs, or recrawl a crawl, and wait for the end.

    `task_queue` is what `Client.task_queue` gives. Secret options are refused, since they would
    be in the workflow's history; a crawl named by `recrawl` supplies its own.
    """
    try:
        request = _request(urls, name, recrawl, options)
    except UsageError as error:
        # Any other type would fail only the workflow task, which Temporal repeats for ever.
        raise ApplicationError(str(error), type="UsageError", non_retryable=True) from None
    end: CrawlEnd = await workflow.execute_child_workflow(
        CHILD_CRAWL_WORKFLOW,
        request,
        task_queue=task_queue,
        result_type=CrawlEnd,
        task_timeout=WORKFLOW_TASK_TIMEOUT,
        parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
    )
    return end


def _request(
    urls: tuple[str, ...], name: str, recrawl: str | None, options: dict[str, Any]
) -> ChildRequest:
    if options.get("spider") not in (None, "none"):
        raise UsageError(
            "A workflow cannot read a spider's file; start a crawl with it, "
            "and name that crawl in recrawl=."
        )
    for option in options:
        # A PEM file may hold a private key, and a path would be read on another machine.
        if option in ("ca_cert", "login") or (option in SPECS and SPECS[option].secret):
            raise UsageError(
                f"{option} would be kept in Temporal's history; start a crawl with it, "
                "and name that crawl in recrawl=."
            )
    if bool(urls) == (recrawl is not None):
        raise UsageError("Give either URLs or recrawl=, the name of a crawl to build on.")
    seeds = [check_url(url) for url in urls]
    if any(map(userinfo_of, seeds)):
        raise UsageError(
            "A seed's password would be kept in Temporal's history; start a crawl with it, "
            "and name that crawl in recrawl=."
        )
    checked = CrawlOptions().replace(**options)
    given = {option: getattr(checked, option) for option in options}
    return ChildRequest(check_name(name), seeds, recrawl, given)
