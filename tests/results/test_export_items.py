"""Items of any shape come out of every format as they went in."""

import json
from types import SimpleNamespace

import pyarrow as arrow
import pyarrow.parquet
import pytest

from crawlctl.results.export_request import ExportRequest
from crawlctl.results.formats import parquet
from crawlctl.results.tabular import columns, spool
from crawlctl.rules.errors import CrawlctlError, UsageError
from tests.support.exporting import rows_of, write
from tests.support.site import Reply, Site
from tests.support.spiders import json_reply

ITEMS = [
    {"n": 1, "name": "=1+1", "price": 2, "tags": ["a", "b"], "size": {"w": 1, "h": [2.5]}},
    {"n": 2, "name": 'Café "x",\ny', "price": -2.5, "tags": [], "size": None, "id": 7},
    {"n": 3, "id": "7", "offers": [{"at": 1}, {"at": "noon"}], "specs": {"a": 1}, "ok": True},
    {"n": 4, "specs": {"b": None}, "=cmd()": "@x", "big": 2**64 - 1, "": 0, "a\x1bb": "\x1b[2J"},
]
NAMES = ["_url", "n", "name", "price", "tags", "size", "id", "offers", "specs", "ok"]
SPIDER = "def parse(page):\n    yield from page.json()"
LIST = """<base href=/shop/><div class=p><a href=1>One</a><i>x</i><i>y</i></div>
<div class=p><b>Sold out</b></div><a href=/api>API</a>"""
RECORDS = [{"id": 1, "tags": ["a"]}, {"id": 2**70, "at": {"x": 1.5}}]
EACH = {"each": ".p", "extract": ["name=a", "link=a@href", "tags[]=i", "count=xpath:count(i)"]}


@pytest.fixture(scope="module")
def crawled(shared_stack, tmp_path_factory):
    """Finished crawls whose site is gone, so no export can make a request."""
    (spider := tmp_path_factory.mktemp("spider") / "echo.py").write_text(SPIDER)
    with Site() as site:
        seeds = site.route("/items", json_reply(ITEMS)), site.route("/bad", Reply(body="{"))
        site.route("/list", Reply(body=LIST))
        site.route("/api", json_reply({"total": 2, "more": False, "records": RECORDS}))
        crawls = {
            "spider": shared_stack.start(*seeds, spider=spider),
            "plain": shared_stack.start(site.url("/list"), extract="total=json:total"),
            "each": shared_stack.start(site.url("/list"), keep="metadata", **EACH),
        }
        for crawl in crawls.values():
            crawl.wait()
    shared_stack.tidy()
    return SimpleNamespace(url=site.url, **{key: crawl.name for key, crawl in crawls.items()})


def test_json_lines_are_the_items_with_their_url(stack, crawled):
    done = stack.run("export", crawled.spider, "--items")
    rows = list(map(json.loads, done.stdout.splitlines()))
    assert rows == [{"_url": crawled.url("/items"), **item} for item in ITEMS]
    assert "\x1b" not in done.stdout
    assert "The spider failed on 1 page, so items may be missing" in done.stderr


def test_csv_has_a_column_for_each_field_and_no_formula(stack, crawled, tmp_path):
    said = write(stack, crawled.spider, path := tmp_path / "items.csv", items=True)
    first, second, third, last = rows_of(path)
    assert list(first) == [*NAMES, "'=cmd()", "big", "_other"]
    assert (first["name"], last["'=cmd()"], second["price"]) == ("'=1+1", "'@x", "-2.5")
    assert (second["name"], second["size"], third["ok"]) == (ITEMS[1]["name"], "", "true")
    assert json.loads(first["size"]) == ITEMS[0]["size"]
    assert json.loads(third["offers"]) == ITEMS[2]["offers"]
    assert json.loads(last["_other"]) == {"": 0, "a\x1bb": "\x1b[2J"}
    assert "together in the column _other" in said


def test_parquet_has_types_where_one_holds_all_values(stack, crawled, tmp_path):
    said = write(stack, crawled.spider, path := tmp_path / "items.parquet", items=True)
    table = pyarrow.parquet.read_table(path)
    assert table.column_names == [*NAMES, "=cmd()", "big", "_other"]
    types = [table[name].type for name in ("n", "price", "ok", "big")]
    assert types == [arrow.int64(), arrow.float64(), arrow.bool_(), arrow.uint64()]
    found = table.to_pydict()
    for name in ("n", "name", "price", "tags", "size", "ok", "=cmd()", "big"):
        assert found[name] == [item.get(name) for item in ITEMS]
    assert found["id"] == [None, "7", '"7"', None]
    assert found["specs"] == [None, None, '{"a":1}', '{"b":null}']
    assert found["offers"][2] == [{"at": "1"}, {"at": '"noon"'}]
    assert "all their values: 'id', 'offers[].at', 'specs'." in said


@pytest.mark.parametrize("file", ["items.csv", "items.parquet"])
def test_fields_beyond_the_last_column_are_kept(stack, crawled, tmp_path, monkeypatch, file):
    monkeypatch.setattr(columns, "MAX_COLUMNS", 2)
    monkeypatch.setattr(parquet, "BATCH_ROWS", 1)
    monkeypatch.setattr(parquet, "GROUP_BYTES", 1)
    monkeypatch.setattr(parquet, "GROUP_BYTES_PER_COLUMN", 1)
    write(stack, crawled.spider, tmp_path / file, items=True)
    rows = rows_of(tmp_path / file)
    assert [{"n": int(row["n"]), **json.loads(row["_other"])} for row in rows] == ITEMS


@pytest.mark.parametrize("file", ["items.jsonl", "items.csv", "items.parquet"])
def test_each_gives_the_same_at_export_as_at_start(stack, crawled, tmp_path, file):
    stored, found = tmp_path / file, tmp_path / f"found-{file}"
    assert write(stack, crawled.each, stored, items=True) == ""
    assert write(stack, crawled.plain, found, items=True, **EACH) == ""
    assert rows_of(stored) == rows_of(found)
    first, second = rows_of(found)
    assert (first["_url"], first["link"]) == (crawled.url("/list"), crawled.url("/shop/1"))
    if not file.endswith(".csv"):
        assert (first["tags"], first["count"], second["name"]) == (["x", "y"], 2, None)


def test_each_implies_items_and_takes_json_records_whole(stack, crawled, tmp_path):
    path, url = tmp_path / "records.jsonl", crawled.url("/api")
    done = stack.run("export", crawled.plain, "--each", "json:records", "-o", path)
    assert done.stderr.endswith(f"Wrote 2 items to {path}.\n")
    assert rows_of(path) == [
        {"_url": url, "id": 1, "tags": ["a"]},
        {"_url": url, "id": str(2**70), "at": {"x": 1.5}},
    ]


def test_a_page_on_which_each_fails_is_named(stack, crawled, tmp_path):
    path = tmp_path / "items.jsonl"
    said = write(stack, crawled.plain, path, items=True, each="json:sort(records)")
    assert f"{crawled.url('/api')} could not be read" in said and "gave no items" not in said
    assert rows_of(path) == []


def test_no_match_gives_an_empty_table_and_says_so(stack, crawled, tmp_path):
    path = tmp_path / "none.parquet"
    said = write(stack, crawled.plain, path, items=True, each=".none", extract=["name=a"])
    table = pyarrow.parquet.read_table(path)
    assert (table.column_names, len(table)) == (["_url", "name"], 0)
    assert "--each '.none' gave no items" in said


@pytest.mark.parametrize("file", ["pages.jsonl", "pages.parquet"])
def test_a_pages_fields_keep_their_types(stack, crawled, tmp_path, file):
    extract = ["more=json:more", "at=json:records[1].at", "ids[]=json:records[:1].id"]
    write(stack, crawled.plain, tmp_path / file, extract=[*extract, "links=xpath:count(//a)"])
    fields = {row["url"]: row["fields"] for row in rows_of(tmp_path / file)}
    expected = {"total": 2, "more": False, "at": {"x": 1.5}, "ids": [1], "links": None}
    assert json.dumps(fields[crawled.url("/api")]) == json.dumps(expected)
    assert fields[crawled.url("/list")]["links"] == 2


def test_an_export_of_pages_points_to_the_items(stack, crawled):
    done = stack.run("export", crawled.each, "--format", "csv")
    assert "fields." not in done.stdout and f"export {crawled.each} --items" in done.stderr


def test_what_a_crawl_lacks_is_refused_and_leaves_no_file(stack, crawled, tmp_path):
    with pytest.raises(UsageError, match="has no items, since it ran without --spider"):
        write(stack, crawled.plain, tmp_path / "items.csv", items=True)
    with pytest.raises(UsageError, match="kept no content"):
        write(stack, crawled.each, tmp_path / "items.csv", items=True, each="a")
    assert list(tmp_path.iterdir()) == []


def test_a_full_temporary_folder_is_named(stack, crawled, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "TemporaryFile", lambda: open("/dev/full", "wb"))  # noqa: SIM115
    with pytest.raises(CrawlctlError, match="set TMPDIR to a folder with more room"):
        write(stack, crawled.spider, tmp_path / "items.csv", items=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("warc", {}, "--items has no place in warc; use one of jsonl, csv, parquet"),
        ("links", {"each": "a"}, "--each has no place in links"),
        ("jsonl", {"content": "text"}, "--content is a page's"),
        ("jsonl", {"extract": ["a=b"]}, "Give --each SELECTOR"),
        ("jsonl", {"each": "json:["}, "has bad JMESPath"),
        ("jsonl", {"each": ""}, "--each ''"),
    ],
)
def test_options_that_do_not_go_together_are_refused(format, options, message):
    with pytest.raises(UsageError, match=message):
        ExportRequest(format, None, [], items=True, **options)
