"""One sentence on what a crawl is doing, with the fix if it needs one."""

from dataclasses import dataclass
from datetime import UTC
from typing import TYPE_CHECKING

from crawlctl.client.origins import OWN_DELAY, OWN_PER_ORIGIN, HeldOrigin, OriginPace
from crawlctl.rules.body_store import SETTING
from crawlctl.rules.errors import ServerUnreachable
from crawlctl.rules.options import flag_of
from crawlctl.rules.states import Budget, State, StopReason, Wait
from crawlctl.rules.units import format_duration, plural
from crawlctl.store.records import CrawlRow

if TYPE_CHECKING:
    from crawlctl.client.temporal import Sighting

FEW_ORIGINS = 20  # with more, the busiest one sets the crawl's pace only if it has most URLs
BROWSER_WORKER = "crawlctl worker --browser"
_SLOW = {
    Wait.STORAGE: (
        "Waiting on storage: PostgreSQL is slow to take the results; check its load, its disk and "
        "the workers' link to it."
    ),
    Wait.READING: (
        "Waiting on reading: pages come faster than the workers can read them; more cores help, "
        "or a lower --max-page-size, or --extract at export in place of start."
    ),
    Wait.RENDERING: (
        "Waiting on rendering: pages come faster than the browsers can show them; more browser "
        "workers help."
    ),
}
_SLOW_BODY_STORE = (
    "Waiting on storage: the body store or PostgreSQL is slow to take the results; check both, and "
    "the workers' links to them."
)
_SLOW_SPIDER = (
    "Waiting on the spider: pages come faster than it parses them; more cores or workers help."
)

Diagnosis = tuple[str, str]  # the documented `condition`, and the sentence


@dataclass(frozen=True)
class Signs:
    crawl: CrawlRow
    budget: Budget
    fetched: int
    spider_errors: int
    retrying: int
    workers: int
    visiting_workers: int  # those that can render, or run a spider, if the crawl needs that
    origins: int
    busiest: list[OriginPace]
    held: list[HeldOrigin]
    held_urls: int
    read_only: bool
    temporal: "Sighting | ServerUnreachable | None"  # None if it was not asked
    is_local: bool
    has_warnings: bool = False
    login_refusal: str | None = None
    credentials_flag: str = ""
    unused_proxy: str | None = None  # a variable of this environment, if nothing could be reached

    @property
    def waits_for(self) -> Wait | None:
        temporal = self.temporal
        return None if not temporal or isinstance(temporal, Exception) else temporal.waits_for


def diagnose(signs: Signs) -> Diagnosis:
    if signs.crawl.state is not State.RUNNING:
        condition, sentence = str(signs.crawl.state), _at_rest(signs)
    else:
        condition, sentence = _broken(signs) or _slow(signs) or _waiting(signs) or _working(signs)
    if signs.unused_proxy:
        sentence += f" {signs.unused_proxy} is set, but is used only with --proxy env."
    return condition, sentence


def _at_rest(signs: Signs) -> str:
    crawl, left = signs.crawl, plural(signs.budget.pending, "URL")
    resume = f"crawlctl resume {crawl.name}"
    if signs.login_refusal and crawl.state in (State.PAUSED, State.FAILED):
        return (
            f"{crawl.state.capitalize()} with {left} pending. {signs.login_refusal} "
            f"`{resume} {signs.credentials_flag}` goes on."
        )
    match crawl.state:
        case State.PAUSED if crawl.error:
            return (
                f"Paused, since the spider's {crawl.error} Mend it and run `crawlctl parse "
                f"{crawl.name} --spider FILE`, or go on as it is with `{resume}`."
            )
        case State.PAUSED | State.CANCELLED:
            return f"{crawl.state.capitalize()} with {left} pending; `{resume}` goes on."
        case State.FAILED:
            return f"Failed: {crawl.error} Then `{resume}` goes on."
        case State.DELETING:
            return f"Half deleted; `crawlctl delete {crawl.name}` finishes that."
    if crawl.stop_reason and crawl.stop_reason is not StopReason.EXHAUSTED:
        flag = flag_of(crawl.stop_reason)
        return f"Finished: {flag} is spent, with {left} pending; `{resume} {flag} none` goes on."
    if signs.spider_errors:
        reader = "the spider" if crawl.options.spider else "--each"
        return f"Finished, but {reader} failed on {plural(signs.spider_errors, 'page')}."
    if not signs.fetched:
        return "Finished, but no seed could be fetched."
    if signs.has_warnings:
        return "Finished, but it probably lacks some of what you wanted; see the warnings."
    return "Finished: its scope is exhausted."


def _broken(signs: Signs) -> Diagnosis | None:
    temporal, options = signs.temporal, signs.crawl.options
    code_flag = " --allow-code" if options.spider else ""
    if signs.read_only:
        return "storage_failing", (
            "Storage is failing: PostgreSQL refuses writes; the crawl goes on once it takes them."
        )
    if isinstance(temporal, ServerUnreachable):
        return "temporal_unreachable", f"{temporal} These figures are from PostgreSQL."
    if temporal and not temporal.is_running:
        return "no_workflow", (
            "Its workflow is not running (terminated, lost or never started); "
            f"`crawlctl resume {signs.crawl.name}` starts it, and nothing is lost."
        )
    if temporal and temporal.storage_error:
        return _storage_failing(signs, temporal.storage_error)
    # A batch that is still waiting for the body store's answer has not said what it waits for.
    is_retrying = not signs.visiting_workers or (signs.crawl.body_folder and not signs.waits_for)
    if is_retrying and temporal and temporal.past_storage_error:
        return _storage_failing(signs, temporal.past_storage_error)
    if signs.waits_for is Wait.STORAGE:  # so its workers may be late with their renewals
        return _slow(signs)
    if not signs.workers and temporal and temporal.strangers:
        return "wrong_database", (
            f"No worker serves this database, but {temporal.strangers[0].rpartition('/')[0]} "
            "is a worker on another database; give it this CRAWLCTL_DATABASE_URL."
        )
    if not signs.workers:
        fix = "crawlctl up --workers 2" if signs.is_local else f"crawlctl worker{code_flag}"
        return "no_worker", f"No worker is on the task queue; `{fix}` starts one."
    if temporal and not temporal.has_pollers and not signs.budget.active:
        return "no_worker", (
            "No worker is on the task queue, although one uses this database; "
            "give it this TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE."
        )
    if temporal and temporal.is_stuck:
        return "workflow_stuck", (
            "Workers keep failing to run its workflow (their logs say why); terminate it in the "
            f"Web UI and run `crawlctl resume {signs.crawl.name}`, and nothing is lost."
        )
    if not signs.visiting_workers and options.render:
        fix = (
            f"crawlctl resume {signs.crawl.name}" if signs.is_local else BROWSER_WORKER + code_flag
        )
        kind = "browser worker that may run its spider" if options.spider else "browser worker"
        return "no_browser_worker", f"No {kind} is listening; `{fix}` starts one."
    if not signs.visiting_workers:
        return "no_code_worker", (
            "No worker may run its spider; `crawlctl worker --allow-code` starts one that does."
        )
    return None


def _storage_failing(signs: Signs, error: str) -> Diagnosis:
    if signs.is_local and signs.crawl.body_folder:
        error += f" To give the workers other settings, run `crawlctl up` with them and {SETTING}."
    return "storage_failing", f"Storage is failing: {error}"


def _slow(signs: Signs) -> Diagnosis | None:
    if (wait := signs.waits_for) is None or wait not in _SLOW:
        return None
    if wait is Wait.STORAGE and signs.crawl.body_folder:
        return "slow_storage", _SLOW_BODY_STORE + _also_held(signs)
    is_spider = wait is Wait.READING and signs.crawl.options.spider
    return f"slow_{wait}", (_SLOW_SPIDER if is_spider else _SLOW[wait]) + _also_held(signs)


def _waiting(signs: Signs) -> Diagnosis | None:
    pending = signs.budget.pending
    if reason := signs.budget.stop_reason():
        return "working", f"Finishing: {reason}."
    if signs.held and signs.held_urls >= pending:
        return "origin_held", f"{_hold(signs.held[0])} The crawl goes on by itself."
    if signs.retrying >= pending:
        return "working", f"Working: {plural(pending, 'URL')} to be tried again."
    if signs.waits_for is Wait.SITE:  # it answers more slowly than it may be asked
        return None
    held = {origin.origin for origin in signs.held}
    pace = next((pace for pace in signs.busiest if pace.origin not in held), None)
    if pace is None or (signs.origins > FEW_ORIGINS and pace.pending * 2 < pending):
        return None
    start = f"Waiting on politeness: {pace.origin} has {plural(pace.pending, 'URL')} pending, at"
    if pace.delay:
        sentence = f"{start} one request every {format_duration(pace.delay)} ({pace.delay_set_by})"
        if pace.delay_set_by == OWN_DELAY:
            sentence += f"; `crawlctl resume {signs.crawl.name} --delay D` changes that"
    elif pace.per_origin_set_by != OWN_PER_ORIGIN:
        sentence = f"{start} {pace.per_origin} at once ({pace.per_origin_set_by})"
    else:
        return None
    return "politeness", f"{sentence}.{_also_held(signs)}"


def _working(signs: Signs) -> Diagnosis:
    return "working", (
        f"Working: {plural(signs.budget.pending, 'URL')} pending on "
        f"{plural(signs.origins, 'origin')}, with {plural(signs.visiting_workers, 'worker')}."
        f"{_also_held(signs)}"
    )


def _also_held(signs: Signs) -> str:
    return f" {_hold(signs.held[0])}" if signs.held else ""


def _hold(held: HeldOrigin) -> str:
    until = held.until.astimezone(UTC)
    return f"The origin {held.origin} is held until {until:%Y-%m-%d %H:%M:%S} UTC: {held.reason}"
