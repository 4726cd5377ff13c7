"""Hostile pages among good ones, and a server that ends a session which keeps it waiting."""

import json
from types import SimpleNamespace

import psutil
import pytest

import crawlctl
from crawlctl.reading import stored
from crawlctl.reading.pool.jobs import PageUnreadable
from crawlctl.reading.pool.pool import Pool
from crawlctl.results.datasets.file_names import file_name
from crawlctl.results.export import export
from crawlctl.results.export_request import ExportRequest
from crawlctl.results.pages import chosen_outcomes
from crawlctl.results.unread import UnreadPages
from crawlctl.store.database import Database
from crawlctl.store.queries import crawls
from tests.support.changing import changes
from tests.support.crawling import until
from tests.support.hostile import DEEP_QUOTES, MANY_ATTRIBUTES
from tests.support.site import Reply, Site

IMPATIENT = "-c idle_in_transaction_session_timeout=2s -c idle_session_timeout=2s"


@pytest.fixture(scope="module")
def mixed(shared_stack):
    """One hostile page, and more good ones than an export reads at once."""
    with Site() as site:
        site.page("/", ["/quotes", *(f"/{number}" for number in range(600))])
        site.route("/quotes", Reply(body=f"<h1>Quotes</h1>{DEEP_QUOTES}"))
        site.fallback(Reply(body=f"<h1>Good</h1><a href=/>{'home ' * 40}</a>"))
        run = shared_stack.crawl(site.url(), ignore_robots=True, per_origin=8)
    shared_stack.tidy()
    return SimpleNamespace(name=run.name, url=site.url, order=list(run.pages))


def test_a_row_lacks_only_what_could_not_be_read(stack, mixed):
    done = stack.run("export", mixed.name, "--content", "markdown", "--extract", "top=h1")
    rows = {row["url"]: row for row in map(json.loads, done.stdout.splitlines())}
    assert list(rows) == mixed.order
    bad = rows.pop(mixed.url("/quotes"))
    assert (bad["content"], bad["fields"]) == (None, {"top": "Quotes"})
    assert all(row["content"] for row in rows.values())
    named, count = done.stderr.splitlines()
    assert named.startswith(f"{bad['url']} could not be read (reading it needed over 268.9 MB")
    assert count.startswith("1 page could not be read; ")


def test_show_and_the_api_name_the_cause_and_the_way_round(stack, mixed):
    done = stack.run("show", mixed.name, "/quotes", "--json", status=1)
    assert json.loads(done.stdout)["content"] is None
    assert "of memory" in done.stderr and "--raw" in done.stderr
    before = set(psutil.Process().children())
    with crawlctl.connect_blocking(home=stack.home) as client:
        crawl = client.crawl(mixed.name)
        with pytest.raises(crawlctl.CrawlctlError, match="of memory"):
            crawl.content("/quotes")
        assert all(crawl.content(f"/{number}").startswith("# Good") for number in range(3))
        (child,) = set(psutil.Process().children()) - before
    assert not child.is_running()


@pytest.fixture
def little_time(monkeypatch):
    monkeypatch.setattr(stored, "SECONDS", 2)
    monkeypatch.setattr(stored, "SECONDS_PER_BYTE", 0)


async def test_markdown_has_a_file_for_every_other_page(stack, site, tmp_path, little_time):
    site.route("/attributes", Reply(body=MANY_ATTRIBUTES))
    site.route("/long", Reply(body=f"<base href=/{'x' * 8000}/>{'<a href=a>a</a>' * 1000}"))
    site.page("/good")
    name = stack.crawl(site.page("/", ["/attributes", "/long", "/good"]), max_links=3).name
    database, said = Database(stack.info.database_url), []
    request = ExportRequest("markdown", tmp_path / "pages", chosen_outcomes(None))
    crawl = await crawls.by_name(database, name)
    written = await export(
        database, crawl, request, changed_since=None, on_progress=max, on_message=said.append
    )
    await database.close()
    assert written == "2 pages" and (tmp_path / "pages" / file_name(site.url("/good"))).exists()
    assert sorted(said[:2]) == [
        f"{site.url(path)} could not be read (reading it {cause}); its content is left out."
        for path, cause in (("/attributes", "took over 2 s"), ("/long", "gave over 4.5 MB"))
    ]


def test_a_page_whose_text_cannot_be_compared_counts_as_changed(stack, site, monkeypatch, capsys):
    site.route("/large", *(Reply(body=f"<p id={n}>{'<p>word' * 400_000}") for n in "ab"))
    site.route("/small", *(Reply(body=f"<p id={n}>word") for n in "ab"))
    old, new = (stack.crawl(site.page("/", ["/large", "/small"])) for _ in range(2))
    monkeypatch.setattr(stored, "MEMORY_PER_BYTE", -35)  # which leaves the large one 50 MB
    assert changes(stack, old, new) == {"/large": "changed"}
    assert f"{site.url('/large')} could not be read" in capsys.readouterr().out


def test_the_diff_of_a_long_table_is_whole(stack, site):
    def table(price):
        return "".join(f"<tr><td>Item {n}<td>{price(n)}<td>in stock" for n in range(16_000))

    site.route("/", Reply(body=table(lambda n: n % 7)), Reply(body=table(lambda n: n % 7 + 10)))
    old, new = stack.crawl(site.url()), stack.crawl(site.url())
    lines = stack.json("diff", old.name, new.name, "/")["diff"].splitlines()[2:]
    assert [sum(line[0] == sign for line in lines) for sign in "-+"] == [16_000, 16_000]


def test_every_unread_page_is_named():
    said = []
    unread = UnreadPages(said.append)
    for number in range(100):
        unread.add(f"http://h/{number}", "it is left out", PageUnreadable("took long", ""))
    unread.sum_up()
    assert said[-2].startswith("http://h/99 ") and said[-1].startswith("100 pages could not be")


async def test_text_files_count_towards_how_far_an_export_reads_ahead(
    stack, site, monkeypatch, tmp_path
):
    site.fallback(Reply(body="word " * 200_000, headers={"Content-Type": "text/plain"}))
    run = stack.crawl(*(site.url(f"/{n}.txt") for n in range(3)), ignore_robots=True)
    sizes, run_job = [], Pool.run
    monkeypatch.setattr(Pool, "run", lambda pool, job: sizes.append(job.size) or run_job(pool, job))
    request = ExportRequest("jsonl", tmp_path / "out", chosen_outcomes(["fetched"]), "text")
    database = Database(stack.info.database_url)
    try:
        crawl = await crawls.by_name(database, run.name)
        await export(
            database, crawl, request, changed_since=None, on_progress=print, on_message=print
        )
    finally:
        await database.close()
    assert sizes == [1_000_000] * 3


def test_a_slow_reader_gets_all_whatever_the_servers_timeouts(stack, mixed):
    impatient = IMPATIENT
    if stack.sql("SELECT 1 FROM pg_settings WHERE name = 'transaction_timeout'"):
        impatient += " -c transaction_timeout=2s"
    exports = {
        mark: stack.spawn("export", mixed.name, *flags, PGOPTIONS=impatient)
        for mark, flags in {
            '{"url":': [],
            '"content":': ["--content", "html"],
            "WARC-Type: response": ["--format", "warc"],
        }.items()
    }
    links = stack.spawn("export", mixed.name, "--format", "links", PGOPTIONS=impatient)
    waiting = """SELECT 1 FROM pg_stat_activity
        WHERE state = 'idle in transaction' AND state_change < now() - interval '2.5 s'"""
    until(lambda: len(stack.sql(waiting)) == 4)
    for mark, process in exports.items():
        assert (process.communicate()[0].count(mark), process.returncode) == (602, 0)
    assert (links.communicate()[0].count("\n"), links.returncode) == (1 + 601 + 600, 0)


def test_a_slow_loop_over_pages_outlives_its_session(stack, mixed, monkeypatch):
    url = stack.info.database_url
    with monkeypatch.context() as patch, crawlctl.connect_blocking(url) as client:
        patch.setenv("PGOPTIONS", IMPATIENT)
        pages = client.crawl(mixed.name).pages()
        first = next(pages)
        patch.delenv("PGOPTIONS")
        sessions = "SELECT pid FROM pg_stat_activity WHERE application_name = 'crawlctl'"
        ours = stack.sql(f"{sessions} ORDER BY backend_start DESC")[0]
        until(lambda: ours not in stack.sql(sessions))
        assert [first.url, *(page.url for page in pages)] == mixed.order
