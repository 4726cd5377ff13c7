"""Rendered pages and screenshots are logged in too."""

import json

from tests.support.browsing import needs_browser, running, serve_app
from tests.support.members import Members
from tests.support.site import Reply

pytestmark = needs_browser


def test_an_app_whose_data_answers_401_is_logged_in_again(stack, site):
    members = Members(site, answer=401)
    members.expire_after = {2}
    links = {"/": ["/a", "/b", "/c"], "/a": [], "/b": [], "/c": []}
    serve_app(site, links)
    for path, targets in links.items():

        def data(hit, page={"title": f"App {path}", "links": targets}):  # noqa: B006
            reply = members.reply(hit)
            return reply if reply.status != 200 else Reply(body=json.dumps(page))

        site.route(f"/api{path}", data)
    run = stack.crawl(site.url(), render="always", **members.options)
    assert {path: run[path].title for path in links} == {path: f"App {path}" for path in links}
    assert members.tries == [True, True]


def test_a_pages_script_cannot_log_the_crawl_out(stack, site):
    members = Members(site)
    site.route("/", running("fetch('/logout')"))
    run = stack.crawl(site.url(), render="always", **members.options)
    assert (run["/"].reason, site.count("/logout")) == ("partly_rendered", 0)


def test_screenshots_log_in_once_more_and_never_picture_the_login_page(stack, site, tmp_path):
    members = Members(site, pages=2, answer="form")
    name = stack.crawl(site.url(), **members.options).name
    members.sessions.clear()
    assert stack.json("screenshot", name, "-o", tmp_path / "png")["pictures"] == 3
    assert members.tries == [True, True] and len(members.served) == 6

    members.sessions.clear()
    members.password = "new"
    counts = stack.json("screenshot", name, "-o", tmp_path / "pdf", "--format", "pdf", status=1)
    assert (counts["failed"], members.tries) == (3, [True, True, False])
    assert "was refused" in (tmp_path / "pdf/index.jsonl").read_text()
