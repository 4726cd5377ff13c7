"""Commands that come at the same time."""

import asyncio

from crawlctl.rules.errors import NameInUse
from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.states import State
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls, creation, runs
from tests.support.relay import Relay


async def new_crawl(database):
    crawl_id = await creation.create(database, None, CrawlOptions(), ["http://site.test/"])
    return await crawls.by_id(database, crawl_id)


async def test_a_command_on_an_outdated_revision_runs_none_of_its_statements(database):
    crawl = await new_crawl(database)
    await crawls.set_state(database, crawl.id, State.PAUSED, only_from=list(State))
    renaming = "UPDATE crawl SET name = 'renamed' WHERE id = %(id)s", {"id": crawl.id}
    assert not await crawls.set_state(
        database,
        crawl.id,
        State.RUNNING,
        only_from=list(State),
        revision=crawl.revision,
        also=[renaming],
    )
    after = await crawls.by_id(database, crawl.id)
    assert (after.name, after.state) == (crawl.name, State.PAUSED)


async def test_a_crawl_that_has_just_got_a_schedule_is_not_deleted(database):
    crawl = await new_crawl(database)
    assert await runs.add_schedule(database, crawl.id, 3600, None, None)
    assert not await crawls.set_state(database, crawl.id, State.DELETING, only_from=list(State))
    await runs.remove_schedule(database, crawl.id)
    assert await crawls.set_state(database, crawl.id, State.DELETING, only_from=list(State))


async def test_crawls_that_start_at_once_get_a_name_each_over_four_connections(database_url):
    with Relay(database_url) as link:
        database = Database(link.url)
        starts = (
            creation.create(database, name, CrawlOptions(), ["http://many.test/"])
            for name in [None, "contested"] * 20
        )
        results = await asyncio.gather(*starts, return_exceptions=True)
        names = await crawls.names_starting(database, "many.test")
        await database.close()
    assert names == {"many.test", *(f"many.test-{number}" for number in range(2, 21))}
    assert sum(isinstance(result, NameInUse) for result in results) == 19
    assert link.connections == 4
