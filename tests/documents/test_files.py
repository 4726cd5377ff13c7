"""What counts as a document, and why one may give no text."""

import gzip
import random
from contextlib import suppress

import pytest

from crawlctl.reading.content.source import Source, source_of
from crawlctl.reading.documents.errors import UnreadableDocument
from crawlctl.reading.documents.pdf import file
from crawlctl.reading.documents.tree import document_facts, document_tree
from crawlctl.reading.pool.pool import Pool
from crawlctl.reading.stored import content_job
from tests.documents.reading import URL, reason, tree
from tests.support.documents import DOCX, OLE, PICTURE, at, docx, lines, paragraph, pdf, zipped

HELLO = at(72, 100, "Hello")
PDF, WORD = pdf(HELLO), docx(paragraph("Hello"))
FILES = {
    "pdf": PDF,
    "junk first": b"<br><b>Warning</b>: headers already sent\n" * 50 + PDF,
    "gzipped": gzip.compress(PDF),
    "owner's password": pdf(HELLO, password=""),
    "word": WORD,
}
UNREADABLE = {
    "password": (pdf(HELLO, password="secret"), "encrypted"),
    "pictures": (pdf(PICTURE, PICTURE), "scanned"),
    "stamped": (pdf(*(PICTURE + at(72, 770, f"Scan {n}") for n in range(3))), "scanned"),
    "blank": (pdf(""), "empty"),
    "cut": (PDF[:200], "damaged"),
    "cut gzip": (gzip.compress(PDF)[:300], "damaged"),
    "no page": (pdf(None), "damaged"),
    "word password": (OLE + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
    "old word": (OLE + "WordDocument".encode("utf-16-le"), "unsupported"),
    "cut word": (WORD[:-100], "damaged"),
    "blank word": (docx(paragraph(" ")), "empty"),
    "word pictures": (docx("<w:p/>", parts={"word/media/image1.png": "x"}), "scanned"),
    "bad xml": (docx("<w:p>"), "damaged"),
    "no body": (zipped({"word/document.xml": "<a/>"}), "damaged"),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    "label", [None, "application/pdf", "text/html", "text/plain", "application/octet-stream"]
)
def test_the_bytes_decide(name, label):
    assert "".join(tree(FILES[name], label).itertext()) == "Hello"


@pytest.mark.parametrize("label", ["application/pdf", DOCX])
def test_an_error_page_in_a_documents_place_is_html(label):
    source = source_of("<!DOCTYPE html><meta charset=latin1>Désolé".encode("latin-1"), label, None)
    assert (source.is_html, source.document, source.text[-6:]) == (True, None, "Désolé")


def test_a_page_that_quotes_a_pdf_is_a_page():
    assert source_of(b"<pre>" + PDF + b"</pre>", "text/html", "utf-8").is_html


@pytest.mark.parametrize("label", ["application/zip", DOCX])
def test_other_archives_are_no_documents(label):
    for body in zipped({"xl/workbook.xml": "<a/>"}), zipped({"a.docx": WORD, "a.pdf": PDF}):
        assert source_of(body, label, None) is None
    assert source_of(gzip.compress(b"text"), "application/gzip", None) is None


@pytest.mark.parametrize("name", UNREADABLE)
def test_reasons(name):
    body, expected = UNREADABLE[name]
    assert reason(body) == expected


def test_a_label_is_believed_if_the_bytes_say_nothing():
    assert reason(b"\0\1\2", "application/pdf") == "damaged"
    assert reason(b"", "application/pdf") == "empty"
    assert reason(rb"{\rtf1 Hello}", "application/msword") == "unsupported"


def test_a_bad_page_costs_only_itself():
    assert ["".join(page.itertext()) for page in tree(pdf(HELLO, None, HELLO))] == [
        "Hello",
        "",
        "Hello",
    ]


def test_a_gzipped_pdf_is_inflated_within_a_limit(monkeypatch):
    monkeypatch.setattr(file, "MAX_INFLATED", 10_000)
    with pytest.raises(UnreadableDocument, match="unpacks to over 10"):
        tree(gzip.compress(PDF + bytes(10_000)))


async def test_the_reason_crosses_the_pool():
    async def work():
        for body in (PDF, UNREADABLE["password"][0], WORD):
            yield None, [content_job(source_of(body, None, None), URL, "text")]

    async with Pool(1) as pool:
        first, locked, last = [outcome async for _, (outcome,) in pool.map(work())]
    assert "Hello" in first.content and "Hello" in last.content
    assert (type(locked), locked.reason, locked.trace) == (UnreadableDocument, "encrypted", "")
    assert str(locked) == "the document is encrypted, and opens only with a password"


def test_limits_go_by_the_unpacked_size():
    long = source_of(docx(paragraph("Hello") * 20_000), None, None)
    assert len(long.body) < 20_000 and long.size > 1_000_000
    assert Source(b"<p>Hello", "utf-8", True).size == 8


@pytest.mark.parametrize(
    ("written", "date"),
    [
        ("D:20240131120005+01'30'", "2024-01-31T12:00:05+01:30"),
        ("D:20240131120005Z", "2024-01-31T12:00:05+00:00"),
        ("D:20240131", "2024-01-31"),
        ("D:20241399", None),
        ("last week", None),
    ],
)
def test_what_a_pdf_declares(written, date):
    info = f"/Title(A\n manual)/Author(Ann)/Subject()/CreationDate({written})"
    assert document_facts(source_of(pdf(HELLO, info=info, catalog="/Lang(de)"), None, None)) == {
        "title": "A manual",
        "author": "Ann",
        "description": None,
        "language": "de",
        "published": date,
        "modified": None,
    }


def test_an_unreadable_document_declares_nothing():
    for name in ("password", "cut", "old word", "cut word"):
        assert not any(document_facts(source_of(UNREADABLE[name][0], None, None)).values())


@pytest.mark.parametrize(("kind", "whole"), [("pdf", PDF), ("word", WORD)], ids=["pdf", "word"])
def test_a_corrupted_file_gives_a_tree_or_a_reason(kind, whole):
    chance = random.Random(1)
    for _ in range(200):
        body = bytearray(whole)
        for _ in range(3):
            body[chance.randrange(len(body))] = chance.randrange(256)
        source = Source(bytes(body), "utf-8", False, kind)
        assert len(document_facts(source)) == 6
        with suppress(UnreadableDocument):
            assert document_tree(source, URL).tag == "div"


def test_no_layout_loses_a_word():
    chance = random.Random(1)
    for _ in range(150):
        words = [f"w{number:03}x" for number in range(chance.randrange(1, 60))]
        starts = ["", "", "• ", "1. ", "(a) ", "- ", "The long line of prose and "]
        drawn = [
            lines(
                chance.choice([72, 90, 200, 330, chance.randrange(500)]),
                200 + 6 * chance.randrange(60),
                chance.choice(starts) + word + chance.choice(["", " .", "-", " ...... 4"]),
                font=chance.choice(["plain", "plain", "bold", "mono"]),
                size=chance.choice([10, 10, 10, 6, 18]),
            )
            for word in words
        ]
        text = "".join(tree(pdf("".join(drawn))).itertext())
        assert [word for word in words if word not in text] == []
