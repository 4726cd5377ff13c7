"""Chunks and their changes, --dedupe, --usable-for, --prune, and the flags about content."""

import hashlib
import json
import shutil
from types import SimpleNamespace

import pytest

from crawlctl.reading import stored
from crawlctl.reading.content.options import ContentOptions
from crawlctl.results.datasets.file_names import file_name
from tests.support import documents
from tests.support.changing import changes, recrawl
from tests.support.exporting import rows_of, write
from tests.support.site import Reply, Site, redirect


def page(main, head="", footer="2031", **headers):
    body = f"<title>T</title>{head}<main>{main}</main><footer>Built in {footer}</footer>"
    return Reply(body=body, headers=headers)


def typed(body, media_type):
    return Reply(body=body, headers={"Content-Type": media_type})


def pdf(*texts, title="Manual"):
    """A page for each text."""
    drawn = (documents.at(72, 392, text, size=12) for text in texts)
    return documents.pdf(*drawn, info=f"/Title({title})")


STORY = " ".join(f"Paragraph {n} tells of copy number {n * 37}." for n in range(40))
NOAI = "<meta name=robots content=noai>"
GUIDE = "<h1>Guide</h1><h2 id='a b'>A</h2><p>{}</p><h2 id=z>Z</h2><p>Last <a href=/>link</a>.</p>"
LONG = "This first sentence is longer than forty characters."
DESCRIBED = '<meta name=description content="About: us"><meta name=language content=de>'

# Each path's answer in the old crawl, and in the new one where that differs.
ANSWERS = {
    "/guide": [page(GUIDE.format(f"{LONG} Old.")), page(GUIDE.format(f"{LONG} New."))],
    "/footer": [page("<p>Steady.", DESCRIBED), page("<p>Steady.", DESCRIBED, footer="2032")],
    "/target": [page("<p>See <a href=/guide>it</a>."), page("<p>See <a href=/footer>it</a>.")],
    "/aside": [page("<p>Same.<p class=tip>Try A"), page("<p>Same.<p class=tip>Try B")],
    "/gone": [page("<p>Gone soon."), Reply(404)],
    "/moved": [page("<p>Moves soon."), redirect("/guide", 301)],
    "/down": [page("<p>Down soon."), Reply(403)],
    "/new": [Reply(404), page("<p>Brand new.")],
    "/emptied": [page("<p>Emptied soon."), Reply(body="<title>T</title>")],
    "/a": [page("<p>Twin."), Reply(410)],
    "/a-copy": [page("<p>Twin.", footer="other")],
    "/b": [Reply(404), page("<p>Other twin.")],
    "/b-copy": [page("<p>Other twin.", footer="other")],
    "/refusing": [page("<p>Refuses soon."), page("<p>Refuses soon.", NOAI)],
    "/allowing": [page("<p>Allows soon.", **{"X-Robots-Tag": "noai"}), page("<p>Allows soon.")],
    "/story": [page(f"<p>{STORY}")],
    "/print": [page(f"<p>{STORY} Printed.", "<link rel=canonical href=/story>")],
    "/page-2": [page(f"<p>{STORY[::-1]}", "<link rel=canonical href=/story>")],
    "/manual": [
        typed(pdf("First words.", "Second words."), "application/octet-stream"),
        typed(pdf("Cover.", "First words.", "Second words."), "application/octet-stream"),
    ],
    "/rebuilt.pdf": [typed(pdf("Same words.") + end, "application/pdf") for end in (b"", b"\n%1")],
    "/broken.pdf": [typed(body, "application/pdf") for body in (pdf("Whole."), b"%PDF-1.4 cut")],
    "/llms.txt": [typed("# Site\n\n## Docs\n\nRead them.", "text/plain")],
    "/logo.png": [typed(b"\x89PNG\r\n\x1a\n", "image/png")],
}
IN_DOUBT = ("/down", "/broken.pdf")


@pytest.fixture(scope="module")
def crawls(shared_stack):
    with Site() as site:
        site.page("/", list(ANSWERS))
        for path, replies in ANSWERS.items():
            site.route(path, *replies)
        old = shared_stack.crawl(site.url())
        new = recrawl(shared_stack, old)
    shared_stack.tidy()
    return SimpleNamespace(old=old, new=new, url=site.url)


@pytest.fixture
def export(stack, tmp_path):
    """Returns the rows, and keeps what the export said in its own `said`."""

    def export(crawl, format="chunks", file="rows.jsonl", **options):
        export.said = write(stack, crawl.name, tmp_path / file, format, **options)
        return None if format == "markdown" else rows_of(tmp_path / file)

    return export


def path_of(row):
    return row["url"][row["url"].index("/", 8) :]


def paths(rows):
    return {path_of(row).partition("#")[0] for row in rows}


def test_chunks_of_pages_documents_and_text(export, crawls):
    rows = export(crawls.new)
    by_path = {path_of(row): row for row in rows}
    chunk, text = by_path["/guide#a%20b"], f"# Guide\n\n## A\n\n{LONG} New."
    assert chunk == {
        "id": chunk["id"],
        "url": crawls.url("/guide#a%20b"),
        "title": "T",
        "headings": ["Guide", "A"],
        "page": None,
        "text": text,
        "sha256": hashlib.sha256(text.encode()).hexdigest(),
    }
    sheet = by_path["/manual#page=3"]
    assert (sheet["title"], sheet["page"], sheet["text"]) == ("Manual", 3, "Second words.")
    assert by_path["/llms.txt"]["headings"] == ["Site", "Docs"]
    assert len({row["id"] for row in rows}) == len(rows)
    assert export(crawls.new, file="rows.parquet") == rows


def test_an_export_ends_by_saying_what_it_left_out(stack, crawls):
    done = stack.run("export", crawls.new.name, "--format", "chunks")
    title, *lines = done.stderr[done.stderr.index("Left out") :].splitlines()
    assert title == "Left out: 7 URLs." and lines[0].startswith("  2 not_found, such as http")
    assert sorted(line.replace(crawls.url("/"), "/").split(" (")[0] for line in lines[1:]) == [
        "  1 damaged: /broken.pdf",
        "  1 empty: /emptied",
        "  1 http_error: /down",
        "  1 of a type without main content: /logo.png",
        "  1 redirected: /moved",
    ]


def test_rows_without_content_are_counted_and_a_whole_export_says_nothing(export, crawls):
    rows = {path_of(row): row for row in export(crawls.new, "jsonl", content="markdown")}
    assert rows["/manual"]["title"] == "Manual" and "Second words." in rows["/manual"]["content"]
    assert rows["/broken.pdf"]["content"] is None
    assert "Written without content: 3 URLs." in export.said and "Left out" not in export.said
    export(crawls.new, "jsonl")
    assert "without content" not in export.said and "Left out" not in export.said


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dedupe": True, "chunk_size": 60},
        {"dedupe": True, "usable_for": ["ai-train"], "metadata": True},
        {"content_options": ContentOptions(drop=(".tip",), links=False)},
    ],
    ids=lambda options: ",".join(options),
)
def test_applying_the_changes_gives_the_new_export(export, crawls, options):
    def by_id(rows):
        for row in rows:
            (row.get("metadata") or {}).pop("headers", None)
        return {row["id"]: row for row in rows}

    old, new = by_id(export(crawls.old, **options)), by_id(export(crawls.new, **options))
    delta = export(crawls.new, changed_since=crawls.old.name, **options)
    index = dict(old)
    assert len(by_id(delta)) == len(delta)
    for row in delta:
        change, kind = row.pop("change"), row.pop("kind")
        if kind == "page":
            assert not [id_ for id_ in new if id_.startswith(row["id"])]
        elif change == "removed":
            del index[row["id"]]
        else:
            assert (change == "added") == (row["id"] not in old) and old.get(row["id"]) != row
            index[row["id"]] = row
    kept = {id_: row for id_, row in old.items() if paths([row]) <= set(IN_DOUBT)}
    assert paths(kept.values()) == set(IN_DOUBT) and index == new | kept


def test_the_changes_are_no_more_than_need_be(export, crawls):
    rows = export(crawls.new, changed_since=crawls.old.name, file="changes.parquet")
    assert {(path_of(row), row["change"]) for row in rows if row["kind"] == "chunk"} == {
        *((path, "changed") for path in ("/guide#a%20b", "/manual#page=2", "/manual#page=3")),
        *((path, "added") for path in ("/new", "/b", "/manual#page=1", "/target", "/aside")),
        *((path, "removed") for path in ("/gone", "/moved", "/a", "/emptied", "/target", "/aside")),
    }
    pages = [row for row in rows if row["kind"] == "page"]
    assert paths(pages) == {"/gone", "/moved", "/a", "/emptied"}
    assert f"  1 unknown: {crawls.url('/down')} " in export.said


def test_a_page_that_cannot_be_read_now_is_not_deleted(export, crawls, monkeypatch):
    monkeypatch.setattr(stored, "RESULT_BYTES", 200)
    monkeypatch.setattr(stored, "RESULT_PER_BYTE", 0)
    rows = export(crawls.new, changed_since=crawls.old.name)
    assert "/guide" not in paths(rows) and f"{crawls.url('/guide')} could not be" in export.said


def test_dedupe_keeps_the_shortest_url_and_trusts_a_canonical_only_if_alike(export, crawls):
    everything = paths(export(crawls.old, "csv", "rows.csv"))
    kept = paths(export(crawls.old, "csv", "rows.csv", dedupe=True))
    assert everything - kept == {"/a-copy", "/print"}
    assert "  2 duplicate, such as " in export.said


def test_copies_in_two_folders_are_duplicates_and_the_canonical_one_stays(stack, site, export):
    text = "<p>See <a href=next>the next</a> and <a href=#end>the end</a>."
    site.route("/v1/a", page(text, "<link rel=canonical href=/latest/a>"))
    site.route("/latest/a", page(text))
    site.route("/1", Reply(body="<title>T</title>"))
    site.route("/2", Reply(body="<title>T</title>"))
    crawl = stack.crawl(site.page("/", ["/v1/a", "/latest/a", "/1", "/2"]), max_depth=1)
    assert paths(export(crawl, "jsonl", dedupe=True)) == {"/", "/latest/a", "/1", "/2"}


def test_a_page_that_is_newly_kept_or_allowed_counts_as_changed(export, crawls):
    since = {"changed_since": crawls.old.name, "compare": "content"}
    plain = paths(export(crawls.new, "jsonl", **since))
    assert "  3 removed, such as " in export.said
    chosen = paths(export(crawls.new, "jsonl", dedupe=True, usable_for=["ai-input"], **since))
    assert chosen - plain == {"/a-copy", "/allowing"}


def test_usable_for_holds_in_every_format(stack, site, export, tmp_path):
    site.robots("User-agent: *\nContent-Signal: /private/ ai-train=no\nAllow: /")
    site.route("/tagged", page("<p>Tagged <a href=/>home</a>", NOAI))
    site.route("/private/a", page("<p>Private <a href=/>home</a>"))
    site.route("/open", page("<p>Open <a href=/>home</a>"))
    seeds = [site.url(path) for path in ("/tagged", "/private/a", "/open")]
    crawl = stack.crawl(site.page("/", seeds), each="main p", extract=["text=a"])
    formats = [(name, {}) for name in ("jsonl", "csv", "sitemap", "chunks", "warc")]
    for format, options in [*formats, ("jsonl", {"items": True})]:
        said = write(
            stack, crawl.name, tmp_path / "out", format, usable_for=["ai-train"], **options
        )
        text = (tmp_path / "out").read_text()
        assert site.url("/open") in text and "  2 refusing ai-train, such as " in said
        assert format in ("chunks", "warc") or not ("/tagged" in text or "/private" in text)
        assert "Tagged" not in text and "Private" not in text
    assert len(export(crawl, "jsonl", usable_for=["search"])) == 4
    both = export(crawl, "jsonl", usable_for=["ai-train", "search"])
    assert both == export(crawl, "jsonl", usable_for=["ai-train"]) and len(both) < 4


def test_metadata_in_rows_front_matter_and_show(stack, export, crawls, tmp_path):
    rows = {path_of(row): row["metadata"] for row in export(crawls.new, "jsonl", metadata=True)}
    found = rows["/footer"]
    assert (found["description"], found["language"]) == ("About: us", "de")
    assert found["headers"]["content-type"].startswith("text/html")
    assert rows["/refusing"]["ai_use"]["ai-train"] is False
    assert list(rows["/logo.png"]) == list(rows["/gone"]) == list(found)
    assert stack.json("show", crawls.new.name, "/footer", "--metadata")["metadata"] == found
    table = export(crawls.new, "parquet", "rows.parquet", metadata=True)
    (flat,) = [row["metadata"] for row in table if path_of(row) == "/footer"]
    assert (flat["language"], json.loads(flat["ai_use"])) == ("de", found["ai_use"])
    export(crawls.new, "markdown", "pages", metadata=True)
    text = (tmp_path / "pages" / file_name(crawls.url("/footer"))).read_text()
    assert text.endswith('title: "T"\ndescription: "About: us"\nlanguage: "de"\n---\n\nSteady.\n')


def test_what_counts_as_a_change(stack, crawls):
    def changed(**options):
        found = changes(stack, crawls.old, crawls.new, **options)
        return {path for path, change in found.items() if change == "changed"}

    always = {"/guide", "/emptied", "/manual", "/broken.pdf", "/aside"}
    assert changed() == always | {"/footer"}
    assert changed(compare="content") == always | {"/target"}
    assert changed(compare="markup") == always | {"/footer", "/target", "/refusing", "/rebuilt.pdf"}
    flags = "--compare", "content", "--no-links", "--content-drop", ".tip", "--content-drop", ".x"
    done = stack.run("diff", crawls.old.name, crawls.new.name, *flags)
    assert "/guide" in done.stdout and "/target" not in done.stdout and "/aside" not in done.stdout
    assert "--content-drop .x matched on no page" in done.stderr and ".tip" not in done.stderr
    assert "\n+Cover.\n" in stack.json("diff", crawls.old.name, crawls.new.name, "/manual")["diff"]


def test_show_and_the_api_read_documents_and_take_selectors(stack, crawls):
    name = crawls.new.name
    assert "Second words." in stack.run("show", name, "/manual").stdout
    assert "damaged" in stack.run("show", name, "/broken.pdf", status=2).stderr
    crawl = stack.client.crawl(name)
    assert "Cover." in crawl.content("/manual") and crawl.content("/broken.pdf") is None
    flags = "--content-select", "#z + p", "--content-select", "video", "--no-links"
    done = stack.run("show", name, "/guide", *flags)
    assert done.stdout == "Last link.\n" and "video matched on no page" in done.stderr


def test_a_selector_that_matches_nothing_leaves_pages_empty(export, crawls):
    rows = export(crawls.new, content_options=ContentOptions(select=("#nothing",)))
    assert paths(rows) == {"/manual", "/rebuilt.pdf", "/llms.txt"}
    assert "--content-select '#nothing' matched on no page" in export.said


@pytest.mark.parametrize("is_named", [True, False])
def test_prune_removes_only_our_files_of_removed_pages(export, crawls, tmp_path, is_named):
    folder = tmp_path / "pages"
    export(crawls.old, "markdown", "pages")
    gone, moved, twin = (folder / file_name(crawls.url(path)) for path in ("/gone", "/moved", "/a"))
    shutil.copy(gone, gone.with_name("my-copy.md"))
    gone.write_bytes(b"\xef\xbb\xbf" + gone.read_bytes().replace(b"\n", b"\r\n"))
    moved.write_text("My own notes.")
    twin.symlink_to(twin.rename(tmp_path / "elsewhere.md"))
    before = set(tmp_path.rglob("*"))
    since = crawls.old.name if is_named else None
    export(crawls.new, "markdown", "pages", prune=True, changed_since=since)
    assert before - set(tmp_path.rglob("*")) == {gone}
    assert "Pruned 1 file " in export.said
    assert f"Kept 1 file of pages that {crawls.new.name} lacks, such as " in export.said


def test_prune_keeps_what_it_cannot_know_and_what_lies_behind_a_link(stack, site, export, tmp_path):
    targets = ["/one/gone", "/linked/gone", "/unlinked"]
    for target in targets:
        site.route(target, page("<p>Text."), Reply(404))
    old = stack.crawl(site.page("/", targets))
    unrelated = stack.crawl(site.page("/", targets[:2]))
    export(old, "markdown", "pages")
    gone, linked, unlinked = (tmp_path / "pages" / file_name(site.url(each)) for each in targets)
    linked.parent.symlink_to(linked.parent.rename(tmp_path / "elsewhere"))
    export(unrelated, "markdown", "pages", prune=True)
    assert not gone.parent.exists() and linked.exists() and unlinked.exists()
    assert "not known to be removed; `crawlctl why" in export.said
    export(unrelated, "markdown", "pages", prune=True, changed_since=old.name)
    assert linked.exists() and not unlinked.exists()


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ("export x --prune", "use --format markdown"),
        ("export x --chunk-size 500", "use --format chunks"),
        ("export x --format chunks --chunk-size 0", "at least 50"),
        ("export x --format chunks -o a.csv", ".jsonl or .parquet"),
        ("export x --format csv --metadata", "one of jsonl, parquet"),
        ("export x --usable-for training", "search, ai-input, ai-train"),
        ("export x --no-links", "give --content"),
        ("export x --content text --content-select a[", "--content-select"),
        ("export x --compare content", "give --changed-since"),
        ("show x / --metadata", "give --json"),
        ("diff x y --compare content --markup", "give only one"),
        ("diff x y --content-drop nav", "give --compare content"),
    ],
)
def test_a_wrong_flag_names_its_fix(stack, arguments, fix):
    assert fix in stack.run(*arguments.split(), status=2).stderr
