"""The commands of the dataset guide, run on Debian's manuals."""

import mimetypes
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.docs.commands import steps
from tests.docs.reference import ROOT
from tests.support.exporting import rows_of
from tests.support.site import Reply, html

GUIDE = ROOT / "docs" / "guides" / "dataset.md"
POLICY, REFERENCE = Path("/usr/share/doc/debian-policy"), Path("/usr/share/debian-reference")
PDFS = {
    "/policy.pdf.gz": POLICY / "policy.pdf.gz",
    "/reference.pdf": REFERENCE / "debian-reference.en.pdf",
}
EDITED, DELETED = "/policy/ch-binary.html", "/reference/ch07.en.html"
PHRASE, EDIT = b"Every package must have a maintainer", b"Every package needs an active maintainer"


def publish(site, date):
    pages = {f"/policy/{path.name}": path for path in (POLICY / "policy.html").glob("*.html")}
    pages |= {f"/reference/{path.name}": path for path in REFERENCE.glob("*.en.html")}
    bodies = {}
    for target, path in (pages | PDFS).items():
        footer = rb'<div class="(?:nav)?footer"[^>]*>'
        bodies[target] = re.sub(footer, rb"\g<0>Built on " + date, path.read_bytes())
        assert target in PDFS or date in bodies[target]
        is_gzip = target.endswith(".gz")
        media_type = "application/gzip" if is_gzip else mimetypes.guess_type(target)[0]
        site.route(target, Reply(body=bodies[target], headers={"Content-Type": media_type}))
    site.route("/", Reply(body=html(["/policy/index.html", "/reference/index.en.html", *PDFS])))
    return bodies


@pytest.mark.skipif(
    not all(path.exists() for path in PDFS.values()),
    reason="needs Debian's debian-policy and debian-reference-en",
)
def test_a_recrawl_gives_just_one_chunk_and_the_deletions(stack, site, tmp_path, monkeypatch):
    def run(script):
        for program, *words in script:
            if program == "python":
                command = [sys.executable, ROOT / words[0], *words[1:]]
                output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            elif words[0] == "start":
                stack.run("start", site.url(), *words[2:], "--delay", "0")
            else:
                output = stack.run(*words).stderr
        return output

    monkeypatch.chdir(tmp_path)
    commands = [words for words, _ in steps(GUIDE) if not {"show", "--metadata"} & set(words)]
    once, again, folder = commands[:3], commands[3:6], commands[6:]
    publish(site, b"1 May 2031")
    run(once)
    chunks = rows_of(tmp_path / "chunks.jsonl")
    assert len({row["id"] for row in chunks}) == len(chunks)
    assert all(0 < len(row["text"]) <= 2000 for row in chunks)
    for target in PDFS:
        of_pdf = [row for row in chunks if row["url"].startswith(site.url(target))]
        assert len({row["page"] for row in of_pdf}) > 100
        assert all(row["url"].endswith(f"#page={row['page']}") for row in of_pdf)

    body = publish(site, b"2 June 2032")[EDITED]
    assert body.count(PHRASE) == 1
    site.route(EDITED, Reply(body=body.replace(PHRASE, EDIT)))
    site.route(DELETED, Reply(404))
    assert run(again) == "Texts embedded: 1\n"
    changes = rows_of(tmp_path / "changes.jsonl")
    (written,) = [row for row in changes if row["change"] != "removed"]
    assert EDIT.decode() in written["text"]
    assert written["url"] == site.url(f"{EDITED}#the-maintainer-of-a-package")
    (before,) = [r for r in chunks if r["url"] == written["url"] and PHRASE.decode() in r["text"]]
    deleted = {row["id"] for row in chunks if row["url"].startswith(site.url(DELETED))}
    removed = {row["id"] for row in changes if (row["change"], row["kind"]) == ("removed", "chunk")}
    assert deleted and removed == deleted | {before["id"]} - {written["id"]}
    assert [row["url"] for row in changes if row["kind"] == "page"] == [site.url(DELETED)]
    with closing(sqlite3.connect("index.db")) as index:
        ids = {id_ for (id_,) in index.execute("SELECT id FROM chunk")}
    assert ids == {row["id"] for row in chunks} - removed | {written["id"]}

    said = run(folder)
    assert "Pruned 1 file " in said and said.endswith("Wrote 1 page to pages.\n")
