"""What a reader can open, or is shown once scripts have run, belongs to the page."""

import pytest

from tests.content.reading import PROSE, markdown, text, tree

PIP, CONDA = "<pre>pip install a</pre>", "<pre>conda install a</pre>"
SPHINX = '<div class="admonition {}"><p class=admonition-title>{}</p>{{}}</div>'
STORY = PROSE[3:-4]


@pytest.mark.parametrize(
    "tabs",
    [
        '<div role=tablist><button role=tab aria-controls="p">pip</button>'
        '<button role=tab aria-controls="c">conda</button></div>'
        f'<div id=p role=tabpanel>{PIP}</div><div id=c role=tabpanel hidden="hidden">{CONDA}</div>',
        "<div><ul role=tablist><li role=tab>pip<li role=tab>conda</ul><div class=margin>"
        f"<div role=tabpanel>{PIP}</div><div role=tabpanel hidden>{CONDA}</div></div></div>",
        "<div class=tabbed-set><input type=radio><input type=radio><div class=tabbed-labels>"
        "<label>pip</label><label>conda</label></div><div class=tabbed-content>"
        f"<div class=tabbed-block>{PIP}</div><div class=tabbed-block>{CONDA}</div></div></div>",
        f"<div class=sd-tab-set><input type=radio><label>pip</label><div class=sd-tab-content>{PIP}"
        f"</div><input type=radio><label>conda</label><div class=sd-tab-content>{CONDA}</div>",
        '<nav><ul class="nav-tabs"><li><a href="#p">pip</a><li><a href="#c">conda</a></ul></nav>'
        f'<div><div id=p>{PIP}</div><div id=c style="display: none">{CONDA}</div></div>',
        "<div class=tabs><span>pip</span><span>conda</span></div>"
        f"<div>{PIP}</div><div hidden>{CONDA}</div>",
        "<div class=tabs><button>pip</button><button>conda</button>"
        f"<div class=panel>{PIP}</div><div class=panel hidden>{CONDA}</div></div>",
        f"<div class=tabs><div role=tabpanel aria-label=pip>{PIP}</div>"
        f"<div role=tabpanel aria-label=conda hidden>{CONDA}</div></div>",
        '<div class=tabs><ul><li><a href="#p">pip</a><li><a href="#c">conda</a></ul>'
        f"<div id=p>{PIP}</div><div id=c hidden>{CONDA}</div></div>",
        "<div class=tab><button>pip</button><button>conda</button></div>"
        f"{PIP}<pre hidden{CONDA[4:]}",
    ],
    ids=range(10),
)
def test_each_panel_is_under_its_label(tabs):
    assert markdown(f"<main>{tabs}</main>").split("\n\n") == [
        "**pip**",
        "```\npip install a\n```",
        "**conda**",
        "```\nconda install a\n```",
    ]


def test_links_to_other_pages_are_no_tabs():
    bar = '<div class=tabs><a href="/a">A</a> <a href="/b">B</a></div>'
    assert text(f"{bar}<div>{STORY}</div><div hidden>Secret</div>").split("\n\n") == ["A B", STORY]


@pytest.mark.parametrize(
    "section",
    [
        "<details><summary>Why?</summary><p>Because.</p></details>",
        '<button aria-expanded=false aria-controls="a">Why?</button><p id=a hidden>Because.</p>',
        "<h3><button aria-expanded=false aria-controls=a>Why?</button></h3><p id=a hidden>Because.",
        '<p>Why?</p><p hidden="until-found">Because.</p>',
    ],
)
def test_a_folded_section_is_read(section):
    assert text(PROSE + section).split("\n\n") == [STORY, "Why?", "Because."]


@pytest.mark.parametrize(
    ("box", "title"),
    [
        (SPHINX.format("warning", "Warning"), "**Warning**"),
        (SPHINX.format("danger", "Hot"), "**Danger: Hot**"),
        (SPHINX.format("seealso", "See also"), "**See also**"),
        ('<details class="tip"><summary>Save time</summary>{}</details>', "**Save time**"),
        ('<div class="alert alert-warning">{}</div>', "**Warning**"),
        ('<div class="notice--danger">{}</div>', "**Danger**"),
        ('<aside class="callout callout-note">{}</aside>', "**Note**"),
        ('<div class="caution"><h3 class="title">Caution</h3>{}</div>', "### Caution"),
        (
            '<div class="theme-admonition theme-admonition-warning"><div class=admonitionHeading_x>'
            "<span><svg></svg></span>warning</div><div>{}</div></div>",
            "**warning**",
        ),
        (
            '<div class="note"><table><tr><td rowspan=2><img alt="[Note]" src="n.png"><th>Note'
            "<tr><td>{}</table></div>",
            "**Note**",
        ),
    ],
)
def test_an_admonition_is_a_marked_quote(box, title):
    page = f"<main>{box.format('<p>It burns.</p>')}</main>"
    assert markdown(page).replace("\n>\n", "\n") == f"> {title}\n> It burns."


@pytest.mark.parametrize(
    "page",
    [
        f"<div id=app></div><noscript><header>Menu</header><div>{PROSE}</div></noscript>",
        f"<noscript>Please turn JavaScript on.</noscript>{PROSE}",
        f"{PROSE}<noscript>A short aside</noscript>",
        f'<main>Loading...</main><div hidden id="S:0">{PROSE}</div>',
        '<main><!--$?--><template id="B:0"></template><!--$--><p>Wait</p><!--/$-->'
        'Loading...<!--/$--></main><div hidden id="S:0"><template id="P:1"></template></div>'
        f'<div hidden id="S:1">{PROSE}',
        f'<nav><a href="/">Home</a><ul><li><a href="/a">About</a></ul>{PROSE}',
        f"<main>Hi</main><div>{PROSE}</div>",
        f"<x-card><template shadowrootmode=open>{PROSE}</template></x-card><template>No</template>",
        f"<main>Loading...</main><noscript>{PROSE}</noscript>",
        f"<nav>{'<a href=/>Long menu</a>' * 20}</nav><noscript>{PROSE}</noscript>",
        f'<div role=main><h1>Loading…</h1></div><div hidden id="S:0">{PROSE}</div>',
        f'<html id="B:1"><div id="S:1">{PROSE}</div>',
        f"<nav><div>{'<a href=/>Long menu</a>' * 30}<h1></h1>{PROSE}",
        f"<body class=has-cookie-banner>{PROSE}",
        f"<div class=no-cookie-consent><main>{PROSE}</main></div>",
    ],
    ids=range(15),
)
def test_the_content_is_found_where_the_markup_misleads(page):
    assert text(page).removeprefix("Hi\n\n") == STORY


def test_a_streamed_part_goes_where_its_placeholder_was():
    page = (
        '<main><h1>Title</h1><!--$?--><template id="B:0"></template>Loading<!--/$-->'
        f'<p>End</p></main><div hidden id="S:0">{PROSE}</div>'
    )
    assert text(page).split("\n\n") == ["Title", STORY, "End"]


@pytest.mark.parametrize(
    "heading",
    [
        '<h2 id="use">Use</h2>',
        '<section id="use"><span id="old"></span><h2>Use<a href="#use">¶</a></h2></section>',
        '<h2><a name="use"></a>Use</h2>',
        '<a id="use"></a><h2>Use</h2>',
        '<div id="use"><div class=titlepage><div><div><h2>Use</h2></div></div></div></div>',
    ],
)
def test_a_heading_has_the_id_that_leads_to_it(heading):
    page = f'<div id="page">{PROSE}{heading}{PROSE}<h2>None</h2></div>'
    assert [(each.text, each.get("id")) for each in tree(page).iter("h2")] == [
        ("Use", "use"),
        ("None", None),
    ]


def test_quotes_in_a_row_stay_apart():
    quotes = "<blockquote><p>a</p> <p>b</p></blockquote><blockquote>c</blockquote>"
    assert markdown(f"<p>x</p>{quotes}") == "x\n\n> a\n>\n> b\n\n> c"
    assert markdown(f"<ul><li>{quotes}</ul>") == "- > a\n  >\n  > b\n\n  > c"


def test_a_task_list_shows_what_is_done():
    box = "<li><input type=checkbox disabled {}> Tea"
    assert markdown(f"<ul>{box.format('checked')}{box.format('')}</ul>") == "- ☑ Tea\n- ☐ Tea"
