import pytest

from crawlctl.reading.shells import looks_like_shell

SCRIPT = '<script src="/app.js"></script>'
NAVIGATION = '<nav><a href="/">Home</a></nav>'
PROSE = "<p>" + "Words that a reader came for. " * 20


@pytest.mark.parametrize(
    "page",
    [
        f'<div id="root"></div>{SCRIPT}',
        '<script type="module" src="/m.js"></script>',
        f"<noscript>{PROSE}</noscript><p>Loading…{SCRIPT}",
        f'{NAVIGATION}<div id="app"><p>Loading…</p></div>{PROSE}{SCRIPT}',
        f"{NAVIGATION}<main></main>{SCRIPT}",
        f"{NAVIGATION}<my-shop> </my-shop>{SCRIPT}",
        f'{NAVIGATION}<ul id="results"><!-- filled later --></ul>{SCRIPT}',
    ],
)
def test_a_page_that_waits_for_its_script_is_a_shell(page):
    assert looks_like_shell(page.encode(), "utf-8")
    assert looks_like_shell(page.encode("utf-16-le"), "utf-16le")


@pytest.mark.parametrize(
    "page",
    [
        "",
        " \0",
        '<div id="root"></div>',
        '<div id="root"></div><script type="application/ld+json">{}</script>',
        f"{NAVIGATION}{SCRIPT}",
        f'{PROSE}<div id="comments"></div>{SCRIPT}',
        f'<div id="__next">{PROSE}</div>{SCRIPT}',
    ],
)
def test_a_page_with_content_or_no_script_is_not(page):
    assert not looks_like_shell(page.encode(), "utf-8")
