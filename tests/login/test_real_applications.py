"""Django's admin and DokuWiki, from a user name and a password, with two workers."""

import re

import pytest

from tests.support.crawling import Run
from tests.support.django_admin import DjangoAdmin
from tests.support.dokuwiki import DokuWiki

# CSRF tokens, and the time of day.
VARYING = re.compile(rb"\b(\w{64}|[0-9a-f]{32}|1\d{9})\b|var SIG=\"[^\"]*")


def crawl(stack, application, name):
    fields = "\n".join(f"{field}={value}" for field, value in application.login_fields.items())
    login = "--login", application.login_url, "--login-field", "@-"
    pace = "--delay", 0, "--per-origin", 4
    stack.run("start", application.start_url, "--name", name, *login, *pace, input=fields)
    return Run(stack.client.crawl(name))


def pages(run):
    """Each as the site sent it, but for what differs between any two requests."""
    fetched = [url for url, page in run.pages.items() if page.outcome == "fetched"]
    return {url: VARYING.sub(b"", run.crawl.body(url)) for url in fetched}


@pytest.mark.parametrize("kind", [DjangoAdmin, DokuWiki])
def test_it_is_crawled_whole_and_unharmed_although_the_session_ends_midway(stack, kind):
    with kind() as application:
        before = application.snapshot()
        calm = crawl(stack, application, f"{kind.__name__}-calm")
        application.expire_at(len(application.requests()) // 2)
        disturbed = crawl(stack, application, f"{kind.__name__}-disturbed")

        assert application.snapshot() == before
        assert application.sessions() == ["expired", "expired", "live"]
        assert sum(request.method == "POST" for request in application.requests()) == 3

    assert pages(disturbed) == pages(calm)
    assert disturbed.status.counts["fetched"] > 50 and disturbed.status.reasons["unsafe_link"] > 10
    assert disturbed.status.retries == disturbed.status.dead_letters == 0
