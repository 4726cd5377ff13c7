"""Endless copies of a page end, and a real site whose pages look alike does not."""

import itertools
import secrets
import time

import pytest

from tests.support.site import Reply, html

FOUR = ["news/", "shop/", "about/", "help/index.html"]


def echoing(hit):
    return (
        f"<title>Our shop</title><h1>Welcome</h1><p>You asked for {hit.path} at {time.time()}, "
        f"in {secrets.randbelow(999)} ms, request {secrets.token_hex(12)}."
        f"<a href='//127.0.0.2:1/login?next={hit.path}'></a>{'<p>Words' * 2000}"
    )


@pytest.mark.parametrize(
    ("links", "text"),
    [(FOUR, lambda hit: ""), (FOUR, echoing), ([f"{name}/" for name in "abcdefghij"], echoing)],
    ids=["one page", "with its path, the time and a token", "ten links"],
)
def test_one_page_at_every_path_ends_as_a_trap(stack, site, links, text):
    site.robots("")
    site.fallback(lambda hit: Reply(body=text(hit) + html(links)))
    run = stack.crawl(site.url("/"), per_origin=8)
    assert len(site.targets()) <= 200
    assert run.status.reasons["trap_copies"] > 0
    assert [warning.code for warning in run.status.warnings] == ["trap_copies"]


def test_two_pages_that_take_turns_end_too(stack, site):
    def serve(hit):
        is_even = hit.path.count("/") % 2
        return Reply(body=html(["a/", "b/"] if is_even else ["c/", "d/"]))

    site.robots("")
    site.fallback(serve)
    stack.crawl(site.url("/"), per_origin=8)
    assert len(site.targets()) <= 200


def test_a_tree_whose_pages_share_their_links_is_crawled_whole(stack, site):
    paths = ["".join(path) for n in range(6) for path in itertools.product(["0/", "1/"], repeat=n)]
    for number, path in enumerate(paths):
        links = ["0/", "1/"] if path.count("/") < 5 else []
        site.route(f"/{path}", Reply(body=f"<p>Shelf {number}</p>{html(links)}"))
    run = stack.crawl(site.url("/"), per_origin=8)
    assert (run.status.pages, run.status.reasons) == (len(paths), {})


def test_versions_with_the_same_front_page_are_all_crawled(stack, site):
    versions = [f"v{number}" for number in range(12)]
    for version, following in itertools.pairwise([*versions, versions[0]]):
        site.route(f"/{version}/", Reply(body=html(["guide/a", "guide/b", f"../{following}/"])))
        for name in "ab":
            site.page(f"/{version}/guide/{name}")
    run = stack.crawl(site.url("/v0/"))
    assert (run.status.pages, run.status.reasons) == (3 * len(versions), {})
