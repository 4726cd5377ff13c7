"""Seeds that were written for people or for code: notes, bullets, Markdown and placeholders."""

import time

import pytest

from crawlctl.client.files.seeds import read_seeds
from crawlctl.rules.errors import UsageError

A, B = "https://a.test/x", "https://b.test/y"


@pytest.fixture
def said():
    return []


@pytest.fixture
def seeds(tmp_path, said):
    def seeds(content, name="seeds.txt"):
        (tmp_path / name).write_text(content)
        return list(read_seeds(tmp_path / name, said.append))

    return seeds


ITEMS = [
    "- {}", "* {}", "+ {}", "• {}", "•{}", "•\t{}", "\u2013 {}", "   - {}", "1. {}", "12) {}",
    "(3) {}", "a. {}", "[1] {}", "[1]: {}", "> {}", "- [ ] {}", "- [x] {}", "- <{}>", "- `{}`",
    "- **{}**", '- "{}"', "- {} # old, slow", "- North pier: {}", "1. North, pier - {}",
    "[Title]({})", "- [Title]({}): a note, with a comma", "- [A | B]({}) - note; more",
    '- [Title]({} "tip")', "- [[1] Title](<{}>)", "- **[Title]({})** note", "<{}> North pier",
    "- [https://c.test/]({})", "- [Title]({}): see [this](https://c.test/)",
    "- [![logo](https://c.test/l.png)]({})", "- [Issue #3]({})", '"{}",', "'{}',", "  `{}`,",
    '"{}",  # note', '"{}", // note', "“{}”,", "'{}';",
]  # fmt: skip


@pytest.mark.parametrize("item", ITEMS)
def test_the_marks_around_a_url_are_no_part_of_it(seeds, said, item):
    first, second = item.format(A), item.format(B)
    assert seeds(first) == [A]
    assert seeds(f"{first}\n{second}\n") == [A, B]
    assert seeds(f"Sites\n{A}\n{A}\n{second}\n") == [A, A, B]
    assert said == []


DOCUMENTS = {
    "no scheme": "- a.test/x\n- b.test/y\n",
    "llms.txt": f"# Site\n\n> Of a, b\n\nText.\n\n## Docs\n- [A]({A}): a\n\n## More\n- [B]({B})\n",
    "underlined headings": f"One\n===\n- {A}\n\nTwo\n---\n- {B}\n\n* * *\n",
    "labels": f"Docs:\n- {A}\n\n**Blog**\n\nOld ones:\n- {B}\n<!-- done -->\n",
    "nested": f"- Docs\n  - {A}\n- Blog\n  - {B}\n",
    "contents": f"- [Docs](#docs)\n- [A]({A})\n- [Top](#top)\n![logo](l.png)\n- [B]({B})\n",
    "fenced": f"```text\n{A}\n{B}\n```\n",
    "YAML": f"---\nurls:\n  - {A}\n  - '{B}'\n",
    "JSON": f'[\n  "{A}",\n  "{B}"\n]\n',
    "JSON on one line": f'["{A}","{B}"]'.replace("/", "\\/"),
    "Python": f"start_urls = [\n    '{A}',\n    # 'https://c.test/',\n    '{B}',\n]\n",
    "pprint": f"['{A}',\n '{B}']\n",
    "JavaScript": f'const urls = [\n  "{A}", "{B}",\n  // "https://c.test/",\n];\n',
    "end of a list": f'  "{A}",\n  "{B}",\n],\n',
    "table": f"| Name | **URL** |\n|:--|--:|\n| a, b | {A} |\n| c \\| d | <{B}> |\n",
    "table of links": f"Name | Note\n--- | ---\n[A]({A}) | a\n[B]({B}) | b\n",
    "one column": f"| Site |\n| - |\n| {A} |\n| `{B}` |\n",
    "two tables": f"|url|n|\n|-|-|\n|{A}|1|\n\n## More\n\n|n|m|link|\n|-|-|-|\n|1|2|{B}|\n",
    "list and table": f"- {A}\n\n| n | url |\n|---|---|\n| 1 | {B} |\n",
    "psql": f" id | url\n----+-----\n  1 | {A}\n  2 | {B}\n(2 rows)\n",
    "numbered names": f"1. Pier,{A}\n2. Quay,{B}\n",
    "numbered rows": f"1.\t{A}\tPier\n2.\t{B}\tQuay\n",
    "failed formula": f"id,url\n#N/A,{A}\n2,{B}\n",
    "note in a cell": f"id,url\n1,{A} # old\n2,[B]({B})\n",
    "list in a cell": f'note,url\n"see\n- https://c.test/\n[\n",{A}\n,{B}\n',
    "links beside hosts": "a.test/x\t[C](https://c.test/)\nb.test/y\t[C](https://c.test/)\n",
    "JSON in a cell": f'tags,url\n["a"],{A}\n[],{B}\n',
    "JSON in a first cell": f'["a"],{A}\n["b"],{B}\n',
}


@pytest.mark.parametrize("name", ["seeds.txt", "seeds.csv"])
@pytest.mark.parametrize("form", DOCUMENTS)
def test_documents_give_their_urls(seeds, said, form, name):
    assert seeds(DOCUMENTS[form], name) == [A, B]
    assert said == []


def test_brackets_and_commas_in_a_url_are_kept(seeds):
    urls = [f"{A}_(y)", f"{A}?a[]=1,2", "http://[::1]:81/"]
    for item in ("{}", "- {}", "- [T]({})", "'{}',"):
        assert seeds("\n".join(map(item.format, urls))) == urls


NOTES = [
    " - North pier", " \u2013 North pier", " North pier", " (old)", ": the pier", " 200",
    "\xa0-\xa0North pier", " - see c.test", " open 24/7", " - North/South", " is it up?",
    ".html North pier", ".pdf copy.pdf", "/ index.html", "?id=7 North pier", "?q=a - North pier",
    "?lang=en North pier", "#/route - North pier", " -> moved",
]  # fmt: skip


@pytest.mark.parametrize("note", NOTES)
@pytest.mark.parametrize("before", ["", "- "])
def test_a_note_after_a_url_is_an_error(seeds, before, note):
    for above, number in (("", 1), (f"{B}\n", 2)):
        with pytest.raises(UsageError, match=f"line {number}: .*after its URL.* # .*%20"):
            seeds(f"{above}{before}{A}{note}\n")


@pytest.mark.parametrize(
    "path",
    [
        "Annual Report 2024.pdf",
        "Annual Report - final (2).PDF#page=2",
        "Shared Documents/Forms/",
        "My Page?id=1",
        "?q=two words",
        "?city=New York",
        "?a=1 2&b=3",
        "get?file=Report 2024.pdf",
    ],
)
def test_spaces_that_are_plainly_the_urls_own_are_kept(seeds, said, path):
    assert seeds(f"{A}\n{A}/{path}\n") == [A, f"{A}/{path}".replace(" ", "%20")]
    assert said[0].endswith("has 1 URL with spaces, read as %20 (line 2).")


@pytest.mark.parametrize("form", ['"{}"', "<{}>", "id,url\n1,{}", "1\t{}", "- [T]({})"])
def test_quotes_or_a_cell_show_where_a_url_ends(seeds, form):
    assert seeds(form.format(f"{A}/New York")) == [f"{A}/New%20York"]
    for note in (" - North pier", " (old)", "/ North pier"):
        with pytest.raises(UsageError, match="text after its URL"):
            seeds(form.format(A + note))


@pytest.mark.parametrize(
    "empty", ["n/a", "N/A", "n.a.", "None", "NULL", "nan", "-", "—", "tbd", "#N/A", "(none)"]
)
@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("Name,Website", "Acme,{}"),
        ("Website;Name", "{};Acme"),
        ("Firma,Netzadresse", "Acme,{}"),
        ("Website", "{}"),
        ("# Sites", "- {}"),
        ("| Name | Website |\n|---|---|", "| Acme | {} |"),
    ],
)
def test_placeholders_are_passed_over_with_one_note(seeds, said, top, row, empty):
    assert seeds("\n".join([top, *map(row.format, [empty, A, empty, B])])) == [A, B]
    (note,) = said
    first = top.count("\n") + 2
    assert "has 2 lines with n/a" in note and f"the first is line {first}" in note


def test_a_website_column_may_be_empty_for_long(seeds):
    assert seeds("Name,Website\n" + "Acme,n/a\n" * 300 + f"Pier,{A}\n") == [A]


def test_a_url_in_a_title_is_not_dropped_in_silence(seeds, said):
    assert seeds(f"Exported from https://c.test/\n{A}\n") == [A]
    assert "1 title line with a URL" in said[0] and "(line 1)" in said[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f"- htp://a.test/\n- {A}", "line 1: .* scheme is htp"),
        (f"- a.test - North pier\n- {A}", "line 1: it has text after"),
        ("a.test - North pier\nb.test - Quay", "line 1: it has text after"),
        (f"{A} North pier, east\n", "line 1: it has text after"),
        (f"- [Guide](guide.md)\n- {A}", "line 1: its link is relative"),
        (f"- [A]({A}), [B]({B})", "line 1: it holds more than one URL"),
        (f"- {A} {B}", "line 1: it holds more than one URL"),
        (f"Pier: {A}\nQuay: {B}\n", "line 1: it has text before its URL"),
        (f'{{"url": "{A}"}}\n', "line 1: it has text before its URL"),
        (f"{A}\nurl={B}\n", "line 2: it has text before its URL"),
        (f"- {A}\n- ask Ann\n- {B}", "line 2: it does not look like a URL"),
        (f"Name,Website\nA,{A}\nB,ann@b.test\n", "line 3: it is an email address"),
        (f"|n|url|\n|-|-|\n|a|b|{A}|\n", "line 3: it has more cells"),
        ("Name,Website\nAcme,n/a\n", "holds no URLs"),
    ],
)
def test_what_cannot_be_read_is_given_its_cause(seeds, content, words):
    with pytest.raises(UsageError, match=words):
        seeds(content)


@pytest.mark.parametrize("piece", ["[", "[a](", "![", "(", " ", "- ", "*", "_", "'a',", "<", "|-"])
def test_a_long_line_of_marks_is_read_in_good_time(seeds, piece):
    started = time.process_time()
    for before in ("", "- a ", f"{A} "):
        with pytest.raises(UsageError):
            seeds(f"{before}{piece * 30_000} x\n?\n/x")
    assert time.process_time() - started < 10
