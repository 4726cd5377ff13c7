"""The site that the guides show as shop.example. `python -m tests.docs.shop` serves it."""

import threading

from tests.support.site import Reply, Site, redirect

PRICES = {"Assam": "4.50", "Sencha": "6.00", "Oolong": "7.25"}
BREWING = """<h1>Brewing tea</h1><p>Good tea needs fresh water, a warm pot and a little care.</p>
<h2 id=water>Water</h2><p>Pour boiling water on black tea, and water at 75 °C on green tea.</p>
<h2 id=time>Time</h2><p>Steep black tea for four minutes, and green tea for two.</p>
<img src=/pot.png alt="A tea pot">"""


def _page(title, main, cdn):
    return Reply(
        body=f"<!doctype html><html lang=en><meta charset=utf-8><title>{title}</title>"
        f'<link rel=stylesheet href="{cdn.url("/shop.css")}">'
        f"<nav><a href=/>Teas</a> <a href=/brewing>Brewing</a></nav><main>{main}</main>"
    )


def _tiles(*names):
    return "".join(
        f'<div class=product><h2><a href="/p/{name.lower()}">{name}</a></h2>'
        f"<span class=price>{PRICES[name]}</span></div>"
        for name in names
    )


def _product(name):
    return (
        f"<h1>{name}</h1><p>100 g of loose {name} for <span class=price>{PRICES[name]}</span>.</p>"
    )


def publish(site, cdn):
    """It has one broken link, one broken fragment and one redirect."""
    cdn.route("/shop.css", Reply(body="h1 { color: green }", headers={"Content-Type": "text/css"}))
    site.robots("User-agent: *\nDisallow: /cart\n")
    site.route("/pot.png", Reply(body=b"\x89PNG\r\n\x1a\n", headers={"Content-Type": "image/png"}))
    site.route("/sale", redirect("/", 301))
    more = '<a rel=next href="/?page=2">Next</a>'
    gone = "<a href=/p/earl-grey>Earl Grey</a> <a href=/sale>Sale</a> <a href=/cart>Cart</a>"
    pages = {
        "/": ("Our teas", f"<h1>Our teas</h1>{_tiles('Assam', 'Sencha')}{more}"),
        "/?page=2": ("More teas", f"<h1>More teas</h1>{_tiles('Oolong')}{gone}"),
        "/brewing": ("Brewing tea", BREWING),
        "/p/assam": ("Assam", _product("Assam")),
        "/p/sencha": ("Sencha", _product("Sencha") + "<a href=/brewing#cold>Cold brew</a>"),
        "/p/oolong": ("Oolong", _product("Oolong")),
    }
    for target, (title, main) in pages.items():
        site.route(target, _page(title, main, cdn))


def edit(site, cdn):
    """What has changed by the time of a recrawl: one sentence, and one page is gone."""
    site.route("/brewing", _page("Brewing tea", BREWING.replace("four", "five"), cdn))
    site.route("/p/oolong", Reply(404))


if __name__ == "__main__":
    with Site() as shop, Site("127.0.0.2") as files:
        publish(shop, files)
        print(shop.url(), flush=True)
        threading.Event().wait()
