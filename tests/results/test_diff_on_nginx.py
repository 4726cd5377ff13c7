"""Keeping a crawl fresh, from end to end. FRESH_PAGES=1000 gives docs/recrawling.md's figures."""

import json
import os
import sys
from collections import Counter

import pytest

from bench import Unavailable, nginx
from bench.sites import linked_site, path_of
from tests.support.changing import changes, recrawl
from tests.support.site import Reply

PAGES = int(os.environ.get("FRESH_PAGES", "60"))


@pytest.fixture
def root(tmp_path):
    try:
        nginx.find_nginx()
    except Unavailable as reason:
        pytest.skip(str(reason))
    return linked_site(tmp_path, PAGES).root


def stored(stack):
    return stack.sql("SELECT coalesce(sum(length(zstd)), 0) AS size FROM body")[0].size


def edit(root):
    """Returns the differences that it makes."""

    def rewrite(number, old, new):
        file = root / path_of(number)[1:]
        file.write_text(file.read_text().replace(old, new, 1))

    for number in (31, 32, 33):
        rewrite(number, "</h1>", "</h1><p>An edit.</p>")
    rewrite(34, "</ul>", '<a href="/new-1.html">One</a> <a href="/new-2.html">Two</a></ul>')
    rewrite(35, "</head>", '<script nonce="abc">token = 1</script></head>')
    for name in ("new-1.html", "new-2.html"):
        (root / name).write_text(f"<p>{name}")
    (root / path_of(40)[1:]).unlink()
    return dict.fromkeys(map(path_of, (31, 32, 33, 34)), "changed") | {
        "/new-1.html": "added",
        "/new-2.html": "added",
        path_of(40): "removed",
    }


def test_a_recrawl_moves_no_unchanged_body_and_diff_names_exactly_the_edits(stack, site, root):
    def without_validators(hit):
        file = root / hit.path[1:]
        return Reply(body=file.read_bytes()) if file.is_file() else Reply(404)

    site.fallback(without_validators)
    with nginx.serve(root) as server:
        at_first = stored(stack)
        old = stack.crawl(server.url(path_of(0)), per_origin=8)
        first_storage, first_hits = stored(stack) - at_first, len(server.hits())
        same = recrawl(stack, old)
        answers = Counter(h.status for h in server.hits()[first_hits:] if h.path != "/robots.txt")
        added_storage = stored(stack) - at_first - first_storage
        print(f"{dict(answers)}; bodies {first_storage:,} + {added_storage:,} B", file=sys.stderr)
        assert answers == {304: PAGES}
        assert added_storage == 0 < first_storage
        assert same.outcomes() == old.outcomes()
        assert changes(stack, old, same) == {}

        plain_old = stack.crawl(site.url(path_of(0)), per_origin=8)
        expected = edit(root)
        new = recrawl(stack, same)
    assert changes(stack, same, new) == expected
    assert changes(stack, plain_old, recrawl(stack, plain_old)) == expected

    def exported(*flags):
        lines = stack.run("export", new.name, "--changed-since", old.name, *flags).stdout
        return {json.loads(line)["url"] for line in lines.splitlines()}

    fresh = {server.url(path) for path, change in expected.items() if change != "removed"}
    assert exported() == fresh
    assert exported("--markup") == fresh | {server.url(path_of(35))}
