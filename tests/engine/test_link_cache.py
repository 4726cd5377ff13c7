from hypothesis import given, settings
from hypothesis import strategies as st

from crawlctl.engine.visit.link_cache import LinkCache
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
            cache.turn_to(base, encoding)
            for spelling in (href, f"{href}#top"):
                bare = spelling.partition("#")[0]
                found = cache.of_origin.get(bare) or cache.of_folder.get(bare)
                found = found or cache.resolve(spelling, bare)
                resolved = resolve(spelling, base, encoding)
                assert (found and found.url) == (resolved and identity.normalize(resolved))
