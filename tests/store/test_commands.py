"""A command that was overtaken by another changes nothing."""

from crawlctl.rules.options import CrawlOptions
from crawlctl.rules.states import State
from crawlctl.store.queries import crawls, creation, runs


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
