import pytest

from crawlctl.reading.shells import looks_like_shell, runs_script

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
        f'<div id="top"></div><header>{PROSE}<footer></footer>{SCRIPT}',
        f'<div id="__next">{PROSE}</div>{SCRIPT}',
    ],
)
def test_a_page_with_content_or_no_script_is_not(page):
    assert not looks_like_shell(page.encode(), "utf-8")


def framed(content):
    links = "".join(f'<a href="/{number}">Department {number}</a>' for number in range(30))
    top = f'<header><img src="/logo.png"><nav>{links}</nav></header>'
    bottom = f'<div class="cookie-banner">{PROSE}</div><footer>{PROSE}{links}</footer>'
    return f"<title>Shop</title><body>{top}{content}{bottom}{SCRIPT}".encode()


REGIONS = ["<main>{}</main>", '<div role="main">{}</div>', '<div id="content">{}</div>', "{}"]


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize(
    "content",
    [
        '<div class="container"><div class="row"></div></div>',
        '<h1>Products</h1><ul id="products"></ul>',
        "<h1>Products</h1><p>Loading",
        "<h1>Loading...</h1>",
        "<p>Daten werden geladen, bitte warten.",
        "<p>読み込み中",
        "<p>Загрузка",
        "<p>Inapakia…",
        '<h1>Products</h1><p>All that we sell, with prices.<div class="lds-spinner"><i></i></div>',
        '<nav><a href="/">Home</a></nav><h1>Cart</h1><span class="MuiSkeleton-root"></span>',
        '<h1>Cart</h1><img src="/img/spinner.gif">',
        '<section aria-busy="true"><h2>Results</h2></section>',
        '<h1>Orders</h1><svg role="progressbar"></svg><button>Refresh</button>',
        '<h1>Blog</h1><template data-dgst="BAILOUT_TO_CLIENT_SIDE_RENDERING"></template>',
        "<h1>Jobs</h1><noscript>Diese Seite braucht JavaScript.</noscript>",
        "<p>We are sorry, but this site does not work without JavaScript. Please enable it.",
        "<h1>{{ product.name }}</h1><p>{{ product.price }}",
        "<h1>Mail</h1><router-outlet></router-outlet>",
        "<h1>Mail</h1><div ng-view></div>",
    ],
)
def test_a_placeholder_in_a_sites_frame_is_a_shell(region, content):
    assert looks_like_shell(framed(region.format(content)), "utf-8")


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize(
    "content",
    [
        "<h1>Thank you</h1>",
        "<h1>Not found</h1><p>There is no such page.",
        "<h1>Deliveries</h1><p>The loading dock opens at six.",
        f'<div class="spinner"></div>{PROSE}',
        f'<div class="loading" aria-busy="true" style="display: none">{PROSE}</div>',
        '<h1>A note</h1><p>Back on Monday.<div id="comments">Loading comments…</div>',
        '<h1>Sunset</h1><img class="loading" src="loading.gif" data-src="sunset.jpg">',
        '<iframe src="/map"></iframe>',
        '<h1>Contents</h1><nav><a href="/a">First</a></nav>',
        '<a href="/a">Loading data</a><a href="/b">More…</a>',
        '<form><input name="q"><button><i class="spinner"></i>Search</button></form><p>Find it.',
        '<h1>Done</h1><div class="spinner" hidden>Loading…</div>',
        '<noscript>Search needs JavaScript.</noscript><div id="search-results"></div>',
        '<input type="password"><div id="errors"></div>',
    ],
)
def test_a_short_page_in_a_sites_frame_is_not(region, content):
    assert not looks_like_shell(framed(region.format(content)), "utf-8")


@pytest.mark.parametrize("region", REGIONS[:3])
def test_an_empty_region_is_a_shell_unless_the_content_is_beside_it(region):
    assert looks_like_shell(framed(region.format("")), "utf-8")
    assert not looks_like_shell(framed(region.format("") + PROSE * 2), "utf-8")


@pytest.mark.parametrize(
    ("page", "runs"),
    [
        (PROSE + SCRIPT, True),
        ('<body onload="start()">', True),
        ('<script type="application/ld+json">{}</script><!-- <script></script> -->', False),
        ("", False),
    ],
)
def test_whether_a_page_runs_a_script(page, runs):
    assert runs_script(page.encode(), "utf-8") is runs
