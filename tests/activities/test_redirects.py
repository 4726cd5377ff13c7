import pytest

from tests.support.site import Reply, html, redirect


def test_links_resolve_against_where_a_redirect_led(stack, site):
    site.route("/old", redirect("/between", 301))
    site.route("/between", redirect("/new/", 308))
    site.page("/new/", ["a"])
    old = stack.crawl(site.url("/old"))["/old"]
    assert site.targets() == ["/old", "/between", "/new/", "/new/a"]
    assert (old.outcome, old.status, old.final_url) == ("redirected", 301, site.url("/new/"))


def test_a_target_that_is_reached_in_many_ways_is_requested_once(stack, site):
    statuses = [301, 302, 303, 307, 308]
    site.page("/", [*(site.route(f"/{s}", redirect("/t#part", s)) for s in statuses), "/t"])
    site.page("/t")
    run = stack.crawl(site.url("/"))
    assert site.count("/t") == 1
    assert {run[f"/{status}"].final_url for status in statuses} == {site.url("/t")}


def test_a_sloppy_location_is_read_as_a_browser_reads_it(stack, site):
    locations = {
        "/a b": "/a%20b",
        "/né": "/n%C3%A9",
        b"/caf\xe9": "/caf%E9",
        "\\c\\d": "/c/d",
        "../e": "/e",
        f"//{site.host}:{site.port}/f": "/f",
    }
    seeds = [site.route(f"/from/{n}", redirect(to)) for n, to in enumerate(locations)]
    stack.crawl(*seeds)
    assert {t for t in site.targets() if not t.startswith("/from/")} == set(locations.values())


def test_a_target_that_policy_forbids_is_never_requested(stack, site, make_site):
    other = make_site()
    site.robots("User-agent: *\nDisallow: /secret")
    targets = [other.url("/away"), "/secret", "/x.pdf"]
    site.page("/", [site.route(f"/{n}", redirect(to)) for n, to in enumerate(targets)])
    run = stack.crawl(site.url("/"), exclude=["*.pdf"])
    assert (sorted(site.targets()), other.connections) == (["/", "/0", "/1", "/2"], 0)
    reasons = [run[url].reason for url in targets]
    assert reasons == ["out_of_scope", "robots", "excluded"]


@pytest.mark.parametrize(
    ("seed", "twin"), [("h.localhost", "www.h.localhost"), ("www.h.localhost", "h.localhost")]
)
def test_a_seed_may_redirect_to_or_from_www(stack, make_site, seed, twin):
    site = make_site(seed)
    site.route("/", redirect(site.url("/home", twin)))
    site.page("/home", ["/a"])
    site.page("/a", ["/b"])
    stack.crawl(site.url("/"), allow_private=True)  # the twin is on loopback, and was not named
    assert site.targets() == ["/", "/home", "/a", "/b"]


def test_a_seed_may_redirect_to_https(stack, make_site, make_proxy):
    plain, secure = make_site("h.localhost"), make_site("h.localhost", tls=True)
    plain.fallback(lambda hit: redirect(f"https://h.localhost{hit.target}", 301))
    secure.page("/", ["/a"])
    proxy = make_proxy(ports={80: plain.port, 443: secure.port})
    stack.crawl("http://h.localhost/", proxy=proxy.url, ca_cert=secure.ca_pem)
    assert (plain.targets(), secure.targets()) == (["/"], ["/", "/a"])


def test_the_summary_names_another_host_that_a_seed_redirects_to(stack, site, make_site):
    other = make_site("other.localhost")
    seed = site.route("/", redirect(other.url("/")))
    done = stack.run("start", seed, "--delay", 0, status=1)
    assert f"--allow-host other.localhost:{other.port}" in done.stdout + done.stderr
    assert other.connections == 0


def test_loops_endless_chains_and_bad_locations_end_with_a_reason_and_no_retry(stack, site):
    site.robots("")
    site.route("/a", redirect("/b"))
    site.route("/b", redirect("/a"))
    site.route("/self", redirect("/self"))
    site.route("/nowhere", Reply(302))
    site.route("/mail", redirect("mailto:x"))
    site.route("/bad", redirect("http://[bad"))
    site.fallback(lambda hit: redirect(f"/{int(hit.target[1:]) + 1}"))
    run = stack.crawl(*map(site.url, ["/a", "/self", "/nowhere", "/mail", "/bad", "/0"]))
    assert {path: run[path].reason for path in run.outcomes() if run[path].reason} == {
        **dict.fromkeys(["/a", "/b", "/self"], "redirect_loop"),
        **dict.fromkeys(["/nowhere", "/mail", "/bad"], "bad_redirect"),
        "/10": "redirect_limit",
    }
    assert len(site.targets()) == len(set(site.targets())) == 17
    assert "10" in run["/10"].detail


def test_a_redirect_to_another_spelling_of_the_same_url_is_followed(stack, site):
    site.route("/p", redirect("/p/"))
    site.page("/p/", ["a"])
    site.route("/q", redirect("/q?utm_source=x"))
    site.page("/q?utm_source=x")
    run = stack.crawl(site.url("/p"), site.url("/q"), trailing_slash="merge")
    assert sorted(site.targets()) == ["/p", "/p/", "/p/a", "/q", "/q?utm_source=x"]
    assert (run["/p"].outcome, run["/p"].final_url) == ("fetched", site.url("/p/"))
    assert run["/q"].outcome == "fetched"


def gated(links, otherwise):
    return lambda hit: Reply(body=html(links)) if hit.header("cookie") == "ok=1" else otherwise


def test_a_cookie_gate_that_redirects_to_itself_is_passed(stack, site):
    gate = Reply(302, headers={"Location": "/", "Set-Cookie": "ok=1"})
    site.route("/", gated(["/a"], gate))
    site.route("/a", gated([], gate))
    assert stack.crawl(site.url("/")).outcomes() == {"/": "fetched", "/a": "fetched"}


@pytest.mark.parametrize("seeds", [["/"], ["/", "/b", "/c"]])
def test_a_cookie_gate_on_another_url_is_passed(stack, site, seeds):
    for path in [*seeds, "/a"]:
        site.route(path, gated(["/a"], redirect(f"/gate?to={path}")))
        site.route(f"/gate?to={path}", Reply(302, headers={"Location": path, "Set-Cookie": "ok=1"}))
    run = stack.crawl(*map(site.url, seeds))
    assert {run[path].outcome for path in [*seeds, "/a"]} == {"fetched"}


def test_a_gate_that_never_opens_ends_as_a_loop(stack, site):
    site.route("/", redirect("/gate"))
    site.route("/gate", Reply(302, headers={"Location": "/", "Set-Cookie": "ok=1"}))
    assert stack.crawl(site.url("/"))["/"].reason == "redirect_loop"
    assert site.targets() == ["/", "/gate", "/"]
