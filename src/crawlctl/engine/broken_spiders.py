"""Telling a broken spider from one that has met some odd pages, and pausing its crawl."""

import logging
from collections.abc import Sequence

from crawlctl.rules.states import State
from crawlctl.rules.units import plural
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls, spiders
from crawlctl.store.records import CallbackCounts

FAILURES_TO_PAUSE = 20

log = logging.getLogger(__name__)


def broken(callbacks: Sequence[CallbackCounts], *, is_ending: bool) -> list[CallbackCounts]:
    """Those that have never worked, after many pages, or after a crawl in which none has."""
    is_hopeless = is_ending and not any(callback.succeeded for callback in callbacks)
    enough = 1 if is_hopeless else FAILURES_TO_PAUSE
    return [each for each in callbacks if not each.succeeded and each.failed >= enough]


def describe(callback: CallbackCounts) -> str:
    return (
        f"{callback.name}() has failed on every page ({plural(callback.failed, 'page')}). "
        f"{callback.last_failure}"
    )


async def pause_if_broken(
    database: Database, crawl_id: int, revision: int, *, is_ending: bool
) -> bool:
    """Only once for a callback, so that `resume` goes on."""
    known = await spiders.that_have_paused(database, crawl_id)
    found = broken(await spiders.callbacks(database, crawl_id), is_ending=is_ending)
    if not (new := [callback for callback in found if callback.name not in known]):
        return False
    paused = await crawls.set_state(
        database,
        crawl_id,
        State.PAUSED,
        only_from=[State.RUNNING],
        error=describe(new[0]),
        revision=revision,
        also=[spiders.noting_pause(crawl_id, [callback.name for callback in new])],
    )
    if paused:
        log.warning("Paused: %s", paused.error, extra={"crawl": paused.name})
    return paused is not None
