import pytest

from crawlctl.reading.content.source import source_of
from crawlctl.reading.documents.errors import UnreadableDocument
from crawlctl.reading.documents.tree import document_facts
from crawlctl.reading.documents.word import package
from tests.documents.reading import markup, reason, tree
from tests.support.documents import docx, paragraph, part, run, zipped

MONO = '<w:rFonts w:ascii="Consolas"/>'


def blocks(*body, **options):
    return markup(tree(docx("".join(body), **options)))


def style(name, content):
    return f'<w:style w:type="paragraph" w:styleId="{name}">{content}</w:style>'


def relationships(kind, *targets):
    kind = f"http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}"
    each = (
        f'<Relationship Id="r{number}" Type="{kind}" Target="{target}" TargetMode="External"/>'
        for number, target in enumerate(targets)
    )
    names = "http://schemas.openxmlformats.org/package/2006/relationships"
    content = f'<Relationships xmlns="{names}">{"".join(each)}</Relationships>'
    return {"word/_rels/document.xml.rels": content}


def test_headings_by_name_inheritance_and_outline_level():
    styles = (
        style("berschrift2", '<w:name w:val="heading 2"/>')
        + style("Ours", '<w:name w:val="Ours"/><w:basedOn w:val="berschrift2"/>')
        + style("Deep", '<w:pPr><w:outlineLvl w:val="2"/></w:pPr>')
        + style("Loop", '<w:basedOn w:val="Loop"/>')
    )
    body = [paragraph("A", style=name) for name in ("berschrift2", "Ours", "Deep", "Loop")]
    assert blocks(*body, styles=styles) == ["<h2>A</h2>", "<h2>A</h2>", "<h3>A</h3>", "<p>A</p>"]


def test_code_superscripts_and_hidden_text():
    raised, hidden = run("6", '<w:vertAlign w:val="superscript"/>'), run("no", "<w:vanish/>")
    assert blocks(
        paragraph("Run ", run("make", MONO), " 10", raised, hidden),
        paragraph(run("if a &lt; b:", MONO)),
        paragraph(run("    pass", MONO)),
    ) == ["<p>Run <code>make</code> 10<sup>6</sup></p>", "<pre>if a &lt; b:\n    pass</pre>"]


def test_an_equation_is_tex():
    def holding(name, text):
        return f"<m:{name}><m:r><m:t>{text}</m:t></m:r></m:{name}>"

    power = f"<m:sSup>{holding('e', 'x')}{holding('sup', 2)}</m:sSup>"
    equation = f"<m:oMath><m:f>{holding('num', 1)}<m:den>{power}</m:den></m:f></m:oMath>"
    assert tree(docx(paragraph("So ", equation))).findtext("p/code") == r"$\frac{1}{x^{2}}$"


def test_a_table_and_a_footnote():
    mark = '<w:r><w:footnoteReference w:id="1"/></w:r>'
    row = f"<w:tr><w:tc>{paragraph('a')}</w:tc><w:tc>{paragraph('b')}</w:tc></w:tr>"
    notes = part("footnotes", f'<w:footnote w:id="1">{paragraph("Note")}</w:footnote>')
    body = f"{paragraph('Text', mark)}<w:tbl>{row * 2}</w:tbl>"
    root = tree(docx(body, parts={"word/footnotes.xml": notes}))
    assert [len(row) for row in root.iter("tr")] == [2, 2]
    assert markup(root)[::2] == ["<p>Text<sup>[1]</sup></p>", "<ol><li><p>Note</p></li></ol>"]


def test_only_web_links_stay():
    links = (f'<w:hyperlink r:id="r{number}">{run("a")}</w:hyperlink>' for number in range(2))
    parts = relationships("hyperlink", "https://example.com/", "javascript:x")
    assert blocks(paragraph(*links), parts=parts) == [
        '<p><a href="https://example.com/">a</a>a</p>'
    ]


def test_a_linked_picture_and_an_entity_are_not_read(tmp_path):
    (local := tmp_path / "local.txt").write_text("private")
    shape = '<w:r><imagedata xmlns="urn:schemas-microsoft-com:vml" r:id="r0"/></w:r>'
    parts = relationships("image", local.as_uri())
    assert blocks(paragraph("Text", shape), parts=parts) == ["<p>Text</p>"]
    doctype = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{local.as_uri()}">]>'
    document = doctype + part("document", f"<w:body>{paragraph('&e;')}</w:body>")
    assert reason(zipped({"word/document.xml": document})) == "damaged"


def test_it_is_unzipped_within_a_limit(monkeypatch):
    monkeypatch.setattr(package, "MAX_WORD_XML", 10_000)
    with pytest.raises(UnreadableDocument, match="unpacks to over"):
        tree(docx(paragraph("a" * 10_000)))


def test_what_it_declares():
    core = (
        "<core><title>Report</title><creator>Ann</creator><subject>Sales</subject>"
        "<created>2024-01-31T12:00:00Z</created><modified>never</modified></core>"
    )
    styles = '<w:docDefaults><w:rPr><w:lang w:val="fr-FR"/></w:rPr></w:docDefaults>'
    body = docx(paragraph("Text"), styles, {"docProps/core.xml": core})
    assert document_facts(source_of(body, None, None)) == {
        "title": "Report",
        "author": "Ann",
        "description": "Sales",
        "language": "fr-FR",
        "published": "2024-01-31T12:00:00+00:00",
        "modified": None,
    }


def test_text_that_is_raised_by_a_distance_is_a_superscript():
    up, down = (run("6", f'<w:position w:val="{shift}"/>') for shift in (8, -4))
    assert blocks(paragraph("10", up, " x", down)) == ["<p>10<sup>6</sup> x<sub>6</sub></p>"]
