import re
from pathlib import Path

import psycopg
import pytest

from crawlctl.results.pages import EXPORTED
from tests.support.site import Reply, redirect

PROMISED = {
    "v_crawls": ("crawl", "state", "stop_reason", "created_at", "finished_at"),
    "v_pages": ("crawl", *EXPORTED),
    "v_links": ("crawl", "source", "target", "anchor_text", "rel"),
    "v_attempts": (
        "crawl", "url", "number", "started_at", "elapsed_ms", "status", "outcome", "reason",
        "detail",
    ),
}  # fmt: skip


@pytest.fixture
def run(stack, site):
    links = "<a href=/a rel=next>A</a><a href=/gone>X</a><a href=/x></a><a href=http://127.0.0.2:1/>Away</a>"
    site.route("/", Reply(body=f"<h1>Home</h1>{links}"))
    site.route("/a", redirect("/b"))
    site.route("/b", redirect("/c"))
    site.route("/x", redirect("/y"))
    site.route("/y", redirect("/x"))
    return stack.crawl(site.url(), extract=["heading=h1"], header=["X-Token: sesame"])


def rows_of(stack, view, run):
    return stack.sql(f"SELECT * FROM {view} WHERE crawl = %s", [run.name])


def test_the_views_say_what_the_export_says(stack, site, run):
    assert {row.url: row._asdict() for row in rows_of(stack, "v_pages", run)} == {
        url: {"crawl": run.name} | page.exported() for url, page in run.pages.items()
    }
    assert sorted(row[2:] for row in rows_of(stack, "v_links", run)) == [
        (site.url("/a"), "A", "next"),
        (site.url("/gone"), "X", ""),
        (site.url("/x"), "", ""),
        ("http://127.0.0.2:1/", "Away", ""),
    ]
    assert len(rows_of(stack, "v_attempts", run)) == len(site.targets())


def test_a_role_with_only_the_views_reads_their_promised_columns_and_no_secret(stack, run):
    with psycopg.connect(stack.info.database_url) as connection:
        connection.execute(
            "SET search_path = crawlctl; CREATE ROLE reader;"
            "GRANT USAGE ON SCHEMA crawlctl TO reader;"
            f"GRANT SELECT ON {', '.join(PROMISED)} TO reader;"
            "SET ROLE reader; SET search_path = public"
        )
        for view, columns in PROMISED.items():
            cursor = connection.execute(
                f"SELECT * FROM crawlctl.{view} WHERE crawl = %s", [run.name]
            )
            rows = cursor.fetchall()
            assert tuple(column.name for column in cursor.description) == columns
            assert rows and "sesame" not in str(rows)
        connection.rollback()


def test_the_examples_in_the_docs_find_rows(stack, site, run):
    seed = site.route("/shop", Reply(body="<p><b>Tea</b><i>2.50</i>"))
    shop = stack.crawl(seed, each="p", extract=["name=b", "price=i"])
    page = (Path(__file__).parents[2] / "docs" / "sql.md").read_text()
    queries = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    assert queries
    for query in queries:
        named = query.replace("'docs'", f"'{run.name}'").replace("'shop'", f"'{shop.name}'")
        assert stack.sql(named), query
