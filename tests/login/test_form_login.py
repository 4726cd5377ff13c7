"""--login, and what a crawl does when its session ends."""

import asyncio

import pytest

from crawlctl import CrawlctlError, CrawlNotFound, UsageError
from tests.activities.test_access import history_of
from tests.support.crawling import Run, until
from tests.support.members import FIELDS, FORM, PASSWORD, USER, Members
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
        ("home", {}),
        ("meta", {}),
        ("script", {}),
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


@pytest.mark.parametrize("text", ["Invalid password.", "Nein. <a href=/gate>Nochmal</a>"])
def test_a_refusal_with_no_form_fails_the_start_of_a_public_site_too(stack, site, text):
    members = Members(site)
    members.public, members.password, members.refusal = {"/"}, "other", Reply(body=text)
    with pytest.raises(CrawlctlError, match="was refused"):
        stack.start(site.url(), **members.options)
    assert members.tries == [False]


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


def test_fields_that_lost_their_flag_cost_no_try_and_are_not_shown(stack, site):
    members = Members(site)
    start = "start", site.url(), "--login", members.login, "--login-field"
    done = stack.run(*start, "user=ann", "password=s3cret@127.0.0.1", status=2)
    assert "--login-field before each" in done.stderr and "s3cret" not in done.stderr
    done = stack.run(*start, "user=ann&password=s3cret", status=1)
    assert "once for each of: user, password" in done.stderr and not members.tries


def test_a_crawl_whose_seed_is_the_form_goes_on_from_where_that_leads(stack, site):
    members = Members(site, pages=1)
    site.page("/welcome", ["/"], title="Welcome")
    assert titles(stack.crawl(members.login, **members.options)) == ["/", "/p0", "Welcome"]


def test_the_answer_of_single_sign_on_is_handed_to_the_site(stack, site, make_site):
    members, provider = Members(site, pages=1), make_site("127.0.0.2")
    relay = f"<form method=post action={site.url('/acs')}><input type=hidden name=SAMLResponse "
    form = Reply(body=FORM.format(action="", token=""))
    provider.route("/gate", form, Reply(200, f"{relay}value=signed></form>"))
    session = {"Location": "/welcome", "Set-Cookie": f"sid={members.new_session()}"}
    site.route("/acs", Reply(303, headers=session))
    run = stack.crawl(site.url(), login=provider.url("/gate"), login_field=FIELDS)
    assert titles(run) == ["/", "/p0"]
    assert [hit.body for hit in site.hits("/acs")] == [b"SAMLResponse=signed"]


def test_redirects_that_members_get_too_cost_few_requests_and_no_login(stack, site):
    members = Members(site, pages=30)
    for number, path in enumerate(members.paths):
        site.route(path, redirect("/docs/sso", 301) if number == 20 else redirect("/", 302))
    run = stack.crawl(site.url(), per_origin=1, **members.options)
    assert (run.status.counts["redirected"], run["/docs/sso"].outcome) == (30, "fetched")
    assert members.tries == [True] and len(site.targets()) <= 3 + 32 + 16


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
    assert (status.state, len(members.tries)) == ("paused", 2)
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


def test_a_form_that_was_typed_with_http_does_not_take_the_session_there(stack, make_site):
    plain, secure = make_site(), make_site(tls=True)
    members = Members(secure, pages=0)
    members.links = [plain.url("/plain")]
    plain.route("/gate", redirect(members.login, 301))
    options = {"login": plain.url("/gate"), "login_field": FIELDS, "ca_cert": secure.ca_pem}
    stack.crawl(secure.url(), allow_host=f"127.0.0.1:{plain.port}", **options)
    assert [hit.header("cookie") for hit in plain.hits("/plain")] == [None]
    with pytest.raises(CrawlctlError, match="not sent down to http"):
        stack.start(plain.route("/", redirect(members.login)), **options | members.options)


def test_an_http_site_may_have_its_form_on_an_https_host_beside_it(stack, make_site, make_proxy):
    plain, secure = make_site("app.h.localhost"), make_site("sso.h.localhost", tls=True)
    members, proxy = Members(plain, pages=1), make_proxy(ports={80: plain.port, 443: secure.port})
    secure.route(
        "/gate", Reply(body=FORM.format(action="", token="")), redirect("http://app.h.localhost/in")
    )
    plain.route("/in", Reply(headers={"Set-Cookie": f"sid={members.new_session()}"}))
    options = {"login": "https://sso.h.localhost/gate", "login_field": FIELDS, "proxy": proxy.url}
    run = stack.crawl("http://app.h.localhost/", ca_cert=secure.ca_pem, **options)
    assert titles(run) == ["/", "/p0"]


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


def test_a_recrawl_takes_no_password_to_another_origins_form(stack, site, make_site):
    first, other = stack.crawl(site.url(), **Members(site, pages=0).options), make_site()
    with pytest.raises(UsageError, match="--login needs the form's fields"):
        stack.client.recrawl(first.name, other.url(), login=other.url("/gate"))


def test_a_refused_password_holds_a_schedule_until_its_run_gets_a_new_one(stack, site):
    members = Members(site, pages=0)
    first = stack.crawl(site.url(), **members.options)
    members.password = "new"
    runs = "SELECT name FROM crawl WHERE starts_with(name, %s) AND state = %s"
    stack.run("schedule", "create", first.name, "--every", "1s")
    try:
        ((paused,),) = until(lambda: stack.sql(runs, [f"{first.name}-", "paused"]), every=0.1)
        stack.run("resume", paused, "--login-field", "password=new")
        until(lambda: len(stack.sql(runs, [f"{first.name}-", "finished"])) > 1, every=0.1)
    finally:
        stack.run("schedule", "delete", first.name)
    assert members.tries.count(False) == 1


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
