"""Which links are found, what the server is asked for, and what is in scope."""

from tests.support.site import Reply, html, redirect


def crawl_markup(stack, site, markup, **options):
    site.route("/dir/page", Reply(body=markup))
    return stack.crawl(site.url("/dir/page"), **options)


def assert_requested(site, *targets):
    assert sorted(site.targets()) == sorted(targets)


def test_only_the_first_base_with_an_href_counts(stack, site):
    crawl_markup(stack, site, '<base target=t><base href="../x/"><base href="/y/"><a href="a">')
    assert_requested(site, "/dir/page", "/x/a")


def test_sloppy_links_resolve_as_in_a_browser_and_a_bad_one_harms_no_other(stack, site):
    crawl_markup(stack, site, html([" /a\n/b\t ", "http://[bad", "\\c\\d", "/e/../f", "g h"]))
    assert_requested(site, "/dir/page", "/a/b", "/c/d", "/f", "/dir/g%20h")


def test_case_default_port_and_a_missing_path_make_no_new_url(stack, site, make_proxy):
    site.page("/", ["HTTP://H.LOCALHOST:80/a/../b", "http://h.localhost/b", "http://h.localhost"])
    stack.crawl("http://h.localhost/", proxy=make_proxy(ports={80: site.port}).url)
    assert_requested(site, "/", "/b")


def test_a_path_is_sent_in_utf_8_and_a_query_in_the_pages_encoding(stack, site):
    for path, charset in (("/old", "windows-1252"), ("/new", "utf-8")):
        body = '<a href="/né?q=né">'.encode(charset)
        site.route(path, Reply(body=body, headers={"Content-Type": f"text/html;charset={charset}"}))
    stack.crawl(site.url("/old"), site.url("/new"))
    assert_requested(site, "/old", "/new", "/n%C3%A9?q=n%E9", "/n%C3%A9?q=n%C3%A9")


def test_different_urls_are_each_requested_as_written(stack, site):
    paths = ["/a%2Fb", "/a/b", "/a%23b", "/a%2525", "/A", "/a", "/a/", "/a//b", "/%zz"]
    queries = ["?b=2&a=1", "?a=1&b=2", "?flag", "?a=1&a=2", "?q=a+b", "?q=a%20b", "?q=b|c"]
    crawl_markup(stack, site, html(paths + queries))
    assert_requested(site, "/dir/page", *paths, *(f"/dir/page{query}" for query in queries))


def test_spellings_of_one_url_are_requested_once_and_the_first_is_kept(stack, site):
    links = ["/%7Eu", "/~u", "/%7eu", "/p?utm_source=x&id=1#top", "/p?id=1"]
    run = crawl_markup(stack, site, html(links))
    assert_requested(site, "/dir/page", "/~u", "/p?id=1")
    assert run["/p?id=1"].original_url == site.url("/p?utm_source=x&id=1#top")


def test_options_make_more_spellings_one_url(stack, site):
    links = ["/a/", "/a", "/b?sort=up&id=1", "/b?id=1"]
    crawl_markup(stack, site, html(links), trailing_slash="merge", drop_param=["sort"])
    assert_requested(site, "/dir/page", "/a/", "/b?id=1")


def test_query_drop_leaves_only_paths(stack, site):
    crawl_markup(stack, site, html(["/a?x=1", "/a?x=2", "?page=2"]), query="drop")
    assert_requested(site, "/dir/page", "/a")


def test_what_is_no_link_to_a_page_requests_nothing(stack, site):
    hrefs = ["javascript:go()", "mailto:a@h.localhost", "tel:1", "data:text/html,x", "", "#"]
    hidden = """<!-- <a href="/comment"> --><script>'<a href="/script">'</script>
        <template><a href="/template"></a></template><img src="/image.png">"""
    run = crawl_markup(stack, site, html(hrefs) + hidden)
    assert_requested(site, "/dir/page")
    assert list(run.outcomes()) == ["/dir/page"]


def test_every_kind_of_link_is_found_however_broken_the_markup(stack, site):
    pages = {
        "/after": "<html><body></body></html><a href=/after/x>",
        "/no-body": "<title>t</title><a href=/no-body/x>",
        "/nested": "<div>" * 3000 + "<a href=/nested/x>",
        "/area": "<map><area href=/area/x></map>",
        "/frame": "<frameset><frame src=/frame/x></frameset>",
        "/iframe": "<iframe src=/iframe/x></iframe>",
        "/refresh": "<meta http-equiv=Refresh content=\"0; URL='/refresh/x'\">",
    }
    for path, markup in pages.items():
        site.route(path, Reply(body=markup))
    site.route("/header", Reply(headers={"Refresh": "5; url=/header/x"}))
    paths = [*pages, "/header"]
    stack.crawl(*map(site.url, paths))
    assert_requested(site, *paths, *(f"{path}/x" for path in paths))


def test_subdomains_are_in_scope_and_look_alikes_are_not(stack, make_site):
    site = make_site("h.localhost")
    inside = ["a.h.localhost", "a_b.h.localhost", "x.y.h.localhost"]
    outside = ["evilh.localhost", "h.localhost.evil.localhost", "h.localhost@evil.localhost"]
    site.page("/", [site.url("/x", host) for host in inside + outside])
    run = stack.crawl(site.url("/"), subdomains=True, allow_private=True)
    asked = {hit.header("host").partition(":")[0] for hit in site.log}
    assert asked == {"h.localhost", *inside}
    assert run.status.reasons["out_of_scope"] == 3


def test_another_host_or_port_is_out_of_scope_until_it_is_allowed(stack, site, make_site):
    allowed, other_port = make_site("127.0.0.2"), make_site()
    site.page("/", [allowed.url("/in"), other_port.url("/out")])
    run = stack.crawl(site.url("/"), allow_host=[f"127.0.0.2:{allowed.port}"])
    assert (allowed.targets(), other_port.connections) == (["/in"], 0)
    assert f"--allow-host 127.0.0.1:{other_port.port}" in run["/out"].detail


def test_a_host_in_unicode_and_in_punycode_is_one_host(stack, make_site):
    site = make_site("xn--bcher-kva.localhost")
    site.page("/", [site.url("/a"), site.url("/a", "BÜCHER.localhost")])
    stack.crawl(site.url("/", "bücher.localhost"))
    assert_requested(site, "/", "/a")
    assert {hit.header("host") for hit in site.log} == {f"{site.host}:{site.port}"}


def test_same_path_stays_under_the_seeds_folder(stack, site):
    run = crawl_markup(stack, site, html(["a", "sub/b", "/dirty", "../c"]), same_path=True)
    assert_requested(site, "/dir/page", "/dir/a", "/dir/sub/b")
    assert run["/dirty"].reason == run["/c"].reason == "outside_path"


def test_exclude_wins_over_include_and_seeds_are_exempt(stack, site):
    links = ["/docs/a/b", "/docs/a.pdf", "/docs/a?print=1", "/blog"]
    globs = {"include": ["/docs/*"], "exclude": ["*.pdf", "*?print=*", "/dir/*"]}
    run = crawl_markup(stack, site, html(links), **globs)
    assert_requested(site, "/dir/page", "/docs/a/b")
    assert [run[link].reason for link in links[1:]] == ["excluded", "excluded", "not_included"]


def marked_pages(site):
    site.page("/", ["/meta", "/header", "/rel", "/later"])
    site.route("/meta", Reply(body='<meta name=ROBOTS content="NoFollow">' + html(["/a", "/both"])))
    site.page("/header", ["/b"], headers={"X-Robots-Tag": "noindex, nofollow"})
    site.route("/rel", Reply(body="<link rel=canonical href=/real><a rel=nofollow href=/c>"))
    site.page("/later", ["/latest"])
    site.page("/latest", ["/both"])
    return ["/", "/meta", "/header", "/rel", "/later", "/latest", "/both", "/c", "/real"]


def test_nofollow_pages_are_not_followed_and_noindex_and_canonical_are_recorded(stack, site):
    followed = marked_pages(site)
    run = stack.crawl(site.url("/"))
    assert_requested(site, *followed)
    assert (run["/a"].reason, run["/b"].reason, run["/both"].depth) == ("nofollow", "nofollow", 3)
    assert (run["/header"].noindex, run["/meta"].noindex) == (True, False)
    assert run["/rel"].canonical == site.url("/real")


def test_ignore_nofollow_follows_them(stack, site):
    followed = marked_pages(site)
    stack.crawl(site.url("/"), ignore_nofollow=True)
    assert_requested(site, *followed, "/a", "/b")


def test_url_length_and_links_per_page_are_limited(stack, site):
    too_long = "/" + "x" * 100_000
    run = crawl_markup(stack, site, html([too_long, "/1", "/2", "/3"]), max_links=3)
    assert_requested(site, "/dir/page", "/1", "/2")
    assert run.status.reasons == {"missing": 2, "truncated": 1, "url_too_long": 1}
    assert max(map(len, run.pages)) == 4097


def test_check_links_requests_each_off_site_link_once_and_goes_no_further(stack, site, make_site):
    other = make_site()
    other.robots("User-agent: *\nDisallow: /private")
    other.page("/ok", ["/beyond"])
    other.route("/moved", redirect("/landed"))
    other.page("/landed", ["/beyond"])
    other.route("/endless", Reply(body=iter(lambda: b"x" * 1000, None), drip=0.01))
    paths = ["/ok", "/moved", "/gone", "/endless", "/private"]
    site.page("/", ["/a", *map(other.url, paths)])
    site.page("/a", [other.url("/ok"), other.url("/deep")])
    run = stack.crawl(site.url("/"), check_links=True, max_depth=1, delay=0.05)
    assert_requested(other, "/ok", "/moved", "/landed", "/gone", "/endless", "/deep")
    assert min(other.gaps()) > 0.045
    assert [run[path].reason for path in paths] == [
        *("link_checked", None, "missing", "link_checked", "robots")
    ]
    assert run["/ok"].sha256 is None


def test_links_under_a_long_base_are_cut_off_and_the_page_says_so(stack, site):
    anchors = "".join(f"<a href={number}>" for number in range(5000))
    site.route("/", Reply(body=f'<base href="/{"b" * 3900}/">{anchors}'))
    run = stack.crawl(site.url("/"), max_pages=1)
    assert (run["/"].outcome, run["/"].reason) == ("fetched", "truncated")
    assert f"first {run.status.pending:,} links" in run["/"].detail
