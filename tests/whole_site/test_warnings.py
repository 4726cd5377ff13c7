"""A crawl that probably lacks what its user wanted says so, and names the fix."""

import json
import threading

import pytest

from tests.support.browsing import SHELL
from tests.support.crawling import until
from tests.support.reporting import Report
from tests.support.site import Reply, html, redirect

MANY = [f"/{number}" for number in range(21)]
LOGIN_FORM = "<form><input name=user><input type=password name=word></form>"


def chain(site):
    for number in range(30):
        site.page(f"/{number or ''}", [f"/{number + 1}"] if number < 29 else [])


def behind_home(reply):
    def serve(site):
        site.robots("")
        site.page("/", MANY)
        site.route("/login", Reply(body=LOGIN_FORM))
        site.fallback(reply)

    return serve


def home(body, **options):
    return lambda site: site.route("/", Reply(body=body, **options))


def denying(site):
    site.robots("User-agent: *\nDisallow: /\nAllow: /$")
    site.page("/", MANY)


def to_consent(hit):
    return Reply() if hit.path == "/consent" else redirect(f"/consent?then={hit.path}")


JSON = {"Content-Type": "application/json"}
BOT_CHECK = Reply(403, headers={"cf-mitigated": "challenge"})
# The site, the options, and then the warning: code, count, a part of its example and of its fix.
CASES = [
    (chain, {}, "max_depth", 1, "/21", "--max-depth"),
    (chain, {"max_pages": 3}, "max_pages", 1, "/3", "--max-pages"),
    (home(html(MANY)), {"max_links": 1}, "max_links", 1, "/", "--max-links"),
    (home("x" * 2000), {"max_page_size": 1000}, "max_page_size", 1, "/", "--max-page-size"),
    (behind_home(to_consent), {}, "redirects_to_one_place", 21, "/consent", "--cookies"),
    (behind_home(redirect("/login?next=1")), {}, "login_page", 21, "/", "--login"),
    (behind_home(Reply(body=LOGIN_FORM)), {}, "login_page", 21, "/", "--login"),
    (behind_home(Reply(401)), {}, "login_page", 21, "/", "--auth"),
    (behind_home(Reply(403)), {}, "forbidden", 21, "/", "--user-agent"),
    (behind_home(BOT_CHECK), {}, "bot_challenge", 21, "/", "--user-agent"),
    (home(SHELL), {}, "script_shells", 1, "/", "--render"),
    (home(html(["#/", "#!", "#/guide", "#/b"])), {}, "hash_routes", 1, "/#/guide", "--render"),
    (home(html(MANY), headers={"X-Robots-Tag": "nofollow"}), {}, "nofollow", 21, "/0", "-nofollow"),
    (denying, {}, "robots", 21, "/", "--ignore-robots"),
    (lambda site: site.robots("User-agent: *\nDisallow: /"), {}, "robots", 1, "/", "-robots"),
    (home(html(MANY)), {"include": ["/docs/*"]}, "not_included", 21, "/", "--include"),
    (
        home("", status=302, headers={"Location": "//127.0.0.2:1/"}),
        {},
        "out_of_scope",
        1,
        "/",
        "-host",
    ),
    (
        home("<meta http-equiv=refresh content=0;//127.0.0.2:1>"),
        {},
        "out_of_scope",
        1,
        "/",
        "-host",
    ),
    (behind_home(Reply(body="<h1>Not found</h1>")), {}, "soft_404", 21, "/", "--exclude"),
    (home("", status=404), {}, "no_pages", 1, "/", "404"),
    (home("<h1>A</h1>"), {"extract": ["a=h1", "b[]=.no"]}, "selector", 1, "/", "'b[]=.no'"),
    (home('{"h1": 1}', headers=JSON), {"extract": ["a=h1"]}, "selector", 1, "/", "json:"),
    (home("<h1>A</h1>"), {"each": ".no"}, "selector", 1, "/", "--each .no"),
    (home("<li>A"), {"each": "li", "extract": ["a=.no"]}, "selector", 1, "/", "a=.no"),
]


@pytest.mark.parametrize(("serve", "options", "code", "count", "example", "fix"), CASES)
def test_a_warning_has_a_count_an_example_and_a_fix(
    stack, site, serve, options, code, count, example, fix
):
    serve(site)
    warnings = stack.crawl(site.url("/"), **options).status.warnings
    (warning,) = [each for each in warnings if each.code != "no_pages" or code == "no_pages"]
    assert (warning.code, warning.count) == (code, count)
    assert warning.example.startswith(site.url(example))
    assert fix in warning.fix


def test_an_origin_that_was_given_up_is_a_warning_unless_it_is_only_linked_to(
    stack, site, closed_port
):
    dead = f"http://127.0.0.1:{closed_port}/"
    site.page("/", [dead])
    assert stack.crawl(site.url("/"), check_links=True, max_attempts=1).status.warnings == []
    (warning,) = stack.crawl(site.url("/"), dead, max_attempts=1).status.warnings
    assert (warning.code, warning.example) == ("origin_given_up", dead)
    assert "--origin-patience" in warning.fix


def test_what_every_site_has_is_no_warning(stack, site):
    site.robots("User-agent: *\nDisallow: /cart")
    odd = {
        "/account": redirect("/login?next=/account"),
        "/login": Reply(body=LOGIN_FORM),
        "/admin": Reply(403),
        "/down": Reply(500),
        "/terms": Reply(body=html(["/hidden"]), headers={"X-Robots-Tag": "nofollow"}),
        "/setup.ZIP?dl=1": Reply(body=b"x" * 20_000),
        "/map": Reply(body=SHELL),
    }
    for path, reply in odd.items():
        site.route(path, reply)
    for path in MANY:  # each has moved, to a place of its own
        site.route(path, redirect(site.page(f"/page?id={path}"), 301))
    links = [*odd, *MANY, "/gone", "/cart?add=1", "#!", "#/", "http://127.0.0.2:1/#/app"]
    site.page("/", links)
    run = stack.crawl(site.url("/"), max_attempts=1, max_page_size=10_000, extract=["a=title"])
    assert run.status.warnings == []
    assert run.status.diagnosis == "Finished: its scope is exhausted."


def test_a_small_site_is_not_warned_of_its_stub_its_login_box_or_its_imprint(stack, site):
    site.route(
        "/", Reply(body=LOGIN_FORM + "<p>Words. " * 500 + "<a href=/old></a><a href=/imprint>")
    )
    site.route("/old", Reply(body="<meta http-equiv=refresh content=0;/><script></script>"))
    away = [f"http://127.0.0.2:1/{number}" for number in range(5)]
    site.page("/imprint", away, headers={"X-Robots-Tag": "nofollow"})
    assert stack.crawl(site.url("/")).status.warnings == []


def test_every_output_warns_until_the_fix_is_made(stack, site, tmp_path):
    chain(site)
    summary = stack.run("start", site.url("/"), "--name", "older", "--delay", 0).stderr
    (warning,) = stack.json("status", "older")["warnings"]
    assert list(warning) == ["code", "count", "example", "fix"]
    assert warning["fix"] in summary and "scope is exhausted" not in summary
    assert warning["fix"] in stack.run("export", "older").stderr
    report = Report(
        stack, "older", tmp_path, "--fail-on", "broken", "--fail-on", "incomplete", status=5
    )
    assert report.figures["warnings"] == [warning]
    assert "--max-depth 200" in report.text("warnings")
    passed = stack.run("report", "older", "--fail-on", "broken")
    assert "--fail-on incomplete" in passed.stderr
    assert stack.json(*warning["fix"].split("`")[1].split()[1:])["warnings"] == []
    stack.run("report", "older", "--fail-on", "incomplete", "--fail-on", "fragments")


def test_a_crawl_that_runs_or_was_cancelled_is_incomplete(stack, site):
    site.page("/", ["/held"])
    site.route("/held", Reply(wait=threading.Event()))
    crawl = stack.start(site.url("/"))
    until(lambda: site.count("/held"))
    stack.run("report", crawl.name, "--fail-on", "incomplete", status=5)
    crawl.cancel()
    done = stack.run("report", crawl.name, "--fail-on", "incomplete", "--json", status=5)
    (warning,) = json.loads(done.stdout)["warnings"]
    assert (warning["code"], warning["example"]) == ("stopped", site.url("/held"))


def test_seeds_that_differ_only_in_their_route_are_a_warning(stack, site):
    site.page("/")
    (warning,) = stack.crawl(site.url("/#/guide"), site.url("/#/")).status.warnings
    assert (warning.code, warning.example) == ("hash_routes", site.url("/#/guide"))


def test_an_export_warns_of_its_own_selector_that_never_matches(stack, site):
    name = stack.crawl(site.route("/", Reply(body="<h1>A</h1><li>B"))).name
    for flags in (["--extract", "a=h1"], ["--each", "body", "--extract", "a=li"]):
        said = stack.run("export", name, *flags, "--extract", "b=.no").stderr
        assert said.count("Warning") == said.count("--extract b=.no matched on no page") == 1


def test_a_seed_that_leads_off_site_is_a_problem_and_its_off_site_assets_are_none(
    stack, site, make_site
):
    other = make_site("127.0.0.2")
    other.page("/")
    site.route("/", Reply(body=f"<img src={other.url('/gone.png')}><img src={other.url('/a')}>"))
    other.route("/a", redirect("/b"))
    site.route("/away", redirect(other.url("/")))
    options = {"check_links": True, "assets": True, "allow_private": True}
    run = stack.crawl(site.url("/"), site.url("/away"), **options)
    assert sorted(other.targets()) == ["/", "/a", "/b", "/gone.png"]
    assert [problem.url for problem in run.status.seed_problems] == [other.url("/")]
