import subprocess
import sys

import pytest

from crawlctl.reading import tree
from crawlctl.reading.fields import check_fields, extract_fields
from crawlctl.reading.selectors import limits
from crawlctl.rules.errors import UsageError

BASE = "http://h/dir/page"
PAGE = """<h1 class="big red"> Blue
  <b>ket</b>tle<script>track()</script> </h1><h1>Second</h1>
<address>1 High St<br>Leeds<p>UK</p>Earth</address><i class="@md">escaped</i><hr>
<a name=top></a><a href=" ../a?x=1&amp;y#z" title="../t">A</a><a href="mailto:x@y">Write</a>
<img SRC=//cdn/i.png><script type="application/ld+json">{"a": "<b>"}</script>"""


def value_of(css, html=PAGE, name="f"):
    return extract_fields([f"{name}={css}"], html, BASE)["f"]


@pytest.mark.parametrize(
    ("css", "value"),
    [
        ("h1", "Blue kettle"),
        ("address", "1 High St Leeds UK Earth"),
        ("hr", ""),
        ("table", None),
        ("h1@id", None),
        (".red @class", "big red"),
        ("a@href", "http://h/a?x=1&y#z"),
        ("a@title", "../t"),
        ("img@SRC", "http://cdn/i.png"),
        ('a[href^="mailto:x@y"]', "Write"),
        ('a[href^="mailto:x@y"]@href', "mailto:x@y"),
        (r".\@md", "escaped"),
        ('script[type="application/ld+json"]', '{"a": "<b>"}'),
    ],
)
def test_a_field_is_its_first_match(css, value):
    assert value_of(css) == value


def test_a_list_holds_every_match_in_order():
    assert extract_fields(["h[]=h1", " to [] = a@href", "none[]=table"], PAGE, BASE) == {
        "h": ["Blue kettle", "Second"],
        "to": ["http://h/a?x=1&y#z", "mailto:x@y"],
        "none": [],
    }


@pytest.mark.parametrize(
    ("specs", "words"),
    [
        (["h1"], "start with a name"),
        (["=h1"], "start with a name"),
        (["a[rel=next]"], "start with a name"),
        (["n" * 65 + "=h1"], "start with a name"),
        (["a="], "bad CSS selector"),
        (["a=@href"], "bad CSS selector"),
        (["a=h1["], "bad CSS selector"),
        (["a=h1::text"], "Leave out ::text"),
        (["a=//h1"], "begin it with xpath:"),
        (["a=$.name"], "write JMESPath"),
        (["a=css:h1"], "no prefix"),
        (["a=> b"], ":scope is the match"),
        (["a=" + ":is(" * 2000], "bad CSS selector"),
        (["a=img@"], "no attribute"),
        (["a=h1", "a[]=h2"], "'a' twice"),
    ],
)
def test_a_bad_spec_is_explained(specs, words):
    with pytest.raises(UsageError, match=words):
        check_fields(specs)


def test_values_can_be_stored():
    html = '<p title="a\0\ud800&#0;&#xD800;">a\0\ud800&#0;&#xD800;\x1b</p>'
    assert value_of("p", html) == value_of("p@title", html) == "a" + "\ufffd" * 4


@pytest.mark.filterwarnings("ignore::bs4.UnusualUsageWarning")  # pytest undoes the module's filter
@pytest.mark.parametrize(
    "before", ["<?xml version='1.0' encoding='koi8-r'?>", "<meta charset=gbk>", "</html>", "\ufeff"]
)
def test_odd_pages_are_read_as_the_text_that_they_are(before):
    assert value_of("p", before + "<p>né</p>") == "né"
    assert value_of("p", "") is None


def test_deep_nesting_loses_nothing():
    html = "<div id=outer>" + "<div>" * 5000 + "<b>deep</b>" + "</div>" * 5000 + "<i>after</i>"
    assert extract_fields(["b=div b", "i=#outer > i", "all=#outer"], html, BASE) == {
        "b": "deep",
        "i": "after",
        "all": "deep after",
    }


def test_elements_beyond_the_depth_limit_become_siblings(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TREE_DEPTH", 4)  # <html> and <body> are the first two
    html = "<div><b>1<i>2<br>3</i>4</b><s>5</s></div>6"
    assert str(tree.build_tree(html).body) == (
        "<body> <div><b>1</b><i>2 </i><br/> 34<s>5</s></div> 6</body>"
    )


def test_text_that_is_not_shown_belongs_only_to_its_own_element():
    html = "<div>a<!--b--><script>c</script><style>d</style><template><b>e</b></template>f</div>"
    assert value_of("div, script, style, template", html, "f[]") == ["af", "c", "d", "e"]


def test_values_and_lists_are_cut_at_their_limits():
    long = "x" * (limits.MAX_VALUE_CHARACTERS + 1)
    assert value_of("p", f"<p>{long}") == value_of("p@id", f"<p id={long}>") == long[:-1]
    assert value_of("p", "<p>x" * 1001, "f[]") == ["x"] * limits.MAX_LIST_ITEMS
    assert sum(map(len, value_of("b", "<b>" * 20 + long, "f[]"))) == limits.MAX_LIST_CHARACTERS


def test_only_so_many_tags_are_read(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TREE_TAGS", 2)
    assert value_of("p", "<p>1<p>2<p>3", "f[]") == ["1", "2"]


def test_a_crawl_without_fields_never_loads_the_library():
    code = (
        "import sys; from crawlctl.reading.fields import *; check_fields([]); "
        "extract_fields([], '', ''); assert 'bs4' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
