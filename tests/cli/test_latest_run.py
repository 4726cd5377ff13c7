"""NAME@latest and NAME@previous."""

import pytest

from crawlctl import CrawlNotFound


@pytest.fixture
def scheduled(stack, site):
    """The name of a crawl whose schedule takes no turn during the test."""
    name = stack.crawl(site.page("/", title="first")).name
    stack.run("schedule", "create", name, "--every", "1d")
    yield name
    stack.sql("DELETE FROM schedule")


def add_run(stack, name, state="finished"):
    """A recrawl, entered as the schedule would enter it."""
    run = stack.client.recrawl(name)
    run.wait()
    stack.sql(
        "INSERT INTO run SELECT r.id, r.name, c.id FROM crawl r, crawl c "
        "WHERE r.name = %s AND c.name = %s",
        [run.name, name],
    )
    stack.sql("UPDATE crawl SET state = %s WHERE name = %s", [state, run.name])
    return run.name


def test_they_are_the_last_complete_runs(stack, scheduled):
    def both():
        return [stack.client.crawl(f"{scheduled}@{each}").name for each in ("previous", "latest")]

    first = add_run(stack, scheduled)
    assert both() == [scheduled, first]
    second = add_run(stack, scheduled)
    for state in ("cancelled", "failed", "paused"):
        add_run(stack, scheduled, state)
    assert both() == [first, second]
    stack.run("schedule", "delete", scheduled)
    assert both() == [first, second]


def test_commands_read_them(stack, site, scheduled):
    site.page("/", title="second")
    run, latest = add_run(stack, scheduled), f"{scheduled}@latest"
    assert stack.json("status", latest)["name"] == run
    assert stack.json("why", latest, "/")["title"] == "second"
    changed = stack.run("export", latest, "--changed-since", f"{scheduled}@previous").stdout
    assert "second" in changed
    assert run in stack.run("report", latest).stdout
    assert stack.client.recrawl(latest).wait().state == "finished"


@pytest.mark.parametrize("command", [["delete", "--yes"], ["cancel"], ["retry"], ["resume"]])
def test_no_command_changes_them(stack, scheduled, command):
    run = add_run(stack, scheduled)
    refusal = stack.run(*command, f"{scheduled}@latest", status=2).stderr
    assert f"give its own name, {run}." in refusal
    assert stack.client.crawl(run).status().state == "finished"


def test_a_run_that_is_not_there_gets_a_reason(stack, site, scheduled):
    plain = stack.crawl(site.url("/")).name
    add_run(stack, scheduled, "cancelled")
    for name, reason in [
        (f"{scheduled}@latest", "no complete run yet"),
        (f"{plain}@latest", f"{plain} has no schedule"),
        ("nothing@latest", "no crawl named 'nothing'"),
        (f"{scheduled}@last", "go by NAME@latest"),
        ("@latest", "go by NAME@latest"),
    ]:
        with pytest.raises(CrawlNotFound, match=reason):
            stack.client.crawl(name)
    add_run(stack, scheduled)
    stack.sql("UPDATE crawl SET state = 'cancelled' WHERE name = %s", [scheduled])
    with pytest.raises(CrawlNotFound, match="Nothing complete came before"):
        stack.client.crawl(f"{scheduled}@previous")
