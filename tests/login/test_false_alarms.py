"""Sites whose session never ends, but which show something like its signs."""

import pytest

from crawlctl import CrawlctlError
from tests.support.members import FORM, Members
from tests.support.site import Reply, html, redirect


@pytest.fixture(params=["login", "cookies"])
def crawl(request, stack, tmp_path):
    """Crawls to the end with either kind of session, and needs no second login for it."""

    def crawl(members, **options):
        if request.param == "login":
            options |= members.options
        else:
            options["cookies"] = members.cookie_file(tmp_path / "cookies.txt")
        run = stack.crawl(members.site.url(), per_origin=1, **options)
        assert (run.status.state, len(members.tries)) == ("finished", request.param == "login")
        return run

    return crawl


def for_members(members, path, page, for_strangers=None):
    def reply(hit):
        usual = members.reply(hit)
        is_member = any(session in (hit.header("cookie") or "") for session in members.sessions)
        return page() if is_member else for_strangers or usual

    members.site.route(path, reply)


def test_a_sidebar_begins_to_list_an_article_named_login(site, crawl):
    members = Members(site, pages=6)

    def page():
        recent = ["/wiki/login"] if site.count("/p2") else []
        return Reply(body=html(["/logout", *members.paths, *recent]))

    for path in ["/", *members.paths]:
        for_members(members, path, page)
    assert crawl(members).status.counts["fetched"] == 8


@pytest.mark.parametrize("strangers_see", [html(["/login"]), "<div id=app></div>"])
def test_a_page_that_strangers_get_too_redirects_to_another_services_login(
    site, make_site, crawl, strangers_see
):
    members, other = Members(site, pages=0), make_site("127.0.0.2")
    home = Reply(body=html(["/logout", other.url("/login"), "/go/tickets"]))
    for_members(members, "/", lambda: home, Reply(body=strangers_see))
    site.route("/go/tickets", redirect(other.url("/login")))
    assert crawl(members)["/go/tickets"].outcome == "redirected"


def test_another_site_in_scope_has_a_login_of_its_own(site, make_site, crawl):
    members, other = Members(site, pages=2), make_site("127.0.0.2")
    jobs = [other.route(f"/job/{number}", redirect("/login")) for number in range(4)]
    members.links = [*jobs, *members.paths]
    run = crawl(members, allow_host=f"127.0.0.2:{other.port}")
    assert {run[job].reason for job in jobs} == {"login_required"}
    assert run.status.counts["fetched"] == 3


def test_a_page_that_is_shown_only_once_does_not_decide(site, crawl):
    members = Members(site, pages=0)
    members.links = ["/whats-new"]
    site.route("/whats-new", Reply(body=html(["/latest"])), redirect("/"))
    site.route("/latest", redirect("/v2"))
    assert crawl(members)["/v2"].outcome == "fetched"


def test_a_form_that_members_see_too_names_the_flag_for_that(stack, site):
    members, dialog = Members(site, pages=0), FORM.format(action="", token="")
    site.route("/welcome", Reply(body=f"{html(['/logout'])}<dialog>{dialog}</dialog>"))
    with pytest.raises(CrawlctlError, match="--logged-out-when css:"):
        stack.start(site.url(), **members.options)
