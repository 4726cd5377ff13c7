"""--cookies and a pasted header: a session that the crawl cannot renew by itself."""

import pytest

from crawlctl import CrawlctlError, UsageError
from tests.support.crawling import Run, until
from tests.support.members import Members
from tests.support.site import Reply, html


def given(way, members, tmp_path):
    if way == "header":
        return {"header": f"Cookie: sid={members.new_session()}"}
    return {"cookies": members.cookie_file(tmp_path / "cookies.txt")}


@pytest.mark.parametrize(
    ("first", "then"), [("cookies", "cookies"), ("header", "header"), ("header", "cookies")]
)
def test_the_crawl_pauses_when_it_ends_and_resume_takes_a_new_one(
    stack, site, tmp_path, first, then
):
    members = Members(site, login="/accounts/login/")
    members.public, members.expire_after = {"/"}, {9}
    crawl = stack.start(site.url(), max_pages=21, **given(first, members, tmp_path))
    status = crawl.wait()
    assert status.state == "paused" and f"resume {crawl.name} --{first}" in status.diagnosis
    until(lambda: not crawl.status().active)
    assert (crawl.status().pages, crawl.status().pending) == (9, 12)

    crawl.resume(**given(then, members, tmp_path))
    run = Run(crawl)
    assert run.outcomes() == dict.fromkeys(["/", *members.paths], "fetched")
    assert not any(hit.path == "/accounts/login/" for hit in site.log)


@pytest.mark.parametrize("way", ["cookies", "header"])
@pytest.mark.parametrize("answer", ["form", "home", "redirect", 403])
def test_the_end_is_noticed_without_knowing_the_login_page(stack, site, tmp_path, answer, way):
    members = Members(site, answer=answer)
    members.expire_after = {5}
    crawl = stack.start(site.url(), **given(way, members, tmp_path))
    assert crawl.wait().state == "paused"
    crawl.resume(**given(way, members, tmp_path))
    assert sorted(page.title for page in Run(crawl).pages.values()) == sorted(["/", *members.paths])


@pytest.mark.parametrize("answer", ["form", 403])
def test_dead_cookies_fail_the_start_with_no_redirect_too(stack, site, tmp_path, answer):
    members = Members(site, answer=answer)
    options = given("cookies", members, tmp_path)
    members.sessions.clear()
    with pytest.raises(CrawlctlError, match="Check --cookies"):
        stack.start(site.url(), **options)


def test_each_request_has_the_cookie_as_last_renewed_even_after_resume(stack, site, tmp_path):
    members = Members(site, pages=6, login="/login")

    def renewing(hit):
        if (reply := members.reply(hit)).status != 200:
            return reply
        members.sessions.clear()
        return Reply(body=reply.body, headers={"Set-Cookie": f"sid={members.new_session()}"})

    site.fallback(renewing)
    options = given("cookies", members, tmp_path)
    crawl = stack.start(site.url(), per_origin=1, max_pages=4, **options)
    crawl.wait()
    crawl.resume(max_pages=None, header="Accept-Language: de", **options)
    assert (crawl.wait().state, sorted(site.targets())) == ("finished", ["/", *members.paths])


def test_a_glob_names_a_login_page_that_does_not_look_like_one(stack, site, tmp_path):
    members = Members(site)
    members.public, members.closed = {"/"}, set(members.paths)
    options = given("cookies", members, tmp_path)
    assert stack.crawl(site.url(), logged_out_when="/gate", **options).status.state == "paused"


def test_cookies_that_are_dead_already_fail_the_start(stack, site, tmp_path):
    members = Members(site, login="/signin")
    options = given("cookies", members, tmp_path)
    members.sessions.clear()
    with pytest.raises(CrawlctlError, match=r"leads to the login page\. Check --cookies"):
        stack.start(site.url(), **options)
    assert stack.crawl(site.url(), header="Cookie: sid=dead").status.state == "failed"


def test_a_header_on_a_public_site_with_a_members_area_changes_nothing(stack, site):
    members = Members(site, pages=4, login="/signin")
    members.public = {"/", "/p0", "/p1"}
    run = stack.crawl(site.url(), header="X-Api-Key: k")
    assert (run.status.state, run["/p3"].outcome) == ("finished", "redirected")


def test_only_the_cookies_of_the_crawls_sites_are_kept(stack, site, tmp_path):
    path = Members(site, pages=1).cookie_file(tmp_path / "cookies.txt")
    bank = "bank.example\tFALSE\t/\tTRUE\t0\tsid\tmy-money\n"
    path.write_text(bank + path.read_text())
    assert stack.crawl(site.url(), cookies=path).status.counts["fetched"] == 2
    assert "my-money" not in repr(
        stack.sql("SELECT options::text FROM crawl UNION SELECT value FROM cookie")
    )
    path.write_text(bank)
    with pytest.raises(UsageError, match="has none for 127"):
        stack.start(site.url(), cookies=path)


def test_a_recrawl_takes_the_cookies_as_the_site_has_renewed_them(stack, site, tmp_path):
    site.route("/", Reply(body=html(), headers={"Set-Cookie": "sid=second"}))
    (path := tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tfirst\n")
    name = stack.crawl(site.url(), cookies=path).name
    path.unlink()
    stack.client.recrawl(name).wait()
    assert [hit.header("cookie") for hit in site.hits("/")] == ["sid=first", "sid=second"]


def test_a_config_file_serves_start_and_resume(stack, site, tmp_path):
    members = Members(site, login="/login")
    members.expire_after = {5}
    members.cookie_file(tmp_path / "cookies.txt")
    config = tmp_path / "crawl.toml"
    config.write_text(f'urls = "{site.url()}"\nname = "toml"\ndelay = 0\ncookies = "cookies.txt"')
    stack.run("start", "--config", config, status=4)
    members.cookie_file(tmp_path / "cookies.txt")
    assert stack.json("resume", "toml", "--config", config)["counts"]["fetched"] == 21


@pytest.mark.parametrize("way", ["cookies", "header"])
def test_a_public_page_is_not_stored_as_strangers_see_it(stack, site, tmp_path, way):
    members = Members(site, answer="link")
    members.expire_after = {9}
    crawl = stack.start(site.url(), **given(way, members, tmp_path))
    assert "asks to log in" in crawl.wait().diagnosis
    crawl.resume(**given(way, members, tmp_path))
    assert sorted(page.title for page in Run(crawl).pages.values()) == sorted(["/", *members.paths])


def test_a_link_to_log_in_that_members_see_too_costs_few_requests(stack, site, tmp_path):
    members, invitation = Members(site), Reply(body=html(["/login"]))
    for path in members.paths:
        site.route(path, invitation)
    options = given("cookies", members, tmp_path) | {"per_origin": 1}
    assert stack.crawl(site.url(), **options).status.counts["fetched"] == 22
    assert len(site.targets()) <= 22 + 12
    site.log.clear()
    site.route("/", Reply(body=html(["/login", *members.paths])))
    stack.crawl(site.url(), **options)
    assert len(site.targets()) == 22


def test_nofollow_is_lifted_only_if_the_seed_behind_the_login_has_it(stack, site):
    marked = {"headers": {"X-Robots-Tag": "none"}}
    site.page("/", ["/a"], **marked), site.page("/a", ["/b"], **marked), site.page("/b")
    assert stack.crawl(site.url(), auth="a:b")["/b"].outcome == "fetched"
    assert stack.crawl(site.url(), auth="a:b", obey_rel_nofollow=True)["/a"].reason == "nofollow"
    assert stack.crawl(site.page("/open", ["/a"]), auth="a:b")["/b"].reason == "nofollow"
