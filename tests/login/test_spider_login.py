"""A spider's login(client)."""

import pytest

from crawlctl import CrawlctlError
from tests.support.members import FIELDS, Members
from tests.support.site import Reply, html, redirect

PARSE = """
        def parse(page):
            yield {"title": page.css("title::text").get()}
            yield from page.links()
"""


def test_it_runs_at_the_crawls_pace_and_again_when_the_session_ends(stack, site, spider_file):
    members = Members(site, pages=6, login="/login")
    members.expire_after = {4}
    spider = spider_file(f"""{PARSE}
        def login(client, fields):
            client.get("/login").raise_for_status()
            form = fields | {{"token": client.cookies["token"], "go": 1}}
            assert client.post("/login", data=form).status_code == 303
    """)
    run = stack.crawl(site.url(), spider=spider, login_field=FIELDS, delay=0.05)
    assert sorted(item["title"] for item in run.crawl.items()) == ["/", *members.paths]
    assert members.tries == [True, True] and min(site.gaps()) >= 0.049
    assert {hit.header("user-agent") for hit in site.log} == {run.status.options["user_agent"]}


def test_what_it_leaves_on_the_client_is_sent_and_kept_secret(stack, site, make_site, spider_file):
    other = make_site("127.0.0.2")
    site.route("/token", Reply(body='{"token": "t0ken"}'))
    site.route("/", Reply(body=html([other.page("/")])))
    spider = spider_file(f"""{PARSE}
        def login(client):
            token = client.post("/token", json={{"key": 1}}).json()["token"]
            client.headers["X-Session"] = token
            client.cookies.set("own", token)
    """)
    stack.crawl(site.url(), spider=spider, allow_host=f"127.0.0.2:{other.port}")
    sent = [(hit.header("x-session"), hit.header("cookie")) for hit in site.hits("/") + other.log]
    assert sent == [("t0ken", "own=t0ken"), (None, None), (None, None)]
    assert "t0ken" not in repr(stack.sql("SELECT head FROM page"))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("raise ValueError(fields)", r"line \d: ValueError: .*'password': '\*\*\*'"),
        ("import os; os._exit(1)", "exited or crashed"),
        ("while True: client.get('/')", "over 50 requests"),
        ("client.get('http://127.0.0.3:9/')", "--allow-private"),
        ("client.get('/a?key=1').raise_for_status()", r"//127.0.0.1:\d+/a\?\*\*\*'"),
        ("pass", "is not logged in"),
    ],
)
def test_a_login_that_fails_says_why_without_the_password(stack, site, spider_file, body, words):
    site.route("/", redirect("/login"))
    spider = spider_file(f"{PARSE}\n        def login(client, fields):\n            {body}\n")
    with pytest.raises(CrawlctlError, match=words) as caught:
        stack.start(site.url(), spider=spider, login_field=FIELDS)
    assert "p@ss" not in str(caught.value) + stack.worker_logs()


def test_a_callback_may_be_called_login(stack, site, spider_file):
    spider = spider_file(f"{PARSE}\n        def login(page):\n            raise ValueError\n")
    assert stack.crawl(site.page("/"), spider=spider).status.items == 1
