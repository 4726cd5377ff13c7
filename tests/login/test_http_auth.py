"""Basic and Digest auth."""

import hashlib
from base64 import b64encode
from urllib.request import parse_http_list, parse_keqv_list

import pytest

from crawlctl import CrawlctlError, UsageError
from tests.support.crawling import Run, until
from tests.support.site import Reply, html, redirect

PATHS = [f"/p{number}?q=a%20b" for number in range(10)]
STORED = (
    "SELECT s::text FROM seed s UNION SELECT u::text FROM url u UNION SELECT head::text FROM page"
)


class Guard:
    """A Digest nonce is good for four requests."""

    def __init__(self, site, challenge):
        self.password, self.wrong, self.served = "p@ss:wörd", 0, []
        self._challenge = challenge
        site.fallback(self._reply)

    def _reply(self, hit):
        nonce = f"n{len(self.served) // 4}"
        scheme, _, rest = (hit.header("authorization") or "").partition(" ")
        if scheme == "Digest":
            sent = parse_keqv_list(parse_http_list(rest))
            is_right, is_stale = self._is_right(sent, hit), sent["nonce"] != nonce
        else:
            is_basic = "Digest" not in self._challenge
            is_right = is_basic and rest == b64encode(f"ann:{self.password}".encode()).decode()
            is_stale = False
        if is_right and not is_stale:
            self.served.append(hit.target)
            return Reply(body=html(PATHS))
        self.wrong += bool(scheme and not is_right)
        return Reply(401, headers={"WWW-Authenticate": self._challenge.format(nonce)})

    def _is_right(self, sent, hit):
        def digest(*parts):
            algorithm = sent["algorithm"].replace("-", "")
            return hashlib.new(algorithm, ":".join(parts).encode()).hexdigest()

        middle = (sent[name] for name in ("nonce", "nc", "cnonce", "qop"))
        secret = digest("ann", sent["realm"], self.password)
        return sent["response"] == digest(secret, *middle, digest(hit.method, hit.target))


BASIC = 'Basic realm="no, digest here"'
DIGEST = 'Digest realm="a, b", nonce="{}", qop="auth,auth-int"'
SEVERAL = f'Negotiate, Basic realm="x", {DIGEST}, algorithm=SHA-256, NTLM'


def seed(site, password="p%40ss:w%C3%B6rd"):
    return site.url().replace("//", f"//ann:{password}@")


@pytest.mark.parametrize("challenge", [BASIC, DIGEST, SEVERAL])
def test_a_seeds_password_answers_the_challenge_and_is_kept_secret(stack, site, challenge):
    guard = Guard(site, challenge)
    run = stack.crawl(seed(site), per_origin=1)
    assert (sorted(guard.served), guard.wrong) == (sorted(["/robots.txt", "/", *PATHS]), 0)
    assert run.status.counts["fetched"] == 11
    shown = repr([run.status, run.pages, stack.sql(STORED)])
    assert "ann:" not in shown and "Basic YW5u" not in shown and "cnonce" not in shown


@pytest.mark.parametrize("challenge", [BASIC, DIGEST])
def test_a_wrong_password_fails_the_start(stack, site, challenge):
    guard = Guard(site, challenge)
    site.robots("")
    with pytest.raises(CrawlctlError, match=r"answers 401\. Check --auth"):
        stack.start(seed(site, "oops"), site.url("/other"), site.url("/third"))
    assert guard.wrong == 1


def test_a_changed_password_pauses_the_crawl(stack, site):
    guard = Guard(site, BASIC)
    crawl = stack.start(seed(site), max_pages=3)
    crawl.wait()
    guard.password = "new"
    crawl.resume(max_pages=None)
    assert crawl.wait().state == "paused"
    until(lambda: not crawl.status().active)
    crawl.resume(auth="ann:new")
    assert Run(crawl).status.counts["fetched"] == 11


def test_a_password_is_for_its_own_origin_also_from_a_seed_file_or_add(stack, make_site, tmp_path):
    listed, added, redirected = sites = [make_site() for _ in range(3)]
    guards = [Guard(site, BASIC) for site in sites]
    listed.route(PATHS[0], redirect(redirected.url()))
    (path := tmp_path / "seeds.txt").write_text(seed(listed))
    crawl = stack.start(seeds=path, any_host=True, allow_private=True)
    crawl.wait()
    crawl.add(seed(added))
    assert crawl.wait().state == "finished"
    assert [len(guard.served) for guard in guards] == [11, 12, 0]
    assert not any(hit.header("authorization") for hit in redirected.log)


def test_a_recrawl_of_another_origin_inherits_no_password(stack, site, make_site):
    name = stack.crawl(site.page("/"), auth="ann:word").name
    with pytest.raises(UsageError, match="--auth was not meant for"):
        stack.client.recrawl(name, make_site().url())
