"""--scroll and --click on each kind of list. The cases run side by side, as they mostly wait."""

import asyncio

import pytest
from parsel import Selector

from crawlctl.rules.outcomes import Sign
from tests.support.browsing import needs_browser
from tests.web.pages import ORIGIN, Files, load, response

pytestmark = [needs_browser, pytest.mark.asyncio(loop_scope="module")]

TOTAL = 60
RECORDS = [f"Record {n}" for n in range(TOTAL)]
LIST = "<style>li{height:50px}</style><ul id=list></ul>"
BUTTON = f"{LIST}<button id=more>More</button>"
BOX = """<style>li{height:50px;position:absolute}</style>
<div id=box style="height:300px;overflow:auto"><ul id=list style="height:3000px;position:relative">
</ul></div>"""
COMMON = f"""
    const total = {TOTAL};
    let shown = 0;
    const row = n => `<li style="top:${{n * 50}}px"><a href="/r/${{n}}">Record ${{n}}</a></li>`;
    const rows = (from, count) =>
        Array.from({{length: Math.min(count, total - from)}}, (_, n) => row(from + n)).join("");
    const add = () => {{
        list.insertAdjacentHTML("beforeend", rows(shown, 20));
        shown = Math.min(total, shown + 20);
    }};
    const next = () => fetch("/next").then(add);
"""
AT_END = "innerHeight + scrollY >= document.body.offsetHeight - 5"
DRAW = "const draw = () => list.innerHTML = rows(Math.floor(box.scrollTop / 50), 7); draw();"
SCROLL, CLICK = {"scroll": True}, {"click": "#more"}
LISTS = {
    "at the end": (f"add(); onscroll = () => {AT_END} && next()", LIST, SCROLL),
    "after a timer": (f"add(); onscroll = () => {AT_END} && setTimeout(add, 1000)", LIST, SCROLL),
    "virtual": (f"{DRAW} box.onscroll = draw", BOX, SCROLL),
    "virtual, drawn late": (
        f"{DRAW} let t; box.onscroll = () => (clearTimeout(t), t = setTimeout(draw, 120))",
        BOX,
        SCROLL,
    ),
    "virtual, in the same elements": (
        DRAW
        + """box.onscroll = () => [...list.children].forEach((li, i) => {
            const n = Math.min(total - 7, Math.floor(box.scrollTop / 50)) + i;
            li.style.top = `${n * 50}px`;
            Object.assign(li.firstChild, {href: `/r/${n}`}).firstChild.data = `Record ${n}`;
        })""",
        BOX,
        SCROLL,
    ),
    "a button that stays, beside a clock": (
        "add(); more.onclick = next; setInterval(() => clock.textContent = Date.now(), 50)",
        f"{BUTTON}<p id=clock>0</p>",
        CLICK | SCROLL,
    ),
    "a button that is disabled while it waits": (
        """add(); more.onclick = () => {
            more.disabled = true;
            setTimeout(() => (add(), more.disabled = shown == total), 1000);
        }""",
        BUTTON,
        CLICK,
    ),
    "pages that replace each other, by the query": (
        """const draw = () => list.innerHTML = rows(+location.search.slice(1), 20); draw();
        more.onclick = () => {
            history.pushState(null, "", `?${Math.min(40, +location.search.slice(1) + 20)}`);
            draw();
        }""",
        BUTTON,
        CLICK,
    ),
    "beside a poll": (
        f"add(); onscroll = () => {AT_END} && next();"
        "setInterval(() => fetch('/ping?t=' + Date.now()), 300)",
        LIST,
        SCROLL,
    ),
    "throttled": (
        f"""add(); let at = 0; onscroll = () => {{
            if (Date.now() - at > 500) at = Date.now(), {AT_END} && add();
        }}""",
        LIST,
        SCROLL,
    ),
    "virtual, with placeholders": (
        DRAW
        + """let t; box.onscroll = () => {
            draw(), [...list.children].forEach(li => li.textContent = "Loading…");
            clearTimeout(t), t = setTimeout(draw, 150);
        }""",
        BOX,
        SCROLL,
    ),
    "pages that are slow to come, and end with no list": (
        """const draw = () => {
            holder.innerHTML = shown < total ? `<ul id=list>${rows(shown, 20)}</ul>` : "";
            shown += 20;
        };
        draw(); more.onclick = () => (holder.innerHTML = "", setTimeout(draw, 800))""",
        "<div id=holder></div><button id=more>Next</button>",
        CLICK,
    ),
    "tabs, each with its button": (
        """let end = 30;
        const ten = () => shown < end && (list.innerHTML += rows(shown, 10), shown += 10);
        ten(); more.onclick = ten;
        tab.onclick = () => end == 30 && (end = 60, list.innerHTML = "", ten())""",
        f"<b id=tab>Second</b>{BUTTON}",
        {"click": ["#tab", "#more"]},
    ),
    "a new button and a new path for each part": (
        """add(); document.onclick = () => {
            history.pushState(null, "", `/page/${shown}`), add();
            more.outerHTML = shown < total ? more.outerHTML : "";
        }""",
        BUTTON,
        CLICK,
    ),
    "behind a banner and a dead button": (
        "add(); more.onclick = next",
        f"<button onclick=this.remove()>OK</button><button>Dead</button>{BUTTON}",
        {"click": "button"},
    ),
}


def selected(capture, css):
    return Selector(capture.content.decode()).css(css).getall()


async def test_each_kind_of_list_gives_every_record_once_and_in_order(browser):
    async def records_of(code, markup, options):
        capture = await load(browser, COMMON + code, markup, each="#list > li", **options)
        return selected(capture, "#list > li ::text"), capture.lacks

    found = await asyncio.gather(*(records_of(*case) for case in LISTS.values()))
    assert dict(zip(LISTS, found, strict=True)) == dict.fromkeys(LISTS, (RECORDS, None))


async def test_removed_links_are_kept_and_actions_are_bounded(browser):
    code, markup, _ = LISTS["virtual"]
    network = Files()
    endless = "more.onclick = () => fetch('/next').then(() => list.innerHTML += row(shown++))"
    virtual, spent, unknown = await asyncio.gather(
        load(browser, COMMON + code, markup, scroll=True),
        load(browser, COMMON + endless, BUTTON, network, click="#more", max_actions=3),
        load(browser, "", click="a:contains(More)"),
    )
    assert sorted(selected(virtual, "a::text")) == sorted(RECORDS)
    assert len(selected(virtual, "li")) < 10
    assert (network.asked, spent.signs) == (["/next"] * 3, Sign.ACTIONS_SPENT)
    assert spent.lacks == "It had more after 3 actions (see --max-actions)."
    assert unknown.lacks == "Chromium does not know the selector a:contains(More) of --click."


async def test_a_click_submits_no_form_and_leaves_no_page(browser):
    async def clicking(markup):
        return await load(
            browser, "", f"{markup}<h1>Here</h1>", network, click=".go", allow_post="*"
        )

    network = Files()
    *forms, link, script, router, switch = await asyncio.gather(
        clicking("<form action=/get><button class=go>Go</button></form>"),
        clicking("<form onsubmit=\"fetch('/order', {method: 'POST'})\"><button class=go></form>"),
        clicking("<form id=f action=/get></form><b class=go onclick=f.submit()>Go</b>"),
        clicking("<a class=go href=/a>Go</a><a class=go href=/b target=_blank>Go</a>"),
        clicking("<b class=go onclick=\"location = 'http://other.localhost/'\">Go</b>"),
        clicking("<b class=go onclick=\"history.pushState(null, '', '/routed')\">Go</b>"),
        clicking(
            "<b class=go onclick=\"p.innerHTML = p.innerHTML ? '' : '<i>On</i>'\">Go</b><p id=p>"
            "</p>"
        ),
    )
    assert network.asked == []
    for capture in (*forms, link, script, router):
        assert (capture.url, selected(capture, "h1::text")) == (f"{ORIGIN}/", ["Here"])
    assert [selected(form, "a") for form in forms] == [[], [], []]
    assert selected(script, "a::attr(href)") == ["http://other.localhost/"]
    assert selected(router, "a::attr(href)") == [f"{ORIGIN}/routed"]
    assert selected(switch, "i::text") == ["On"]


async def test_a_button_that_loads_more_is_named_if_nothing_clicks_it(browser):
    pages = {
        "<button id=more>Load more</button>": "'#more'",
        "<button>Menu</button><main><button> Mehr laden</button></main>": "'main>button'",
        "<a class='btn w-1/2' href=#>Load more posts</a>": "a.btn",
        "<a href=/2>Load more</a><button hidden>Load more</button><button>More</button>": None,
    }
    captures = await asyncio.gather(*(load(browser, "", markup) for markup in pages))
    sentence = "It has a button that loads more, which --click {} would press."
    assert [c.lacks for c in captures] == [css and sentence.format(css) for css in pages.values()]


async def test_a_list_that_breaks_off_is_never_taken_for_whole(browser):
    network = Files({"/next": response("", status=403)})
    route = """for (const b of document.querySelectorAll("b")) b.onclick = () => {
        history.pushState(null, "", "/item"), document.body.innerHTML = "Detail";
    }"""
    denied, typo, form, routed = await asyncio.gather(
        load(browser, "more.onclick = () => fetch('/next')", BUTTON, network, click="#more"),
        load(browser, "", "<button id=more>Load more</button>", click="#mroe"),
        load(browser, "", "<form><button>More</button></form>", click="button"),
        load(browser, route, "<b>One</b><b>Two</b>", click="b"),
    )
    assert denied.lacks == f"It lacks {ORIGIN}/next: The server answered 403."
    assert {denied.signs, form.signs, routed.signs} == {Sign.UNFINISHED}
    assert (typo.signs, "--click '#more'" in typo.lacks) == (Sign.UNCLICKED, True)
    assert selected(routed, "b::text, a::attr(href)") == ["One", "Two", f"{ORIGIN}/item"]
