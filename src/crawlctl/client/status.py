"""A crawl's status: what PostgreSQL counts, and what Temporal adds if it answers in time."""

import asyncio
import itertools
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from crawlctl.client.diagnosis import Signs, diagnose
from crawlctl.client.origins import HeldOrigin, OriginPace, pace_of
from crawlctl.client.proxies import unused_variable
from crawlctl.client.servers import Servers
from crawlctl.results.warnings.rules import read_warnings
from crawlctl.results.warnings.warning import CrawlWarning
from crawlctl.rules.access.credentials import Credentials
from crawlctl.rules.errors import ServerUnreachable
from crawlctl.rules.options import masked_options
from crawlctl.rules.outcomes import Outcome, Reason
from crawlctl.rules.states import State, StopReason
from crawlctl.store.queries import crawls, logins, progress, seeds, spiders
from crawlctl.store.queries.progress import SeedProblem, SlowOrigin
from crawlctl.store.queue import budgets, workers
from crawlctl.store.records import CallbackCounts, CrawlRow
from crawlctl.store.schema.tables import UrlState
from crawlctl.workflows.messages import CrawlRef, workflow_id

if TYPE_CHECKING:
    from crawlctl.client.temporal import Sighting

TEMPORAL_SECONDS = 1.5


@dataclass(frozen=True)
class Status:
    """The fields of `crawlctl status NAME --json`."""

    name: str
    state: State
    stop_reason: StopReason | None
    diagnosis: str
    condition: str
    counts: dict[str, int]
    reasons: dict[str, int]
    examples: dict[str, str]
    response_classes: dict[str, int]
    pages: int
    bytes: int
    pending: int
    active: int
    retrying: int
    retries: int
    dead_letters: int
    oldest_pending_seconds: float | None
    running_seconds: float
    workers: int
    busiest_origins: list[OriginPace]
    held_origins: list[HeldOrigin]
    slowest_origins: list[SlowOrigin]
    seed_problems: list[SeedProblem]
    created_at: datetime
    finished_at: datetime | None
    web_ui: str | None
    options: dict[str, Any]
    items: int = 0
    callbacks: list[CallbackCounts] = field(default_factory=list)
    warnings: list[CrawlWarning] = field(default_factory=list)


async def read_status(
    servers: Servers, crawl: CrawlRow, *, ask_temporal: bool = True, with_warnings: bool = True
) -> Status:
    database = await servers.database()
    is_running = crawl.state is State.RUNNING
    sighting = await _sight(servers, crawl) if is_running and ask_temporal else None
    if sighting:  # Asking takes a while. A crawl that ended meanwhile has not lost its workflow.
        crawl = await crawls.by_id(database, crawl.id) or crawl
        is_running = crawl.state is State.RUNNING
    groups = await progress.counts(database, crawl.id)
    queue = await progress.queue(database, crawl.id)
    held = await progress.held_origins(database, crawl.id)
    paces = await progress.busiest_origins(database, crawl.id)

    counts = Counter(dict.fromkeys(map(str, Outcome), 0))
    classes = Counter(dict.fromkeys(("2xx", "3xx", "4xx", "5xx"), 0))
    reasons: Counter[str] = Counter()
    for row in groups:
        counts[row.outcome] += row.urls
        if row.status:
            classes[f"{row.status // 100}xx" if 200 <= row.status < 600 else "other"] += row.urls
        if row.reason and row.state == UrlState.DONE:
            reasons[row.reason] += row.urls

    refusal = None if is_running else (await logins.read(database, crawl.id)).refusal
    spider = await spiders.of_crawl(database, crawl.id) if refusal else None
    has_failed = held or counts[Outcome.NETWORK_ERROR] or counts[Outcome.TIMEOUT]
    is_cut_off = has_failed and not any(classes.values()) and not crawl.options.proxy
    warnings = (
        await read_warnings(database, crawl)
        if with_warnings and crawl.state is not State.DELETING
        else []
    )
    signs = Signs(
        crawl=crawl,
        budget=await budgets.read(database, crawl.id),
        fetched=counts[Outcome.FETCHED],
        spider_errors=reasons[Reason.SPIDER_ERROR],
        retrying=sum(row.urls for row in groups if row.state == UrlState.RETRYING),
        workers=await workers.count_alive(database),
        visiting_workers=await workers.count_visiting(database, crawl.options),
        origins=queue.origins,
        busiest=[pace_of(list(rows)) for _, rows in itertools.groupby(paces, lambda r: r.origin)],
        held=[HeldOrigin(row.origin, row.pending, row.hold_reason, row.held_until) for row in held],
        held_urls=held[0].all_pending if held else 0,
        read_only=queue.read_only,
        temporal=sighting if is_running else None,
        is_local=servers.stack is not None,
        has_warnings=bool(warnings),
        login_refusal=refusal,
        credentials_flag=Credentials(crawl.options, spider).flag,
        unused_proxy=unused_variable(await seeds.first(database, crawl.id)) if is_cut_off else None,
    )
    condition, sentence = diagnose(signs)
    return Status(
        name=crawl.name,
        state=crawl.state,
        stop_reason=crawl.stop_reason,
        diagnosis=sentence,
        condition=condition,
        counts=dict(counts),
        reasons=dict(reasons.most_common()),
        examples=await progress.left_out_examples(database, crawl.id),
        response_classes=dict(classes),
        pages=sum(row.urls for row in groups if row.charged and row.state == UrlState.DONE),
        bytes=signs.budget.bytes,
        pending=signs.budget.pending,
        active=signs.budget.active,
        retrying=signs.retrying,
        retries=sum(row.retries for row in groups),
        dead_letters=sum(row.urls for row in groups if row.dead_letter),
        oldest_pending_seconds=queue.oldest_seconds and round(queue.oldest_seconds, 3),
        running_seconds=round(signs.budget.seconds, 3),
        workers=signs.visiting_workers,
        busiest_origins=signs.busiest,
        held_origins=signs.held,
        slowest_origins=await progress.slowest_origins(database, crawl.id),
        seed_problems=await progress.seed_problems(database, crawl.id),
        created_at=crawl.created_at,
        finished_at=crawl.finished_at,
        web_ui=servers.web_ui(workflow_id(crawl.name, crawl.id)),
        options=masked_options(crawl.options),
        items=sum(row.item_count for row in groups),
        callbacks=await spiders.callbacks(database, crawl.id) if crawl.options.spider else [],
        warnings=warnings,
    )


async def _sight(servers: Servers, crawl: CrawlRow) -> "Sighting | ServerUnreachable":
    from crawlctl.client import temporal

    try:
        client = await servers.bare_temporal(TEMPORAL_SECONDS)
        async with asyncio.timeout(TEMPORAL_SECONDS):
            return await temporal.sight(client, servers.database_id, CrawlRef(crawl.id, crawl.name))
    except ServerUnreachable as error:
        return error
    except TimeoutError:
        return ServerUnreachable("Temporal does not answer; check that it runs.")
