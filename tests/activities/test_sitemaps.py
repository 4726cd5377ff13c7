import gzip

from tests.support.site import Reply, redirect


def urlset(*urls):
    return "<urlset>" + "".join(f"<url><loc>{url}</loc></url>" for url in urls) + "</urlset>"


def index(*urls):
    entries = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in urls)
    return f"<sitemapindex>{entries}</sitemapindex>"


def xml(body):
    return Reply(body=body, headers={"Content-Type": "application/xml"})


def test_sitemaps_come_from_robots_txt_and_the_usual_place_and_cost_no_page(stack, site):
    site.robots("Sitemap: /map.xml")
    site.route("/map.xml", xml(urlset(site.url("/a"))))
    site.route("/sitemap.xml", redirect("/moved.xml"))
    site.route("/moved.xml", xml(urlset(site.url("/b"))))
    run = stack.crawl(site.page("/"), sitemaps=True)
    assert sorted(site.targets()) == ["/", "/a", "/b", "/map.xml", "/moved.xml", "/sitemap.xml"]
    assert (run.status.pages, run["/a"].found_on) == (3, site.url("/map.xml"))


def test_they_are_left_alone_unless_asked_for(stack, site):
    site.robots("Sitemap: /map.xml")
    stack.crawl(site.page("/"))
    assert site.targets() == ["/"]


def test_every_format_is_read_however_sloppy(stack, site):
    url = site.url
    sloppy = f"""\n\n<?xml version="1.0"?><urlset xmlns="urn:wrong">
        <url><loc>{url("/amp?a=1&b=2")}</loc></url><url><loc><![CDATA[{url("/cdata")}]]></loc></url>
        <url><loc>\n  {url("/spaces")} </loc></url></urlset>"""
    atom = f'<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="{url("/atom")}"/></entry>'
    sitemaps = {
        "/sloppy.xml": xml(sloppy),
        "/packed.xml.gz": xml(gzip.compress(urlset(url("/gzip")).encode())),
        "/list.txt": Reply(body=f"{url('/text')}\r\n", headers={"Content-Type": "text/plain"}),
        "/rss.xml": xml(f"<rss><channel><item><link>{url('/rss')}</link></item></channel></rss>"),
        "/atom.xml": xml(atom),
        "/mislabelled.xml": Reply(body=urlset(url("/html"))),
    }
    listed = [site.route(path, reply) for path, reply in sitemaps.items()]
    stack.crawl(site.route("/index.xml", xml(index(url("/index.xml"), *listed, *listed))))
    found = ["/amp?a=1&b=2", "/cdata", "/spaces", "/gzip", "/text", "/rss", "/atom", "/html"]
    assert sorted(site.targets()) == sorted(["/index.xml", *sitemaps, *found])


def test_listed_urls_pass_scope_robots_and_identity_like_links(stack, site, make_site):
    other = make_site()
    site.robots("User-agent: *\nDisallow: /secret")
    listed = map(site.url, ["/", "/a?utm_source=map", "/secret", "/x.pdf"])
    site.route("/sitemap.xml", xml(urlset(*listed, other.url("/away"))))
    stack.crawl(site.page("/", ["/a"]), sitemaps=True, exclude=["*.pdf"])
    assert (sorted(site.targets()), other.connections) == (["/", "/a", "/sitemap.xml"], 0)


def test_endless_nesting_ends_and_entities_are_not_expanded(stack, site):
    site.robots("Sitemap: /0")
    site.fallback(lambda hit: xml(index(site.url(f"/{int(hit.target[1:]) + 1}"))))
    site.route("/entity", Reply(body="x"))
    entities = f'<!DOCTYPE urlset [<!ENTITY e SYSTEM "{site.url("/entity")}">]>'
    site.route("/sitemap.xml", xml(entities + urlset("&e;", site.page("/a"))))
    site.route("/&e;", Reply(404))
    run = stack.crawl(site.page("/"), sitemaps=True)
    assert [t for t in site.targets() if t[1:].isdigit()] == [f"/{n}" for n in range(6)]
    assert (run["/6"].reason, site.count("/entity"), site.count("/a")) == ("nested_too_deep", 0, 1)


def test_a_sitemap_may_exceed_the_limits_of_a_page(stack, site):
    paths = [f"/{number}" for number in range(20)]
    site.route("/sitemap.xml", xml(urlset(*map(site.url, paths)) + " " * 200_000))
    stack.crawl(site.page("/"), sitemaps=True, max_page_size=1000, max_links=5)
    assert set(site.targets()) == {"/", "/sitemap.xml", *paths}
