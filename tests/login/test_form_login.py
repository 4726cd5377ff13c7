"""--login, and what a crawl does when its session ends."""

import asyncio

import pytest

from crawlctl import CrawlctlError, CrawlNotFound
from tests.activities.test_access import history_of
from tests.support.crawling import Run, until
from tests.support.members import FIELDS, PASSWORD, USER, Members
from tests.support.site import Reply, redirect


def titles(run):
    return sorted(page.title for page in run.pages.values() if page.outcome == "fetched")


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        ("redirect", {}),
        ("form", {}),
        (401, {}),
        (403, {}),
        ("link", {}),
        ("notice", {"logged_out_when": "css:p.guest"}),
    ],
)
def test_each_ended_session_costs_one_login_and_no_page(stack, site, answer, options):
    members = Members(site, pages=60, answer=answer)
    members.expire_after = {15, 40}
    run = stack.crawl(site.url(), per_origin=8, max_pages=61, **members.options, **options)
    assert titles(run) == sorted(members.served) == sorted(["/", *members.paths])
    assert members.tries == [True] * 3
    assert {page.attempts for page in run.pages.values()} == {1}
    assert (run.status.pages, run.status.stop_reason) == (61, "exhausted")


def test_the_login_keeps_the_pace_and_the_first_page_waits_for_it(stack, site):
    members = Members(site, pages=1)
    stack.crawl(site.url(), delay=0.1, **members.options)
    assert site.targets() == ["/gate", "/gate", "/welcome", "/", "/p0"]
    assert min(site.gaps()) >= 0.099


def test_a_wrong_password_is_tried_once_and_leaves_the_name_free(stack, site):
    members = Members(site)
    start = "start", site.url(), "--name", "wrong", "-d", "--delay", 0, "--login", members.login
    done = stack.run(*start, "--login-field", "@-", input="user=ann\npassword=oops\n", status=1)
    assert "was refused" in done.stderr and "oops" not in done.stderr
    assert (members.tries, site.targets()) == ([False], ["/gate", "/gate"])
    with pytest.raises(CrawlNotFound):
        stack.client.crawl("wrong")
    stack.run(*start, "--login-field", "@-", input=f"user = ann\r\n\r\npassword={PASSWORD} \r\n")
    assert len(titles(Run(stack.client.crawl("wrong")))) == 21


@pytest.mark.parametrize(
    ("page", "words"),
    [
        (Reply(body="<div id=app></div>"), "has no login form"),
        (Reply(404), "answered 404; check --login"),
        (Reply(401), "answered 401; give --auth"),
        (Reply(body="<form method=post><input name=u><input name=p type=password>"), "has: u, p."),
        (Reply(body="<form><input name=user><input name=password type=password>"), "to a script"),
        (redirect("/gate"), "over 10 times"),
    ],
)
def test_a_login_page_that_does_not_fit_is_explained_and_gets_no_password(stack, site, page, words):
    site.route("/gate", page)
    with pytest.raises(CrawlctlError, match=words):
        stack.start(site.url(), login=site.url("/gate"), login_field=FIELDS)
    assert {hit.method for hit in site.log} == {"GET"} and not site.count("/")


def test_a_changed_password_pauses_the_crawl_until_resume_gives_the_new_one(stack, site):
    members = Members(site)
    members.expire_after = {8}
    site.route("/welcome", lambda hit: setattr(members, "password", "new") or Reply())
    crawl = stack.start(site.url(), **members.options)
    status = crawl.wait()
    assert (status.state, members.tries) == ("paused", [True, False])
    assert "was refused" in status.diagnosis
    assert f"crawlctl resume {crawl.name} --login-field" in status.diagnosis
    until(lambda: not crawl.status().active)
    assert (crawl.status().pages, crawl.status().pending) == (8, 13)

    stack.run("resume", crawl.name, "--login-field", "password=new")
    assert titles(Run(crawl)) == sorted(members.served) == sorted(["/", *members.paths])
    assert members.tries == [True, False, True]


@pytest.mark.parametrize(
    ("answer", "reason"), [("redirect", "login_required"), (403, "client_error")]
)
def test_pages_that_are_closed_to_the_account_cost_no_login(stack, site, answer, reason):
    members = Members(site, answer=answer)
    members.public, members.closed = {"/"}, set(members.paths[5:15])
    run = stack.crawl(site.url(), per_origin=1, **members.options)
    assert (run.status.state, members.tries) == ("finished", [True])
    assert {path for path in members.paths if run[path].reason == reason} == members.closed


def test_logins_that_never_help_end_in_a_pause_and_new_fields_bring_the_pages_back(stack, site):
    members = Members(site)
    members.public, members.closed = {"/"}, set(members.paths)
    crawl = stack.start(site.url(), per_origin=1, **members.options)
    status = crawl.wait()
    assert (status.state, len(members.tries)) == ("paused", 4)
    assert "is not logged in" in status.diagnosis
    until(lambda: not crawl.status().active)
    members.closed = set()
    crawl.resume(login_field=FIELDS)
    assert len(titles(Run(crawl))) == 21


def test_an_outage_of_the_login_page_is_waited_out(stack, site):
    members = Members(site, pages=1)
    site.route("/gate", Reply(503, headers={"Retry-After": "0.1"}), members.reply)
    assert titles(stack.crawl(site.url(), **members.options)) == ["/", "/p0"]


def test_the_form_goes_to_another_origin_only_if_the_user_has_named_it(stack, site, make_site):
    members, other = Members(site, pages=1), make_site()
    members.action = other.url("/gate")
    other.fallback(lambda hit: redirect(members.login, 307))
    with pytest.raises(CrawlctlError, match=f"--header-host 127.0.0.1:{other.port}"):
        stack.start(site.url(), **members.options)
    assert other.log == []
    run = stack.crawl(site.url(), header_host=f"127.0.0.1:{other.port}", **members.options)
    assert titles(run) == ["/", "/p0"]


def test_neither_the_form_nor_the_session_goes_down_to_http(stack, make_site, make_proxy):
    plain, secure = make_site("h.localhost"), make_site("h.localhost", tls=True)
    members, proxy = Members(secure, pages=0), make_proxy(ports={80: plain.port, 443: secure.port})
    options = {"login": "https://h.localhost/gate", "login_field": FIELDS, "proxy": proxy.url}
    members.links = ["http://h.localhost/plain"]
    stack.crawl("https://h.localhost/", ca_cert=secure.ca_pem, **options)
    members.action = "http://h.localhost/gate"
    with pytest.raises(CrawlctlError, match="from https down to"):
        stack.start("https://h.localhost/", ca_cert=secure.ca_pem, **options)
    assert plain.targets() == ["/plain"] and not any(hit.header("cookie") for hit in plain.log)


def test_a_link_check_on_another_port_gets_no_session(stack, site, make_site):
    members, other = Members(site, pages=0), make_site()
    members.links = [other.page("/")]
    stack.crawl(site.url(), check_links=True, **members.options)
    assert [hit.header("cookie") for hit in other.log] == [None, None]


def test_a_recrawl_and_a_scheduled_run_log_in_anew(stack, site):
    members = Members(site, pages=2)
    first = stack.crawl(site.url(), **members.options)
    members.sessions.clear()
    stack.run("schedule", "create", first.name, "--every", "1s")
    try:
        ended = "SELECT name FROM crawl WHERE starts_with(name, %s) AND state = 'finished'"
        scheduled = until(lambda: stack.sql(ended, [f"{first.name}-"]), every=0.1)[0].name
    finally:
        stack.run("schedule", "delete", first.name)
    members.password = "new"
    second = Run(stack.client.recrawl(first.name, login_field="password=new"))
    assert titles(Run(stack.client.crawl(scheduled))) == titles(second) == ["/", "/p0", "/p1"]


def test_the_password_and_the_session_show_nowhere(stack, site, tmp_path):
    members = Members(site, pages=3)
    members.password, members.expire_after = "s3cret-word", {2}
    fields = [f"user={USER}", "password=s3cret-word"]
    run = stack.crawl(site.url(), login=members.login, login_field=fields)
    ((crawl_id,),) = stack.sql("SELECT id FROM crawl WHERE name = %s", [run.name])
    stack.run("report", run.name, "-o", tmp_path / "report.html")
    places = {
        "history": asyncio.run(history_of(stack, crawl_id, run.name)),
        "report": (tmp_path / "report.html").read_text(),
        "status": repr(run.status),
        "stored heads": repr(stack.sql("SELECT head FROM page")),
        "views": repr(stack.sql("SELECT * FROM v_crawls")),
        "logs": stack.worker_logs(),
    }
    secrets = {"s3cret-word", *members.sessions}
    assert [place for place, text in places.items() if any(s in text for s in secrets)] == []
