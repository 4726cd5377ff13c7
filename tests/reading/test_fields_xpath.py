import pytest

from crawlctl.reading.fields import check_fields, extract_fields, is_typed, reads_only_html
from crawlctl.rules.errors import UsageError

BASE = "http://h/dir/page"
PAGE = """<h1> Blue <b>ket</b>tle<script>x()</script></h1><p id=p>
<a href=../a>A</a> and <a href=b>B: a//b $c d:e f(</a><i>2.5</i><o:p x:y=z>Word</o:p><!-- note -->
</html><u>after</u>"""
ATOM = """<?xml version="1.0" encoding="iso-8859-1"?>
<feed xmlns="http://www.w3.org/2005/Atom" xmlns:m="urn:media" xml:lang="fr">
<entry><m:title>Still</m:title><title>Café&nbsp;& tea</title><link href="/1?a=1&b=2"/></entry>
<entry><title><![CDATA[<b> &amp;]]></title><pubDate>Today</pubDate><dc:by>Ann</dc:by></entry>
</feed>"""


def value_of(xpath, text=PAGE, name="f", is_html=True):
    return extract_fields([f"{name}=xpath:{xpath}"], text, BASE, is_html=is_html)["f"]


@pytest.mark.parametrize(
    ("xpath", "value"),
    [
        ("//h1", "Blue kettle"),
        ("//a/@href", "http://h/a"),
        ("//p/@id", "p"),
        ("//p/text()", "and"),
        ("//comment()", "note"),
        ("//u", "after"),
        ("//table", None),
        ("substring-before(//a[2], ':')", "B"),
        ("count(//a)", 2),
        ("number(//i)", 2.5),
        ("number(//h1)", None),
        ("1 div 0", None),
        ("boolean(//table)", False),
        ("//o:p/@x:y", "z"),
        ("//a[contains(., 'a//b $c d:e f(') and (@href)]/attribute::href", "http://h/dir/b"),
        ("//a[re:test(., '^b', 'i')][position() = last()]/@href", "http://h/dir/b"),
    ],
)
def test_each_kind_of_result(xpath, value):
    found = value_of(xpath)
    assert (found, type(found)) == (value, type(value))


def test_lists():
    assert value_of("//a/@href", name="f[]") == ["http://h/a", "http://h/dir/b"]
    assert value_of("count(//a)", name="f[]") == [2]
    assert value_of("//a", "", "f[]") == []


@pytest.mark.parametrize("is_html", [False, True])
@pytest.mark.parametrize(
    ("xpath", "values"),
    [
        ("//entry/title", ["Café & tea", "<b> &amp;"]),
        ("/feed/entry/link/@href", ["http://h/1?a=1&b=2"]),
        ("//m:title | //m:*", ["Still"]),
        ("//pubDate | //dc:by", ["Today", "Ann"]),
        ("/*/@xml:lang", ["fr"]),
        ("//other:title", []),
    ],
)
def test_a_feed_is_read_as_it_is_written_whatever_its_label(xpath, values, is_html):
    assert value_of(xpath, ATOM, "f[]", is_html) == values


def test_no_declared_entity_is_expanded(tmp_path):
    (secret := tmp_path / "secret").write_text("sesame")
    xml = f"""<!DOCTYPE a [<!ENTITY e "boom"><!ENTITY f SYSTEM "{secret.as_uri()}">]>
        <a b="&e;">&e;&f;\0</a>"""
    assert value_of("concat(/a, /a/@b)", xml, is_html=False) == "&e;&f;\ufffd&e;"


def test_css_fields_are_for_html_only():
    assert extract_fields(["a=title"], ATOM, BASE, is_html=False) == {}
    both = extract_fields(["a[]=title", "b=xpath://pubDate"], ATOM, BASE, is_html=False)
    assert both == {"a": [], "b": "Today"}
    for text in ("", "plain", "<p align=center>Markdown", "{}"):
        assert extract_fields(["a=xpath://p"], text, BASE, is_html=False) == {}
    assert reads_only_html(["a=p"])
    assert not reads_only_html(["a=p", "b= xpath://p"]) and not reads_only_html(["a=p"], "li")


def test_which_fields_are_typed():
    specs = ["a=@id", "b=xpath:.//a", "c=xpath:string(.)", "d=xpath:count(*)", "e=xpath:a='b'"]
    assert is_typed([*specs, "f[]=json:a"]) == {"d", "e", "f"}


@pytest.mark.parametrize(
    ("xpath", "words"),
    [
        ("", "bad XPath"),
        ("//a[", "bad XPath"),
        ("//a\0", "bad XPath"),
        ("//a[ends-with(@href, 'x')]", r"in ends-with\(\): Unregistered function"),
        ("//a[not(lower-case(.))]", r"in lower-case\(\)"),
        ("//a[contains(.)]", "number of arguments"),
        ("//a[fn:true()]", r"in fn:true\(\)"),
        ("//a[re:test(., '(')]", r"in re:test\(\)"),
        ("//a[@id = $id]", "variable"),
    ],
)
def test_bad_xpath_is_explained(xpath, words):
    with pytest.raises(UsageError, match=f"--extract .f=xpath:.*{words}"):
        check_fields([f"f=xpath:{xpath}"])
