"""What an index would lack, or wrongly keep, with no word of it."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.support.changing import recrawl
from tests.support.documents import PICTURE, at, pdf
from tests.support.exporting import rows_of, write
from tests.support.site import Reply

SCRIPT = Path(__file__).parents[2] / "examples" / "apply_chunks.py"


def page(text, title="T"):
    return Reply(body=f"<title>{title}</title><main>{text}</main>")


def test_an_index_recovers_from_an_outage(stack, site, tmp_path):
    site.route("/", page("<a href=/edited>Edited</a> <a href=/gone>Gone</a>"))
    site.route("/edited", page("Old price"), Reply(403), page("New price"))
    site.route("/gone", page("Old offer"), Reply(403), Reply(410))
    file, index, crawl, texts = tmp_path / "rows.jsonl", tmp_path / "index.db", None, []
    for _ in range(3):
        old, crawl = crawl, recrawl(stack, crawl) if crawl else stack.crawl(site.url())
        write(stack, crawl.name, file, "chunks", changed_since=old and old.name)
        subprocess.run([sys.executable, SCRIPT, file, index], check=True, capture_output=True)
        with closing(sqlite3.connect(index)) as database:
            rows = database.execute("SELECT text FROM chunk WHERE text NOT LIKE '[%'")
            texts.append({text for (text,) in rows})
    assert texts == [{"Old price", "Old offer"}, {"Old price", "Old offer"}, {"New price"}]


def test_scanned_pages_are_counted_and_titles_set_short_pages_apart(stack, site, tmp_path):
    site.page("/", ["/mixed.pdf", "/1", "/2"])
    site.route("/mixed.pdf", Reply(body=pdf(at(72, 300, "Text"), PICTURE, PICTURE, "")))
    for number in "12":
        site.route(f"/{number}", page("Tickets at the door.", f"Event {number}"))
    crawl, file = stack.crawl(site.url()), tmp_path / "rows.jsonl"
    for format, options in ("jsonl", {"content": "text"}), ("chunks", {}):
        said = write(stack, crawl.name, file, format, dedupe=True, **options)
        assert f"1 with scanned or damaged pages: {site.url('/mixed.pdf')} (2 pages)" in said
        assert {"Event 1", "Event 2"} <= {row["title"] for row in rows_of(file)}
