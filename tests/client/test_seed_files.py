import io
import sys
import tracemalloc

import pytest

from crawlctl.client.files.seeds import read_seeds
from crawlctl.client.files.text import MAX_LINE_CHARACTERS
from crawlctl.rules.errors import UsageError

A, B = "https://a.test/", "https://b.test/caf%C3%A9"
CLEAN = "https://a.test/\nhttps://b.test/café\n"


@pytest.fixture
def seeds(tmp_path):
    def seeds(content, name="seeds.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_seeds(tmp_path / name))

    return seeds


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding",
    ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "cp1252"],
)
def test_any_encoding_and_line_end_gives_the_same_seeds(seeds, encoding, line_end):
    assert seeds(CLEAN.replace("\n", line_end).encode(encoding)) == [A, B]


NUMBERED = [f"http://127.0.0.1:8080/p/{7**number}" for number in range(30)]
FEW_LETTERS = {
    "a list": "\n".join(NUMBERED),
    "a title in another script": "\n".join(["商品の一覧", *NUMBERED]),
    "a table of numbers": "".join(f"{n};{url};{n / 7}\n" for n, url in enumerate(NUMBERED)),
    "a table of empty cells": "".join(url + "\t" * 99 + "\n" for url in NUMBERED),
}


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("form", FEW_LETTERS)
def test_the_byte_order_is_found_without_a_mark_or_many_letters(seeds, form, encoding):
    assert seeds(FEW_LETTERS[form].encode(encoding)) == NUMBERED


def test_the_first_accent_may_come_late(seeds):
    for encoding in ("utf-8", "cp1252"):
        assert seeds(("# plain\n" * 20_000 + CLEAN).encode(encoding)) == [A, B]


def test_a_list_joined_from_two_encodings_is_read(seeds):
    assert seeds(CLEAN.encode() + CLEAN.encode("cp1252")) == [A, B, A, B]


AS_SAVED = {
    "blank lines": f"\n \n{A}\n\t\n\xa0\n{B}",
    "comments": f"# mine\n{A} # first\n  # {A}old\n{B}\n",
    "spaces and quotes": f' "{A}"\xa0\n<{B}>\n',
    "header": f"URL\n{A}\n{B}\n",
    "title": f"Sites to crawl, May\n\n{A}\n{B}\n",
    "no scheme": "a.test\nb.test/café\n",
    "joined files": f"\ufeff{A}\n\ufeff{B}\n\x1a",
    "URL column": f"name,URL,visits\nA,{A},1\nB,{B},2\n",
    "title and header": f"Export;;\n;;\nid;Address;note\n1;{A};x\n2;{B};y\n;;\n",
    "unknown header": f"Name\tAdresse\nA\t{A}\nB\t{B}\n",
    "no header": f"1,{A},x\n2,{B},y\n",
    "two URL columns": f"referrer,url\nhttps://c.test/,{A}\nhttps://d.test/,{B}\n",
    "cell over two lines": f'note,url\n"one,\nhttps://c.test/",{A}\n,{B}\n',
    "repeated header": f"id,url\n1,{A}\nid,url\n2,{B}\n",
    "row with no URL": f"id,url\n1,{A}\n2,\n3,{B}\n",
    "Excel's sep line": f"sep=;\nid;url\n1;{A}\n2;{B}\n",
    "trailing commas": f"{A},,\n{B},,\n",
}


@pytest.mark.parametrize("name", ["seeds.txt", "seeds.csv"])
@pytest.mark.parametrize("form", AS_SAVED)
def test_files_as_people_save_them_give_the_same_seeds(seeds, form, name):
    assert seeds(AS_SAVED[form], name) == [A, B]


def test_commas_and_fragments_in_a_list_belong_to_the_url(seeds):
    urls = [f"{A}a,b;c#d", f"{A}?to=https://b.test/,x"]
    assert seeds("\n".join(urls)) == urls


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert list(read_seeds("-")) == [A, B]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f"htp://a.test/\n{A}", "line 1: .* scheme is htp"),
        (f"# c\r\n\r\n{A}\r\nnot a url\r\n", "line 4: "),
        (f"{A}\nhttps://ann@a.test/\n", "line 2: .* user name and no password"),
        (f"{A}\nword\n", "line 2: it does not look like a URL"),
        (f"{A}\n/path\n", "line 2: .* no host"),
        (f"{A}\n{A} {B}\n", "line 2: it holds more than one URL"),
        (f"{A}\n{A}\ufffd\n", "line 2: .* cannot be read"),
        (f'note,url\n"a\nb",{A}\nc,ftp://a.test\n', "line 4: .* scheme is ftp"),
        (f'note,url\na,{A}\n"b,{B}\n', "line 3: a quote opens"),
        (f"note,url\na,{A}\nb,{A}x,y\n", "line 3: it has more cells"),
        (f"note,url\na,{A}\n{B}\n", "line 3: its URL is not in column 2"),
        (f"from,to\n{A},{B}\n", "columns 1 and 2"),
        (A + "\n?" * 8, r"(?s)8 bad lines.*line 6: .*and 3 more\Z"),
        ("", "holds no URLs"),
        ("name,url\n", "holds no URLs"),
        (b"PK\x03\x04", "not plain text"),
        (CLEAN.encode("utf-16")[:-1], "damaged"),
    ],
)
def test_a_bad_file_is_explained_by_line(seeds, content, words):
    with pytest.raises(UsageError, match=words):
        seeds(content)


def test_a_bad_line_shows_no_password_or_escape(seeds):
    with pytest.raises(UsageError) as caught:
        seeds(f"{A}\nhttps://ann:s3cret@a.test:port/\x1b[2J\n")
    assert "s3cret" not in str(caught.value) and "\x1b" not in str(caught.value)


def test_a_line_is_bounded(seeds):
    with pytest.raises(UsageError, match="has a line of over"):
        seeds(A + "x" * MAX_LINE_CHARACTERS)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path, words in [(tmp_path / "none.txt", "does not exist"), (tmp_path, "is a folder")]:
        with pytest.raises(UsageError, match=f"{path.name} {words}"):
            list(read_seeds(path))


def test_a_file_is_streamed(tmp_path):
    path = tmp_path / "seeds.txt"
    path.write_text(f"{A}{'x' * 1000}\n" * 4000)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_seeds(path)) == 4000
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 2
