from hypothesis import given, settings
from hypothesis import strategies as st

from crawlctl.rules import link_cache
from crawlctl.rules.link_cache import LinkCache, PageResolver
from crawlctl.rules.urls import Identity, resolve

BASES = ["http://h/a/b?x", "http://h/a/c", "http://h/d/", "https://h/a/b", "http://g/a/b?y=/z"]
BASES += ["http://user:word@h:81/%7Ea//b#c/d"]
PIECES = ["/", "\\", "a", "..", "?", "#", " ", "\t", "http:", "https:", "é", ":", ".", "-_1"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), st.permutations(BASES))
def test_a_cached_link_leads_where_it_would_without_the_cache(href, bases):
    identity = Identity()
    cache = LinkCache(identity)
    for base in bases:
        for encoding in ("utf-8", "windows-1252"):
            page = PageResolver(cache, base, encoding)
            for spelling in (href, f"{href}#top"):
                bare = spelling.partition("#")[0]
                found = (
                    page.of_origin.get(bare) or page.of_folder.get(bare) or page.of_page.get(bare)
                )
                found = found or page.resolve(spelling, bare)
                resolved = resolve(spelling, base, encoding)
                assert (found and found.url) == (resolved and identity.normalize(resolved))
                assert page.spelling(spelling) == resolved


def test_it_takes_no_more_once_its_bytes_are_spent_and_then_starts_anew(monkeypatch):
    monkeypatch.setattr(link_cache, "MAX_BYTES", 100_000)
    cache, base = LinkCache(Identity()), f"http://h/{'x' * 690}/"
    page = PageResolver(cache, base, "utf-8")
    assert all(page.resolve(str(number), str(number)) for number in range(1000))
    assert 90 < len(page.of_folder) <= 100
    assert not PageResolver(cache, base, "utf-8").of_folder
